# In: the unverified folders. Out: results/<name>/<size>/ for each size, and the report.


# See what the base does with the held-out text. It needs no learned token, and so runs beside segment and train.
# On one machine it books no core, and takes the time that they leave.
rule baseline:
    input:
        settings=session.settings(
            "baseline",
            stages.BaselineSettings(
                specials=asked.special_names,
                runtime=asked.runtime,
                base_path=plan.base,
                base_options=asked.base_options,
            ),
        ),
        original=rules.base.output.original,
        stock=rules.base.output.stock,
        heldout=rules.sample.output.heldout,
    output:
        observed=plan.work / "baseline.json",
    log:
        plan.root / "logs/baseline.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: lambda wildcards: 0 if session.is_local and CORES > 1 else 1
    params:
        call=session.script("baseline.py"),
    shell:
        "{params.call} --log {log:q}"


# Check the promises on every size.
rule verify:
    input:
        settings=session.settings(
            "verify",
            stages.VerifySettings(
                sizes=asked.sizes,
                expect=asked.expect,
                total=asked.counts_total,
                mode=asked.mode,
                within=asked.within_trim,
                replaced=asked.replaced,
                method=asked.graft_method,
                specials=asked.special_names,
                required_terms=plan.terms,
                protect=plan.protect,
                changed=asked.changed_behaviour,
            ),
        ),
        folders=expand(rules.map.output.folder, size=asked.sizes),
        original=rules.base.output.original,
        stock=rules.base.output.stock,
        heldout=rules.sample.output.heldout,
        baseline=rules.baseline.output.observed,
    output:
        verdicts=plan.work / "verdicts.json",
        measured=plan.work / "measured.msgpack",
    log:
        plan.root / "logs/verify.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: 8
    params:
        call=session.script("verify.py"),
    shell:
        "{params.call} --log {log:q}"


# Put a verified folder in its place.
# Only the manifest is declared, because Snakemake deletes outputs before a job, and users keep models here.
rule publish:
    input:
        settings=session.settings("publish", stages.PublishSettings(provenance=plan.provenance())),
        folder=rules.map.output.folder,
        verdicts=rules.verify.output.verdicts,
        statistics=rules.sample.output.statistics,
    output:
        manifest=plan.root / "{size}/manifest.json",
    log:
        plan.root / "logs/publish-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("publish.py"),
    shell:
        "{params.call} --log {log:q}"


# Say which size to take.
rule report:
    input:
        settings=session.settings(
            "report",
            stages.ReportSettings(
                name=asked.name,
                config=asked.model_dump(mode="json", exclude_defaults=True),
                segmenter=plan.segmenter,
                passages=asked.report.passages,
                method=asked.graft_method,
                base_path=plan.base,
                min_documents=asked.min_documents,
            ),
        ),
        manifests=expand(rules.publish.output.manifest, size=asked.sizes),
        largest=expand(rules.map.output.folder, size=asked.sizes[-1]),
        original=rules.base.output.original,
        ranking=rules.train.output.ranking,
        heldout=rules.sample.output.heldout,
        measured=rules.verify.output.measured,
        segmented=expand(rules.segment.output.segmented, shard=plan.shards if asked.might_open else []),
        removals=REMOVALS,
        models=expand(plan.root / "{size}/model/.done", size=asked.sizes if asked.checkpoint else []),
    output:
        page=report(plan.root / "report.html", caption="../report/page.rst", category="Tokenizers"),
        summary=report(plan.root / "summary.tsv", caption="../report/summary.rst", category="Tokenizers"),
        figures=plan.root / "summary.json",
    log:
        plan.root / "logs/report.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: 2
    params:
        call=session.script("report.py"),
    shell:
        "{params.call} --log {log:q}"

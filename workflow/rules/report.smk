# In: the published manifests and what verify measured. Out: the report of the sweep, and its figures.


rule report:
    input:
        settings=plan.settings("report"),
        manifests=expand(rules.publish.output.manifest, size=SIZES),
        largest=expand(rules.map.output.folder, size=SIZES[-1]),
        original=rules.base.output.original,
        ranking=rules.train.output.ranking,
        heldout=rules.sample.output.heldout,
        measured=rules.verify.output.measured,
    output:
        page=report(plan.root / "report.html", caption="../report/page.rst", category="Tokenizers"),
        summary=report(plan.root / "summary.tsv", caption="../report/summary.rst", category="Tokenizers"),
        figures=plan.root / "summary.json",
    log:
        plan.root / "logs/report.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("report"),
    shell:
        "{params.call} --log {log:q}"

# In: the unverified folders. Out: results/<name>/<size>/ for each size.


rule verify:
    input:
        settings=plan.settings("verify"),
        folders=expand(rules.map.output.folder, size=SIZES),
        original=rules.base.output.original,
        stock=rules.base.output.stock,
        heldout=rules.sample.output.heldout,
    output:
        verdicts=plan.work / "verdicts.json",
        measured=plan.work / "measured.msgpack",
    log:
        plan.root / "logs/verify.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: 8
    params:
        call=build.call("verify"),
    shell:
        "{params.call} --log {log:q}"


# Only the manifest is declared, because Snakemake deletes outputs before a job, and users keep models here.
rule publish:
    input:
        settings=plan.settings("publish"),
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
        call=build.call("publish"),
    shell:
        "{params.call} --log {log:q}"

"""In: what verify measured. Out: the summary and the report of the sweep."""


rule report:
    input:
        settings=plan.settings("report"),
        verdicts=rules.verify.output.verdicts,
        measured=rules.verify.output.measured,
    output:
        summary=plan.root / "summary.tsv",
    log:
        plan.root / "logs/report.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("report"),
    shell:
        "{params.call} --log {log:q}"

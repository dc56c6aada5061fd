# In: the ranking. Out: for each size, a whole tokenizer folder that is yet to be verified.


rule reindex:
    input:
        settings=plan.settings("reindex"),
        stock=rules.base.output.stock,
        ranking=rules.train.output.ranking,
    output:
        grafted=directory(plan.work / "grafted/{size}"),
    log:
        plan.root / "logs/reindex-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("reindex"),
    shell:
        "{params.call} --log {log:q}"


rule inject:
    input:
        settings=plan.settings("inject"),
        grafted=rules.reindex.output.grafted,
        original=rules.base.output.original,
    output:
        tokenizer=directory(plan.work / "injected/{size}"),
    log:
        plan.root / "logs/inject-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("inject"),
    shell:
        "{params.call} --log {log:q}"


rule map:
    input:
        settings=plan.settings("map"),
        tokenizer=rules.inject.output.tokenizer,
        original=rules.base.output.original,
        ranking=rules.train.output.ranking,
    output:
        folder=directory(plan.work / "mapped/{size}"),
    log:
        plan.root / "logs/map-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("map"),
    shell:
        "{params.call} --log {log:q}"

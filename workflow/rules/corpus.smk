# In: the user's corpus and base. Out: held-out text, and one ranking of new tokens for every size.

# A cluster sets no number of cores.
CORES = workflow.resource_settings.cores or 8


rule base:
    input:
        settings=plan.settings("base"),
    output:
        original=directory(plan.work / "original"),
        stock=directory(plan.work / "stock"),
    log:
        plan.root / "logs/base.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("base"),
    shell:
        "{params.call} --log {log:q}"


rule ingest:
    input:
        settings=plan.settings("ingest-{group}"),
    output:
        ingested=plan.work / "ingested/{group}.msgpack",
    log:
        plan.root / "logs/ingest-{group}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("ingest"),
    shell:
        "{params.call} --log {log:q}"


rule sample:
    input:
        settings=plan.settings("sample"),
        ingested=expand(rules.ingest.output.ingested, group=plan.groups),
    output:
        shards=expand(plan.work / "shards/{shard}.msgpack", shard=plan.shards),
        heldout=plan.work / "heldout.msgpack",
        statistics=plan.work / "statistics.json",
    log:
        plan.root / "logs/sample.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=build.call("sample"),
    shell:
        "{params.call} --log {log:q}"


rule segment:
    input:
        settings=plan.settings("segment"),
        text=plan.work / "shards/{shard}.msgpack",
        stock=rules.base.output.stock,
    output:
        segmented=plan.work / "segmented/{shard}.msgpack",
    log:
        plan.root / "logs/segment-{shard}.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: lambda wildcards: max(1, min(8, CORES) // len(plan.shards))
    params:
        call=build.call("segment"),
    shell:
        "{params.call} --log {log:q}"


rule train:
    input:
        settings=plan.settings("train"),
        segmented=expand(rules.segment.output.segmented, shard=plan.shards),
        stock=rules.base.output.stock,
    output:
        ranking=plan.work / "ranking.json",
    log:
        plan.root / "logs/train.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: 4
    params:
        call=build.call("train"),
    shell:
        "{params.call} --log {log:q}"

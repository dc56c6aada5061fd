# In: the user's files. Out: held-out text, and the training sample as the stock's tokens, cut into words.

INGEST = [
    session.settings(f"ingest-{number}", stages.IngestSettings(files=files, sampling=asked.sample, heldout_share=share))
    for number, (files, share) in enumerate(plan.groups)
]


# Read a group of files, keep a sample and set held-out text aside.
rule ingest:
    input:
        settings=lambda wildcards: INGEST[int(wildcards.group)],
    output:
        ingested=plan.work / "ingested/{group}.msgpack",
    log:
        plan.root / "logs/ingest-{group}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("ingest.py"),
    shell:
        "{params.call} --log {log:q}"


# Join the samples, and deal the training text out into shards.
rule sample:
    input:
        settings=session.settings(
            "sample",
            stages.SampleSettings(sources=plan.sources, sampling=asked.sample, split=not plan.heldout),
            depends_on=len(plan.shards),
        ),
        ingested=expand(rules.ingest.output.ingested, group=range(len(plan.groups))),
    output:
        shards=expand(plan.work / "shards/{shard}.msgpack", shard=plan.shards),
        heldout=plan.work / "heldout.msgpack",
        statistics=plan.work / "statistics.json",
    log:
        plan.root / "logs/sample.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("sample.py"),
    shell:
        "{params.call} --log {log:q}"


# Encode a shard with the stock, and find its words.
rule segment:
    input:
        settings=session.settings(
            "segment",
            stages.SegmentSettings(
                segmenter=plan.segmenter,
                marks=plan.specials_in_corpus,
                scripts=asked.scripts,
                open=asked.boundaries == "open",
                split_digits=asked.splits_digits,
                runtime=asked.runtime,
            ),
        ),
        text=plan.work / "shards/{shard}.msgpack",
        stock=rules.base.output.stock,
    output:
        segmented=plan.work / "segmented/{shard}.msgpack",
    log:
        plan.root / "logs/segment-{shard}.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: max(1, min(8, CORES) // len(plan.shards))
    params:
        call=session.script("segment.py"),
    shell:
        "{params.call} --log {log:q}"

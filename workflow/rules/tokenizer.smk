# In: the segmented text. Out: for each size, a whole tokenizer folder that is yet to be verified.


# Learn candidate tokens, and rank them once for every size.
rule train:
    input:
        settings=session.settings(
            "train",
            stages.TrainSettings(
                most=plan.most,
                fewest=plan.fewest,
                boundaries=asked.boundaries,
                method=asked.graft_method,
                trainer=asked.scratch_trainer,
                candidates=asked.candidates,
                rescore_han_only=asked.unigram.rescore == "han",
                required_terms=plan.terms,
                protect=plan.protect,
                min_documents=asked.min_documents,
                max_words=asked.max_words,
                segmenter=plan.segmenter,
            ),
            depends_on=plan.candidates_digest,
        ),
        segmented=expand(rules.segment.output.segmented, shard=plan.shards if asked.trains_on_corpus else []),
        stock=rules.base.output.stock,
        heldout=rules.sample.output.heldout if plan.transcribes and not plan.heldout else [],
    output:
        ranking=plan.work / "ranking.json",
    log:
        plan.root / "logs/train.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: 4
    params:
        call=session.script("train.py"),
    shell:
        "{params.call} --log {log:q}"


include: "removal.smk"


# Give ids to the best tokens. Special tokens matter here only if they count against the size.
rule reindex:
    input:
        settings=session.settings(
            "reindex",
            stages.ReindexSettings(
                total=asked.counts_total,
                specials=asked.appended_specials if asked.vocab_size else (),
                mode=asked.mode,
                within=asked.within_trim,
            ),
        ),
        stock=rules.base.output.stock,
        ranking=rules.train.output.ranking,
        removals=REMOVALS,
    output:
        grafted=directory(plan.work / "grafted/{size}"),
    log:
        plan.root / "logs/reindex-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("reindex.py"),
    shell:
        "{params.call} --log {log:q}"


# Add special tokens and templates.
rule inject:
    input:
        settings=session.settings(
            "inject",
            stages.InjectSettings(
                specials=asked.specials,
                template=asked.template,
                chat_template=plan.chat_template,
                mode=asked.mode,
                runtime=asked.runtime,
            ),
        ),
        grafted=rules.reindex.output.grafted,
        removals=REMOVALS,
        original=rules.base.output.original,
    output:
        tokenizer=directory(plan.work / "injected/{size}"),
    log:
        plan.root / "logs/inject-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("inject.py"),
    shell:
        "{params.call} --log {log:q}"


# Say which base ids each new id stands for.
rule map:
    input:
        settings=session.settings(
            "map",
            stages.MapSettings(
                copies={special.token: special.copy_of for special in asked.specials if special.copy_of},
                dense_length=asked.dense_length or (32 if asked.graft_method == "unigram" else None),
                respelled=asked.graft_method == "unigram",
            ),
        ),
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
        call=session.script("map.py"),
    shell:
        "{params.call} --log {log:q}"

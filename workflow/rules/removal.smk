# In: the whole corpus and the new tokens. Out: the base's tokens, least useful first. `mode: add` needs neither rule.

COUNT = [
    session.settings(f"count-{number}", stages.CountSettings(files=list(files.values()), runtime=asked.runtime))
    for number, (files, share) in enumerate(plan.groups)
    if share < 1
]


# Count how often a group of files uses each token of the base.
rule count:
    input:
        settings=lambda wildcards: COUNT[int(wildcards.group)],
        stock=rules.base.output.stock,
        heldout=rules.sample.output.heldout,
        statistics=rules.sample.output.statistics,
    output:
        counts=plan.work / "counts/{group}.float64",
    log:
        plan.root / "logs/count-{group}.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("count.py"),
    shell:
        "{params.call} --log {log:q}"


# Rank the base's tokens for removal, once for every size.
rule cull:
    input:
        settings=session.settings(
            "cull",
            stages.CullSettings(
                mode=asked.mode,
                learned=max(asked.new_tokens, default=0),
                protect=plan.protect,
                required_terms=plan.terms,
                chat_template=plan.chat_template,
                replaced=plan.unranked,
            ),
        ),
        stock=rules.base.output.stock,
        ranking=rules.train.output.ranking,
        counts=expand(rules.count.output.counts, group=range(len(COUNT))),
    output:
        removals=plan.work / "removals.json",
    log:
        plan.root / "logs/cull.log",
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("cull.py"),
    shell:
        "{params.call} --log {log:q}"


REMOVALS = [] if asked.mode == "add" else [rules.cull.output.removals]

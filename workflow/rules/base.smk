# In: the user's base. Out: that base in tokgraft's form, and the stock: the tokenizer that takes the new tokens.


# The plan fills in these settings, since it tries the base before any job runs.
rule base:
    input:
        settings=session.settings("base", plan.stock, depends_on=plan.base_digests),
    output:
        original=directory(plan.work / "original"),
        stock=directory(plan.work / "stock"),
    log:
        plan.root / "logs/base.log",
    priority: 1  # It takes longer than reading most corpora.
    conda:
        "../../envs/tokgraft.yaml"
    params:
        call=session.script("base.py"),
    shell:
        "{params.call} --log {log:q}"

# In: the published folders and the base's weights. Out: results/<name>/<size>/model/.

CALIBRATES = asked.checkpoint and asked.checkpoint.calibrate
MODEL = stages.ModelSettings(
    weights=plan.base,
    options=asked.checkpoint,
    digests=plan.model_digests,
    protect=plan.protect,
    runtime=asked.runtime,
    public=bool(plan.revision),
)


# Teach the model its new tokens, with the base as teacher. It takes every core, and has the GPU to itself.
# Only a marker is declared, so that the state beside it outlasts a kill.
rule calibrate:
    input:
        settings=session.settings("calibrate", MODEL),
        manifest=rules.publish.output.manifest,
        folder=rules.map.output.folder,
        original=rules.base.output.original,
        shards=rules.sample.output.shards,
        heldout=rules.sample.output.heldout,
    output:
        done=plan.work / "calibration/{size}/.done",
    log:
        plan.root / "logs/calibrate-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: CORES
    params:
        call=session.script("calibrate.py"),
    shell:
        "{params.call} --log {log:q}"


# Write a model with rows for the new tokens, and measure it against the base.
# Only a marker is declared, because Snakemake deletes outputs before a job, and users train the model in place.
rule model:
    input:
        settings=session.settings("checkpoint", MODEL),
        manifest=rules.publish.output.manifest,
        folder=rules.map.output.folder,
        original=rules.base.output.original,
        shards=rules.sample.output.shards,
        heldout=rules.sample.output.heldout,
        calibrated=[rules.calibrate.output.done] if CALIBRATES else [],
    output:
        done=plan.root / "{size}/model/.done",
    log:
        plan.root / "logs/checkpoint-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: CORES if asked.checkpoint and asked.checkpoint.measure else 1
    params:
        call=session.script("model.py"),
    shell:
        "{params.call} --log {log:q}"

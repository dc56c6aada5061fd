# In: the published folders and the base's weights. Out: results/<name>/<size>/model/.

CALIBRATES = asked.checkpoint and asked.checkpoint.calibrate


# Write a model with rows for the new tokens. Calibration takes every core, and has the GPU to itself.
# Only a marker is declared, because Snakemake deletes outputs before a job, and users train the model in place.
rule model:
    input:
        settings=session.settings(
            "checkpoint",
            stages.ModelSettings(
                weights=plan.base,
                options=asked.checkpoint,
                digests=plan.model_digests,
                protect=plan.protect if CALIBRATES else (),
                runtime=asked.runtime,
                public=bool(plan.revision),
            ),
        ),
        manifest=rules.publish.output.manifest,
        folder=rules.map.output.folder,
        original=rules.base.output.original,
        shards=rules.sample.output.shards,
        heldout=rules.sample.output.heldout,
    output:
        done=plan.root / "{size}/model/.done",
    log:
        plan.root / "logs/checkpoint-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    threads: CORES if CALIBRATES else 1
    params:
        call=session.script("model.py"),
    shell:
        "{params.call} --log {log:q}"

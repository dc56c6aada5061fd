# In: the published folders and the base's weights. Out: results/<name>/<size>/model/.


rule model:
    input:
        settings=plan.settings("checkpoint"),
        manifest=rules.publish.output.manifest,
        folder=rules.map.output.folder,
        original=rules.base.output.original,
        shards=rules.sample.output.shards,
        heldout=rules.sample.output.heldout,
    # Only a marker is declared, because Snakemake deletes outputs before a job, and users train the model in place.
    output:
        done=plan.root / "{size}/model/.done",
    log:
        plan.root / "logs/checkpoint-{size}.log",
    conda:
        "../../envs/tokgraft.yaml"
    # Calibration is bounded by the clock, so it takes every core and has the GPU to itself.
    threads: CORES if plan.config.checkpoint and plan.config.checkpoint.calibrate else 1
    params:
        call=build.call("checkpoint"),
    shell:
        "{params.call} --log {log:q}"


CHECKPOINTS = expand(rules.model.output.done, size=SIZES) if plan.config.checkpoint else []

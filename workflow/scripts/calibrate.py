from _package import Job

from tokgraft.config.stages import ModelSettings
from tokgraft.stages.calibrate import calibrate

with Job(ModelSettings) as job:
    calibrate(
        manifest=job.path("manifest"),
        folder=job.path("folder"),
        original=job.path("original"),
        shards=job.paths("shards"),
        heldout=job.path("heldout"),
        done=job.path("done"),
        weights=job.settings.weights,
        options=job.settings.options,
        digests=job.settings.digests,
        protect=job.settings.protect,
        runtime=job.settings.runtime,
        threads=job.threads,
    )

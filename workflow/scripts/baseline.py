import os

from _package import Job

from tokgraft.config.stages import BaselineSettings
from tokgraft.stages.baseline import baseline

with Job(BaselineSettings) as job:
    os.nice(15)  # The jobs beside it have more waiting for them.
    baseline(
        original=job.path("original"),
        stock=job.path("stock"),
        heldout=job.path("heldout"),
        observed=job.path("observed"),
        specials=job.settings.specials,
        runtime=job.settings.runtime,
        base_path=job.settings.base_path,
        base_options=job.settings.base_options,
    )

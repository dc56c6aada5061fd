from _package import Job

from tokgraft.config.stages import BaseSettings
from tokgraft.stages.base import base

with Job(BaseSettings) as job:
    base(
        original=job.path("original"),
        stock=job.path("stock"),
        path=job.settings.path,
        options=job.settings.options,
        method=job.settings.method,
        open=job.settings.open,
        base_score=job.settings.base_score,
        trainer=job.settings.trainer,
        runtime=job.settings.runtime,
    )

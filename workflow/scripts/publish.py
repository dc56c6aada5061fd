from _package import Job

from tokgraft.config.stages import PublishSettings
from tokgraft.stages.publish import publish

with Job(PublishSettings) as job:
    publish(
        folder=job.path("folder"),
        verdicts=job.path("verdicts"),
        statistics=job.path("statistics"),
        manifest=job.path("manifest"),
        size=job.number("size"),
        provenance=job.settings.provenance,
    )

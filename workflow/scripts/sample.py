from _package import Job

from tokgraft.config.stages import SampleSettings
from tokgraft.stages.sample import sample

with Job(SampleSettings) as job:
    sample(
        ingested=job.paths("ingested"),
        shards=job.paths("shards"),
        heldout=job.path("heldout"),
        statistics=job.path("statistics"),
        sources=job.settings.sources,
        sampling=job.settings.sampling,
        split=job.settings.split,
    )

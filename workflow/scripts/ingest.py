from _package import Job

from tokgraft.config.stages import IngestSettings
from tokgraft.stages.ingest import ingest

with Job(IngestSettings) as job:
    ingest(
        ingested=job.path("ingested"),
        files=job.settings.files,
        sampling=job.settings.sampling,
        heldout_share=job.settings.heldout_share,
    )

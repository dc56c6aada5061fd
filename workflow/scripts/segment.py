from _package import Job

from tokgraft.config.stages import SegmentSettings
from tokgraft.stages.segment import segment

with Job(SegmentSettings) as job:
    segment(
        text=job.path("text"),
        stock=job.path("stock"),
        segmented=job.path("segmented"),
        segmenter=job.settings.segmenter,
        marks=job.settings.marks,
        scripts=job.settings.scripts,
        open=job.settings.open,
        split_digits=job.settings.split_digits,
        runtime=job.settings.runtime,
        threads=job.threads,
    )

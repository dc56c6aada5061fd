from _package import Job

from tokgraft.config.stages import MapSettings
from tokgraft.stages.map import map

with Job(MapSettings) as job:
    map(
        tokenizer=job.path("tokenizer"),
        original=job.path("original"),
        ranking=job.path("ranking"),
        folder=job.path("folder"),
        copies=job.settings.copies,
        dense_length=job.settings.dense_length,
        respelled=job.settings.respelled,
    )

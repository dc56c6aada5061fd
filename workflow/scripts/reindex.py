from _package import Job

from tokgraft.config.stages import ReindexSettings
from tokgraft.stages.reindex import reindex

with Job(ReindexSettings) as job:
    reindex(
        stock=job.path("stock"),
        ranking=job.path("ranking"),
        grafted=job.path("grafted"),
        size=job.number("size"),
        total=job.settings.total,
        specials=job.settings.specials,
        mode=job.settings.mode,
        within=job.settings.within,
        removals=job.paths("removals"),
    )

from _package import Job

from tokgraft.config.stages import CullSettings
from tokgraft.stages.cull import cull

with Job(CullSettings) as job:
    cull(
        stock=job.path("stock"),
        ranking=job.path("ranking"),
        counts=job.paths("counts"),
        removals=job.path("removals"),
        mode=job.settings.mode,
        learned=job.settings.learned,
        protect=job.settings.protect,
        required_terms=job.settings.required_terms,
        chat_template=job.settings.chat_template,
        replaced=job.settings.replaced,
    )

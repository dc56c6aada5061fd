from _package import Job

from tokgraft.config.stages import CountSettings
from tokgraft.stages.count import count

with Job(CountSettings) as job:
    count(
        stock=job.path("stock"),
        heldout=job.path("heldout"),
        statistics=job.path("statistics"),
        counts=job.path("counts"),
        files=job.settings.files,
        runtime=job.settings.runtime,
    )

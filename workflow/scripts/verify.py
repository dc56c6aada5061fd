from _package import Job

from tokgraft.config.stages import VerifySettings
from tokgraft.stages.verify import verify

with Job(VerifySettings) as job:
    verify(
        folders=job.paths("folders"),
        original=job.path("original"),
        stock=job.path("stock"),
        heldout=job.path("heldout"),
        baseline=job.path("baseline"),
        verdicts=job.path("verdicts"),
        measured=job.path("measured"),
        sizes=job.settings.sizes,
        expect=job.settings.expect,
        total=job.settings.total,
        method=job.settings.method,
        specials=job.settings.specials,
        required_terms=job.settings.required_terms,
        protect=job.settings.protect,
        threads=job.threads,
        changed=job.settings.changed,
        mode=job.settings.mode,
        within=job.settings.within,
        replaced=job.settings.replaced,
    )

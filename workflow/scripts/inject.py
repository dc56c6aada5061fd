from _package import Job

from tokgraft.config.stages import InjectSettings
from tokgraft.stages.inject import inject

with Job(InjectSettings) as job:
    inject(
        grafted=job.path("grafted"),
        tokenizer=job.path("tokenizer"),
        original=job.path("original"),
        specials=job.settings.specials,
        template=job.settings.template,
        chat_template=job.settings.chat_template,
        runtime=job.settings.runtime,
        mode=job.settings.mode,
        removals=job.paths("removals"),
    )

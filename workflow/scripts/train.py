from _package import Job

from tokgraft.config.stages import TrainSettings
from tokgraft.stages.train import train

with Job(TrainSettings) as job:
    train(
        segmented=job.paths("segmented"),
        stock=job.path("stock"),
        ranking=job.path("ranking"),
        most=job.settings.most,
        fewest=job.settings.fewest,
        boundaries=job.settings.boundaries,
        method=job.settings.method,
        trainer=job.settings.trainer,
        candidates=job.settings.candidates,
        rescore_han_only=job.settings.rescore_han_only,
        required_terms=job.settings.required_terms,
        protect=job.settings.protect,
        min_documents=job.settings.min_documents,
        max_words=job.settings.max_words,
        segmenter=job.settings.segmenter,
        threads=job.threads,
        heldout=job.paths("heldout"),
    )

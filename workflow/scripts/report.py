from _package import Job

from tokgraft.config.stages import ReportSettings
from tokgraft.stages.report import report

with Job(ReportSettings) as job:
    report(
        manifests=job.paths("manifests"),
        largest=job.path("largest"),
        original=job.path("original"),
        ranking=job.path("ranking"),
        heldout=job.path("heldout"),
        measured=job.path("measured"),
        page=job.path("page"),
        summary=job.path("summary"),
        figures=job.path("figures"),
        name=job.settings.name,
        config=job.settings.config,
        removals=job.paths("removals"),
        models=job.paths("models"),
        segmenter=job.settings.segmenter,
        passages=job.settings.passages,
        method=job.settings.method,
        base_path=job.settings.base_path,
        segmented=job.paths("segmented"),
        min_documents=job.settings.min_documents,
        threads=job.threads,
    )

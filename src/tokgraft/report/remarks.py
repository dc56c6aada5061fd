"""What the closing message says of the tokens that went."""

from collections.abc import Iterator

from tokgraft.report.chart import short
from tokgraft.report.summary import SizeFigures, Summary
from tokgraft.report.sweep import ALL


def remarks(summary: Summary) -> Iterator[str]:
    for size in summary.sizes:
        if size.loss:
            scripts = size.loss.scripts
            named = [
                f"{each.removed:,} {each.script} (such as {', '.join(map(repr, each.examples[:2]))})"
                for each in scripts[:3]
            ]
            others = sum(each.removed for each in scripts[3:])
            yield (
                f"Size {size.size} removes {size.removed:,} of the base's tokens: {', '.join(named)}"
                f"{f' and {others:,} others' if others else ''}. The held-out text is "
                f"{_change(-(size.sources[ALL].savings or 0))}, and samples of other prose and code are "
                f"{_change(size.loss.probe_growth)}.{_saving(summary, size)}"
            )
    if summary.mode == "trim":
        yield f"The report recommends `vocab_size: {summary.recommended.size}`."


def _change(growth: float) -> str:
    return (
        f"{abs(growth):.1%} {'longer' if growth > 0 else 'shorter'}" if abs(growth) >= 0.0005 else "as long as before"
    )


def _saving(summary: Summary, size: SizeFigures) -> str:
    if not (summary.embeddings and size.parameters and size.parameters < 0):
        return ""
    return (
        f" It saves {short(-size.parameters)} parameters, or {summary.embeddings.megabytes(-size.parameters):,.0f} MB."
    )

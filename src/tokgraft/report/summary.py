"""Every figure of a sweep, computed once for `summary.json`, `summary.tsv` and the page. It holds no corpus text."""

import csv
import io
from collections.abc import Sequence

from msgspec import Struct, structs

from tokgraft.artifact.manifest import Manifest
from tokgraft.config.groups import Method, Mode
from tokgraft.learn.ranking import Ranking, Removal
from tokgraft.report import curve
from tokgraft.report.curve import Point, PointKind, Splits
from tokgraft.report.embeddings import Embeddings, parameters
from tokgraft.report.figures import Figures, figures, is_lossy
from tokgraft.report.removal import Loss, Losses, other_text, recommend_trim, trim_curve
from tokgraft.report.sweep import ALL, Sweep

FORMAT = 1


class SizeFigures(Struct, frozen=True):
    size: int
    version: str
    vocab_size: int
    parameters: int | None
    protected_changed: int | None
    """Protected texts whose ids are not the base's."""
    other_changed: int | None
    """Held-out and probe texts that use no new id, and yet whose ids are not the base's."""
    removed: int
    """Tokens of the base."""
    loss: Loss | None
    sources: dict[str, Figures]


class Recommendation(Struct, frozen=True):
    size: int
    """The number to put in the config."""
    new_tokens: int
    tokens: int
    savings: float | None
    parameters: int | None
    kind: PointKind


class Summary(Struct, frozen=True):
    format: int
    name: str
    mode: Mode
    recommended: Recommendation
    base: dict[str, Figures] | None
    base_is_lossy: bool
    """The base makes unknown tokens of text that the result keeps, so savings against it are understated."""
    sizes: list[SizeFigures]
    curve: list[Point]
    embeddings: Embeddings | None


def summarise(
    name: str,
    sweep: Sweep,
    ranking: Ranking,
    method: Method,
    embeddings: Embeddings | None,
    removals: Sequence[Removal] = (),
) -> Summary:
    largest, mode = sweep.manifests[max(sweep.manifests)], sweep.mode
    losses = Losses(sweep.base) if sweep.base and any(each.removed for each in sweep.manifests.values()) else None
    sizes = [_size(sweep, manifest, embeddings, losses) for manifest in sweep.manifests.values()]
    base = {key: figures(each, sweep.base.vocabulary) for key, each in sweep.base.usage.items()} if sweep.base else None
    lossy = bool(base and is_lossy(base[ALL], [size.sources[ALL] for size in sizes]))
    if sweep.base and mode == "trim":
        base_size, built = len(sweep.base.vocabulary.texts), sweep.points()
        new = largest.vocab_size + largest.removed - base_size
        points = trim_curve(sweep.base, removals, built, new)
        whole = [point for point in built if point.added >= points[0].added]
        best = recommend_trim(points, whole, base_size, other_text(sweep.base, removals, new))
        size = vocab_size = base_size + best.added
    else:
        points, best, size = _growing(sweep, sizes, base[ALL] if base and not lossy else None, ranking, method)
        vocab_size = best.added + largest.vocab_size - largest.obtained
    comparable = base and base[ALL].tokens > (best.tokens if lossy else 0)
    recommended = Recommendation(
        size=size,
        new_tokens=largest.obtained if mode == "trim" else best.added,
        tokens=best.tokens,
        savings=round(1 - best.tokens / base[ALL].tokens, 6) if base and comparable else None,
        parameters=parameters(embeddings, vocab_size, mode),
        kind=best.kind,
    )
    return Summary(FORMAT, name, mode, recommended, base, lossy, sizes, points, embeddings)


def _growing(
    sweep: Sweep, sizes: list[SizeFigures], fair_base: Figures | None, ranking: Ranking, method: Method
) -> tuple[list[Point], Point, int]:
    """The curve over the number of new tokens, the point to recommend, and its number for the config."""
    built = [size.sources[ALL] for size in sizes]
    # Sizes that the corpus can't fill are all one tokenizer, and the smallest stands for them.
    kept = {size.sources[ALL].new_tokens or 0: size for size in sizes[::-1] if not is_lossy(size.sources[ALL], built)}
    measured = {n: (Point(n, size.sources[ALL].tokens, "measured"), sweep.uses(size.size)) for n, size in kept.items()}
    if fair_base:
        measured.setdefault(0, (Point(0, fair_base.tokens, "measured"), sweep.uses(sizes[0].size)[:0]))
    anchors = [measured[added] for added in sorted(measured)]
    points = [point for point, _ in anchors]
    if method == "native" and not sweep.largest.vocabulary.tokenizer.whole_words:
        splits, trained = _splits(sweep), [token.uses for token in ranking.tokens]
        # With no base to start from, the tiniest vocabularies would only squash the plot.
        fewest = None if fair_base else max(splits.needed, ranking.required, points[0].added // 8)
        points = curve.draw(anchors, splits, trained, fewest)

    largest = sweep.manifests[sizes[-1].size]
    offset = largest.size - largest.asked
    best = curve.recommend([point for point in points if point.added >= ranking.required], offset)
    return points, best, kept[best.added].size if best.added in kept else best.added + offset


def _size(sweep: Sweep, manifest: Manifest, embeddings: Embeddings | None, losses: Losses | None) -> SizeFigures:
    run, new = sweep.sizes[manifest.size], sweep.learned_in(manifest.size)
    changed = {each.check: each.failures for each in manifest.findings}
    return SizeFigures(
        size=manifest.size,
        version=manifest.version,
        vocab_size=manifest.vocab_size,
        parameters=parameters(embeddings, manifest.vocab_size, sweep.mode),
        protected_changed=changed.get("protected"),
        other_changed=changed.get("no_drift"),
        removed=manifest.removed,
        loss=losses.of(run.vocabulary.tokenizer) if losses and manifest.removed else None,
        sources={
            source: figures(usage, run.vocabulary, sweep.base.usage[source] if sweep.base else None, new)
            for source, usage in run.usage.items()
        },
    )


def _splits(sweep: Sweep) -> Splits:
    vocabulary, learned = sweep.largest.vocabulary, set(sweep.learned)
    stock = [text for id, text in enumerate(vocabulary.texts) if id not in learned]
    return Splits(stock, [vocabulary.texts[id] for id in sweep.learned], has_bytes=bool(vocabulary.fallback))


def to_tsv(summary: Summary) -> bytes:
    """For each size a row for all sources, and then one for each."""
    rows = [
        {"size": size.size, "source": _as_text(source)}
        | structs.asdict(row)
        | {key: value for key, value in structs.asdict(size).items() if key not in ("version", "loss", "sources")}
        for size in summary.sizes
        for source, row in size.sources.items()
    ]
    written = io.StringIO()
    writer = csv.DictWriter(written, list(rows[0]), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: f"{v:.6f}" if isinstance(v, float) else v for key, v in row.items()} for row in rows)
    return written.getvalue().encode()


def _as_text(path: str) -> str:
    """The same path, in a form that no spreadsheet takes for a formula, a number or a date."""
    return path if path[0].isalpha() or path[0] in "/~(" or path.startswith(("./", "../")) else "./" + path

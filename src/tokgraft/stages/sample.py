"""Join the samples of all files, and deal the training text out into shards."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokgraft.corpus import shards as store
from tokgraft.corpus.reservoir import Document, Reservoir, without_repeats
from tokgraft.corpus.shards import Ingested, Passage, Tally
from tokgraft.errors import TokgraftError
from tokgraft.files import to_json, write
from tokgraft.settings import Sampling, Source

log = logging.getLogger("tokgraft")

_PASSAGE = 256_000
"""Bytes in a passage. Passages, not shards, are what training sees, so the number of shards changes nothing."""
_STRETCH = 65_536
"""Longer documents are encoded in stretches of this many characters."""
_LONG = 16_000
"""A document of up to this many bytes is one document to `min_documents`, whatever it repeats."""
_FEWEST = 20
"""With fewer distinct documents, none can be spared."""


def sample(
    ingested: list[Path],
    shards: list[Path],
    heldout: Path,
    statistics: Path,
    sources: list[Source],
    sampling: Sampling,
    split: bool,
) -> None:
    """`sources` has one entry for each input file. With `split`, held-out text comes from the corpus itself."""
    reservoir = Reservoir(sampling.megabytes, sampling.documents)
    aside = Reservoir(sampling.heldout_megabytes, distinct=True)
    read: dict[int, Tally] = {}
    empty: dict[int, Tally] = {}
    for path in ingested:
        part = store.load(path, Ingested)
        reservoir.extend(part.training)
        aside.extend(part.heldout)
        read |= part.read
        empty |= part.empty
    training, measured = reservoir.documents(), aside.documents()

    spared = measured
    complete = math.isinf(reservoir.threshold)
    if split and (not measured or (complete and len({document.text for document in training + measured}) < _FEWEST)):
        log.warning("The corpus is too small to set text aside, so savings are measured on the training text.")
        reservoir.extend(measured)
        training = reservoir.documents()
        measured, spared = without_repeats(training), []
    for documents, key in ((training, "corpus"), (measured, "heldout")):
        if not documents:
            named = ", ".join(dict.fromkeys(source.path for source in sources))
            raise TokgraftError(f"`{key}` is empty: no text was found for it in {named}. Check the files and `column`.")

    # A source that was sampled more thinly than its weight asks for makes up the rest by counting more.
    weights = [max(source.weight, 1 / reservoir.threshold) for source in sources]
    lightest = min(weights[document.file] for document in training)
    passages = list(_passages(training, [("", weight / lightest) for weight in weights]))
    for number, path in enumerate(shards):
        store.save(path, passages[number * len(passages) // len(shards) : (number + 1) * len(passages) // len(shards)])
    store.save(heldout, list(_passages(measured, [(source.path, 1.0) for source in sources])))

    trained_on = {document.text for document in training}
    overlap = sum(document.text in trained_on for document in measured)
    if overlap and not split:
        log.warning(
            "%d of the %d held-out documents are also in the corpus, which flatters the savings.",
            overlap,
            len(measured),
        )
    counts = _counts(sources, read, empty, training, spared)
    write(statistics, to_json({"sources": counts, "heldout_documents_also_trained_on": overlap}))


def _passages(documents: list[Document], labels: list[tuple[str, float]]) -> Iterator[Passage]:
    """A long document counts once for each hundredth of all the text, or each 2,000 to 64,000 bytes.

    So a corpus of one book can be learned from, while in a corpus of many long records each is one.
    """
    unit = min(max(sum(document.size for document in documents) // 100, 2_000), 64_000)
    firsts: dict[str, int] = {}
    taken = 0
    for (source, weight), group in itertools.groupby(documents, lambda document: labels[document.file]):
        texts: list[str] = []
        numbers: list[tuple[int, int]] = []
        size = 0
        for document in group:
            text, count = document.text, max(document.size // unit, 1) if document.size > _LONG else 1
            first = firsts.setdefault(text.strip(), taken)
            taken += count
            for start, end in _stretches(text):
                texts.append(text[start:end])
                before = count * start // len(text)
                numbers.append((first + before, max(count * end // len(text) - before, 1)))
                size += min(document.size, _STRETCH)
                if size >= _PASSAGE:
                    yield Passage(source, weight, texts, numbers)
                    texts, numbers, size = [], [], 0
        if texts:
            yield Passage(source, weight, texts, numbers)


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    """Cut before a space where one is near, so that no address or key is halved and goes unnoticed."""
    start = 0
    while (end := start + _STRETCH) < len(text):
        space = max(text.rfind(blank, end - 4096, end) for blank in " \n，。")
        yield start, (start := space if space > 0 else end)
    yield start, len(text)


def _counts(
    sources: list[Source],
    read: dict[int, Tally],
    empty: dict[int, Tally],
    training: Iterable[Document],
    heldout: Iterable[Document],
) -> dict[str, dict[str, Tally]]:
    """For each source, where every document went."""
    fates = ("read", "sampled", "heldout", "dropped_as_empty", "dropped_by_sampling")
    counts: dict[str, dict[str, Tally]] = defaultdict(lambda: {fate: Tally() for fate in fates})
    for place, source in enumerate(sources):
        for fate, tally in (("read", read[place]), ("dropped_as_empty", empty[place])):
            counts[source.path][fate].add(tally.bytes, tally.documents)
    for fate, documents in (("sampled", training), ("heldout", heldout)):
        for document in documents:
            counts[sources[document.file].path][fate].add(document.size)
    for whole, *parts, rest in map(dict.values, counts.values()):
        rest.add(whole.bytes - sum(p.bytes for p in parts), whole.documents - sum(p.documents for p in parts))
    return dict(counts)

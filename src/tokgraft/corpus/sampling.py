"""From the sampled documents to passages, with an account of where every document went."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tokgraft.config.sources import Source
from tokgraft.corpus.records import REASONING, Span
from tokgraft.corpus.reservoir import Document
from tokgraft.corpus.shards import Passage, Tally, Turn

_PASSAGE = 256_000
"""Bytes in a passage. Passages, not shards, are what training sees, so the number of shards changes nothing."""
_STRETCH = 65_536
"""Longer documents are encoded in stretches of this many characters."""
_LONG = 16_000
"""A document of up to this many bytes is one document to `min_documents`, whatever it repeats."""


def as_passages(documents: list[Document], labels: list[tuple[str, float]]) -> Iterator[Passage]:
    """A long document counts once for each hundredth of all the text, or each 2,000 to 64,000 bytes.

    So a corpus of one book can be learned from, while in a corpus of many long records each is one. A chat is
    always one, and each of its turns is a text of its own.
    """
    unit = min(max(sum(document.size for document in documents) // 100, 2_000), 64_000)
    firsts: dict[str, int] = {}
    taken = 0
    for (source, weight), group in itertools.groupby(documents, lambda document: labels[document.file]):
        passage, size = Passage(source, weight, []), 0
        for document in group:
            text, spans = document.text, document.spans or (Span("", 0, len(document.text)),)
            count = max(document.size // unit, 1) if document.size > _LONG and not spans[0].role else 1
            first = firsts.setdefault(text.strip(), taken)
            taken += count
            for span in spans:
                for start, end in _stretches(text, span.start, span.end):
                    if span.role:
                        passage.turns[len(passage.documents)] = Turn(taken, span.start, span.role)
                    passage.documents.append(text[start:end])
                    before = count * start // len(text)
                    passage.numbers.append((first + before, max(count * end // len(text) - before, 1)))
                    size += min(document.size * (span.end - span.start) // len(text), _STRETCH)
                    if size >= _PASSAGE:
                        yield passage
                        passage, size = Passage(source, weight, []), 0
        if passage.documents:
            yield passage


def conversations(passages: Iterable[Passage]) -> list[list[dict[str, str]]]:
    """The chats in all the training passages, or all the held-out ones, as `messages` for a chat template."""
    chats: dict[int, dict[Turn, str]] = defaultdict(lambda: defaultdict(str))
    for passage in passages:
        for place, turn in passage.turns.items():
            chats[turn.chat][turn] += passage.documents[place]
    return [list(_messages(turns)) for turns in chats.values()]


def _messages(turns: dict[Turn, str]) -> Iterator[dict[str, str]]:
    thought = {}
    for turn, text in turns.items():
        if turn.role == REASONING:
            thought = {"reasoning_content": text}
        else:
            yield {"role": turn.role, "content": text} | thought
            thought = {}


def _stretches(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Cut before a space where one is near, so that no address or key is halved and goes unnoticed."""
    while (end := start + _STRETCH) < stop:
        space = max(text.rfind(blank, end - 4096, end) for blank in " \n，。")
        yield start, (start := space if space > 0 else end)
    yield start, stop


def account(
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

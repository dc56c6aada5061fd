"""Count what a tokenizer makes of some text, from the ids alone."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokgraft.config.groups import Segmenter
from tokgraft.corpus.words import Mask, Words
from tokgraft.families.vocab import Vocab
from tokgraft.util.ragged import Integers
from tokgraft.util.spelling import is_whole
from tokgraft.util.strings import Spellings

_UNKNOWN = "\ufffd".encode()


@dataclass(frozen=True)
class Encoding:
    """The ids of some documents end to end, and where each document starts and the last one ends."""

    ids: Integers
    edges: Integers

    @classmethod
    def of(cls, documents: Sequence[Sequence[int]]) -> Self:
        ids = np.fromiter(itertools.chain.from_iterable(documents), np.int64)
        return cls(ids, np.cumsum([0, *map(len, documents)]))

    def documents(self, start: int, stop: int) -> Encoding:
        return Encoding(
            self.ids[self.edges[start] : self.edges[stop]], self.edges[start : stop + 1] - self.edges[start]
        )


class TokenTexts:
    """The text of every id."""

    def __init__(self, tokenizer: Vocab, base: TokenTexts | None = None) -> None:
        """What is known of the `base` is not worked out again, if the tokenizer only adds to it."""
        known, broken = (base.texts, base.fallback) if base and tokenizer.continues_from(base.tokenizer) else ([], [])
        self.tokenizer: Vocab = tokenizer
        self.texts: list[bytes] = known + tokenizer.spell_all(tokenizer.tokens[len(known) :])
        for token in tokenizer.reserved & tokenizer.ids.keys():
            self.texts[tokenizer.ids[token]] = tokenizer.text(token)
        self.unknown = [tokenizer.ids[tokenizer.unknown]] if tokenizer.unknown in tokenizer.ids else []
        for id in self.unknown:
            self.texts[id] = _UNKNOWN
        self.fallback: list[int] = [tokenizer.ids[token] for token in tokenizer.byte_tokens]
        """Byte-fallback tokens or, in a byte-level vocabulary, those that hold part of a character."""
        added = enumerate(self.texts[len(known) :], len(known))
        self.fallback = self.fallback or broken + [id for id, text in added if not (text.isascii() or is_whole(text))]
        self._spellings = Spellings([*self.texts, b"\n"])

    def spell(self, encoding: Encoding) -> tuple[bytes, Integers]:
        """The text, with a line end after each document, and where each token starts and the last one ends."""
        return self._spellings.joined(np.insert(encoding.ids, encoding.edges[1:], len(self.texts)))


@dataclass(frozen=True)
class Usage:
    """Counts that add up over texts."""

    documents: int
    bytes: int
    straddling: int
    counts: Integers
    """Of each id."""

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.documents + other.documents,
            self.bytes + other.bytes,
            self.straddling + other.straddling,
            self.counts + other.counts,
        )

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())


def total(usages: Iterable[Usage]) -> Usage:
    return functools.reduce(Usage.__add__, usages)


class Meter:
    """Measures the tokenizers of one text in turn: most spell it alike, and then it is cut into words once."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._words = Words(segmenter)
        self._boundaries = functools.lru_cache(maxsize=4)(self._find_boundaries)

    def usage(self, vocabulary: TokenTexts, encoding: Encoding, documents: Sequence[str]) -> Usage:
        counts = np.bincount(encoding.ids, minlength=len(vocabulary.texts))
        size = len("".join(documents).encode())
        return Usage(len(documents), size, self.straddling(vocabulary, encoding), counts)

    def straddling(self, vocabulary: TokenTexts, encoding: Encoding) -> int:
        """How many tokens have a word boundary inside them, and yet are no run of whole words."""
        text, edges = vocabulary.spell(encoding)
        boundary, before = self._boundaries(text)
        aligned, passed = boundary[edges], before[edges]
        crosses = np.diff(passed) > aligned[:-1]
        return int(np.count_nonzero(crosses & ~(aligned[:-1] & aligned[1:])))

    def _find_boundaries(self, text: bytes) -> tuple[Mask, NDArray[np.int32]]:
        """For each byte and for the end: whether a word starts there, and how many start before it."""
        valid = text.decode(errors="surrogateescape").encode(errors="replace")  # A stray byte becomes one `?`.
        boundary = np.frombuffer(valid + b"\n", np.uint8) & 0xC0 != 0x80
        boundary[np.flatnonzero(boundary)] = self._words.starts(valid.decode())
        return boundary, np.cumsum(boundary, dtype=np.int32) - boundary

"""Candidate tokens, before they are ranked."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tokgraft.families.vocab import Vocab
from tokgraft.learn.symbols import SymbolText


@dataclass(frozen=True)
class Candidates:
    """Candidates are written as *codes*: strings with one character for each symbol."""

    uses: dict[str, float]
    """How often each candidate is used when all are present, in the order of their merges."""
    missing: dict[str, int]
    """The pieces of the characters that the stock lacks, with their counts. They are candidates too."""
    piece: Callable[[str], str]
    """From a code to its piece."""
    code: Callable[[str], str]
    """From any piece to a code."""
    scores: dict[str, float] | None = None
    """Trained unigram scores of candidates and of the stock's pieces."""
    rescored: dict[str, float] = field(default_factory=dict)
    pinned: frozenset[str] = frozenset()
    """Candidates that every size must have."""


def missing_characters(corpus: SymbolText, stock: Vocab) -> dict[str, int]:
    counts = zip(corpus.names, corpus.counts().tolist(), strict=True)
    return {name: round(count) for name, count in counts if name and count and name not in stock.ids}

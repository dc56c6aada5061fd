"""Candidate tokens, before they are ranked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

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


def with_all_characters(pool: Candidates, stock: Vocab, texts: Iterable[str]) -> Candidates:
    """A speech model can't learn a transcript with an unknown character, so every size gets those that are missing.

    That includes the characters of `texts`, the part of the corpus that is held out.
    """
    if not stock.transcribes or stock.byte_tokens:
        return pool
    held_out = stock.missing({character for text in texts for character in stock.normalize(text)})
    codes = [pool.code(piece) for piece in (*pool.missing, *held_out)]
    uses = {code: 0.0 for code in codes if code not in pool.uses} | pool.uses
    return replace(pool, uses=uses, pinned=pool.pinned | frozenset(codes))


def missing_characters(corpus: SymbolText, stock: Vocab) -> dict[str, int]:
    absent = [place for place, name in enumerate(corpus.names) if name and name not in stock.ids]
    counts = corpus.counts().tolist() if absent else []
    return {corpus.names[place]: round(counts[place]) for place in absent if counts[place]}

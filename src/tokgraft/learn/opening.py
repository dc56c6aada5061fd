"""A quick trial of how much `boundaries: open` would save over `phrases`.

It learns twice on the same pages of the corpus, once with the pre-tokenizer's cuts and once without those that `open`
removes, and counts tokens on pages that it did not learn from.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tokgraft.corpus.words import Mask
from tokgraft.families.vocab import Vocab
from tokgraft.learn.limits import Limits
from tokgraft.learn.phrases import with_phrases
from tokgraft.learn.symbols import SymbolRun, SymbolText

_SYMBOLS = 200_000
_PAGE = 500
_ASIDE = 4
"""One page in so many is only counted."""
_PER_TOKEN = 20
"""Symbols of the sample for each token that it can support."""
_WORTH_TELLING = 0.05


def advice(segmented: Sequence[Path], stock: Vocab | None, size: int, min_documents: int) -> list[str]:
    """A note for the user, if the pre-tokenizer is what limits `size` new tokens."""
    if not (stock and stock.cost_of_opening):
        return []
    if (saving := saving_of_open(SymbolText.load(segmented), stock, size, min_documents)) < _WORTH_TELLING:
        return []
    return [
        f"The base's pre-tokenizer limits this build: in a trial on a sample, `boundaries: open` needed {saving:.0%} "
        f"fewer tokens than `phrases`. The cost: {stock.cost_of_opening}."
    ]


def saving_of_open(corpus: SymbolText, stock: Vocab, size: int, min_documents: int) -> float:
    """The share of the tokens that are left with `size` new ones. 0 if the corpus is too short to tell."""
    step = 1 + sum(len(passage.symbols) for passage in corpus.passages) // _SYMBOLS
    pages = _pages(corpus, step)
    if len(pages) < 2 * _ASIDE:
        return 0.0
    texts = [b"\n", *map(stock.spell, corpus.names[1:])]
    # A cut stays beside a digit or a line end, and after a space.
    ends = np.array([not (text[-1:].isdigit() or text[-1:].isspace()) for text in texts])
    begins = np.array([not (text[:1].isdigit() or text.lstrip(b" ")[:1].isspace()) for text in texts])
    size, limits = min(size, len(pages) * _PAGE // _PER_TOKEN), Limits(max(min_documents // step, 2))

    def tokens(sample: list[SymbolRun]) -> int:
        merged = with_phrases(replace(corpus, passages=sample), size, limits, _unspelled).passages
        return sum(
            len(after.symbols) - int(np.count_nonzero(before.symbols == 0))
            for before, after in zip(sample, merged, strict=True)
            if not before.weight
        )

    return 1 - tokens([_opened(page, ends, begins) for page in pages]) / max(tokens(pages), 1)


def _unspelled(code: str) -> bytes:
    """The trial keeps no token, so its limits need no text."""
    return b"ab"


def _pages(corpus: SymbolText, step: int) -> list[SymbolRun]:
    """Evenly spread. Those that are set aside weigh nothing, so they are merged and never counted."""
    every = [(each, start) for each in corpus.passages for start in range(0, len(each.symbols), _PAGE)]
    pages = []
    for number, (passage, start) in enumerate(every[::step], 1):
        page = passage.only(np.arange(start, min(start + _PAGE, len(passage.symbols))))
        page.symbols[0] = 0
        pages.append(replace(page, weight=passage.weight * bool(number % _ASIDE)))
    return pages


def _opened(page: SymbolRun, ends: Mask, begins: Mask) -> SymbolRun:
    loose = (page.symbols == 0) & ends[np.roll(page.symbols, 1)] & begins[np.roll(page.symbols, -1)]
    loose[page.documents.edges] = False
    return page.only(np.flatnonzero(~loose))

"""The training text as arrays of symbols, in a form that SentencePiece can train on and encode.

Written as one code point each, symbols become text. A BPE trained on that text continues the base's BPE.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokgraft.corpus import shards
from tokgraft.corpus.shards import Segmented
from tokgraft.corpus.words import Codes, Mask, from_codes
from tokgraft.families import spm

FIRST = 0x20000
"""The code point of symbol 0, the cut."""


@dataclass(frozen=True)
class Passage:
    weight: float
    symbols: Codes
    """Opens with a cut."""
    starts: Mask
    """Whether a word starts at each symbol."""


@dataclass(frozen=True)
class Corpus:
    names: list[str]
    """What each symbol stands for: a piece of the stock or, after `merged`, a code."""
    passages: list[Passage]
    threads: int = 1

    @classmethod
    def load(cls, paths: Sequence[Path], threads: int = 1) -> Self:
        parts = [shards.load(path, Segmented) for path in paths]
        names = sorted({piece for part in parts for piece in part.alphabet})
        places = {name: place for place, name in enumerate(names)}
        passages = []
        for part in parts:
            shared = np.array([places[piece] for piece in part.alphabet], np.uint32)
            passages += [
                Passage(weight, shared[np.frombuffer(symbols, np.uint32)], np.frombuffer(starts, bool))
                for weight, symbols, starts in part.passages
                if symbols
            ]
        return cls(names, passages, threads)

    def counts(self) -> NDArray[np.float64]:
        """How often each symbol occurs."""
        counts = np.zeros(len(self.names))
        for passage in self.passages:
            counts += passage.weight * np.bincount(passage.symbols, minlength=len(counts))
        return counts

    def runs(self, cuts: Iterable[Mask], shortest: int = 2) -> dict[str, int]:
        """Count the codes of the runs left by cutting before these symbols of each passage, and at the cuts."""
        weighted: dict[float, Counter[str]] = {}
        for passage, cut in zip(self.passages, cuts, strict=True):
            gap = passage.symbols == 0
            cut = cut | gap | np.roll(gap, 1)
            kept = ~gap if shortest == 1 else ~(cut & np.roll(cut, -1))
            text = from_codes(np.insert(passage.symbols[kept] + FIRST, np.flatnonzero(cut[kept]), 0x20))
            weighted.setdefault(passage.weight, Counter()).update(text.split())
        total = weighted.pop(1.0, Counter())
        for weight, counts in weighted.items():
            total.update({run: round(count * weight) for run, count in counts.items()})
        return total

    def merged(self, codes: Sequence[str]) -> Self:
        """Encode with these merges, in this order and without regard to words, as at run time."""
        names = [*(chr(FIRST + symbol) for symbol in range(len(self.names))), *codes]
        pieces = [(name, -place, spm.NORMAL) for place, name in enumerate(names)]
        processor = spm.processor(spm.new(spm.BPE, [*pieces, ("<unk>", 0, spm.UNKNOWN)]))
        lengths = np.fromiter(map(len, names), np.int64)
        passages = []
        for passage in self.passages:
            text = from_codes(passage.symbols + FIRST)
            edges = [*np.flatnonzero(passage.symbols == 0)[::16].tolist(), len(text)]
            lines = [text[start:end] for start, end in pairwise(edges)]
            encoded = processor.encode(lines, return_type="numpy", num_threads=self.threads)
            symbols = np.concatenate(encoded).astype(np.uint32)
            sizes = lengths[symbols]
            passages.append(Passage(passage.weight, symbols, passage.starts[np.cumsum(sizes) - sizes]))
        return replace(self, names=names, passages=passages)

    def spelling(self) -> dict[int, str]:
        """For `str.translate`: from a code to the names of its symbols."""
        return dict(enumerate(self.names, FIRST))

"""The training text as arrays of symbols, in a form that SentencePiece can train on and encode.

Written as one code point each, symbols become text. A BPE trained on that text continues the base's BPE.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokgraft.corpus import shards
from tokgraft.corpus.shards import Segmented
from tokgraft.corpus.words import Mask, spread
from tokgraft.families import spm
from tokgraft.util.codes import Codes, from_codes, to_codes
from tokgraft.util.ragged import spans

FIRST = 0x20000
"""The code point of symbol 0, the cut."""
_STRETCH = 2000
"""Symbols in a stretch, about a page."""
_BITS = 22
MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Documents:
    """Where in a passage each document starts, and its number. Copies of a document have the same number."""

    edges: NDArray[np.integer]
    numbers: Codes

    def at(self, places: NDArray[np.intp]) -> Codes:
        """The number at each of these places, which are in order."""
        if len(places) < len(self.edges):
            return self.numbers[np.searchsorted(self.edges, places, "right") - 1]
        return np.repeat(self.numbers, np.diff(np.searchsorted(places, self.edges), append=len(places)))

    def among(self, places: NDArray[np.intp]) -> Documents:
        """For the passage that has one symbol for each of these places."""
        edges = np.searchsorted(places, self.edges)
        present = np.diff(edges, append=len(places)) > 0
        return Documents(edges[present], self.numbers[present])


@dataclass(frozen=True)
class SymbolRun:
    weight: float
    symbols: Codes
    """Opens with a cut."""
    starts: Mask
    """Whether a word starts at each symbol."""
    documents: Documents
    skipped: NDArray[np.int32] | None = None
    """How many symbols before each were left out, since they can't merge."""

    def only(self, places: NDArray[np.intp], symbols: Codes | None = None) -> SymbolRun:
        """What stands at these places, or these `symbols` in its stead."""
        symbols = self.symbols[places] if symbols is None else symbols
        skipped = None if self.skipped is None else self.skipped[places]
        return SymbolRun(self.weight, symbols, self.starts[places], self.documents.among(places), skipped)


@dataclass(frozen=True)
class SymbolText:
    names: list[str]
    """What each symbol stands for: a piece of the stock or, after `merged`, a code."""
    passages: list[SymbolRun]
    threads: int = 1
    first: int = FIRST
    """The code point that symbol 0 has in a code."""

    @classmethod
    def load(cls, paths: Sequence[Path], threads: int = 1) -> Self:
        parts = [shards.load(path, Segmented) for path in paths]
        names = sorted({piece for part in parts for piece in part.alphabet})
        places = {name: place for place, name in enumerate(names)}
        passages = []
        for part in parts:
            shared = np.array([places[piece] for piece in part.alphabet], np.uint32)
            passages += [
                SymbolRun(
                    packed.weight,
                    shared[np.frombuffer(packed.symbols, np.uint32)],
                    np.frombuffer(packed.starts, bool),
                    Documents(np.frombuffer(packed.edges, np.uint32), np.frombuffer(packed.numbers, np.uint32)),
                )
                for packed in part.passages
                if packed.symbols
            ]
        return cls(names, passages, threads)

    def each[R](self, work: Callable[..., R], *beside: Iterable[object]) -> list[R]:
        """Work on the passages in threads. NumPy and SentencePiece let go of the GIL."""
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, self.passages, *beside))

    def counts(self, repeats: float = 1) -> NDArray[np.float64]:
        """How often each symbol occurs. A repeat within a stretch of text counts as `repeats`."""

        def count(passage: SymbolRun) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
            own = repeats * np.bincount(passage.symbols)
            if repeats < 1:
                places = np.arange(len(passage.symbols)) + (0 if passage.skipped is None else passage.skipped)
                stretches = places // _STRETCH << 32
                own += (1 - repeats) * np.bincount(distinct(stretches + passage.symbols) & 0xFFFFFFFF)
            used = np.flatnonzero(own)
            return used, passage.weight * own[used]

        counts = np.zeros(len(self.names))
        for used, own in self.each(count):
            counts[used] += own
        return counts

    def mergeable(self, wanted: Mask) -> Self:
        """Without the symbols that stand alone between two cuts, unless `wanted`. In English most pre-tokens do."""

        def shorten(passage: SymbolRun) -> SymbolRun:
            full = np.concatenate([[False], passage.symbols > 0, [False]])
            kept = full[1:-1] & (full[:-2] | full[2:] | wanted[passage.symbols])
            kept[:-1] |= kept[1:]
            kept[0] = True
            places = np.flatnonzero(kept)
            return replace(passage.only(places), skipped=(places - np.arange(len(places))).astype(np.int32))

        return replace(self, passages=list(map(shorten, self.passages)))

    def runs(self, cuts: Iterable[Mask], shortest: int = 2) -> dict[str, int]:
        """Count the codes of the runs left by cutting before these symbols of each passage, and at the cuts.

        Runs are told apart by a 64-bit hash, so that only the distinct ones become strings.
        """

        def hashed(passage: SymbolRun, cut: Mask) -> tuple[Codes, NDArray[np.int64], NDArray[np.uint64]]:
            gap = passage.symbols == 0
            cut = cut | gap | np.roll(gap, 1)
            kept = np.flatnonzero(~gap if shortest == 1 else ~(cut & np.roll(cut, -1)))
            symbols, firsts = passage.symbols[kept], np.flatnonzero(cut[kept])
            lengths = np.diff(firsts, append=len(kept))
            places = (np.arange(len(kept)) - np.repeat(firsts, lengths)).astype(np.uint64)
            return symbols, lengths, np.add.reduceat(mixed(mixed(places << np.uint64(32) | symbols)), firsts)

        parts = self.each(hashed, cuts)
        if not any(len(lengths) for _, lengths, _ in parts):
            return {}
        symbols, lengths, hashes = map(np.concatenate, zip(*parts, strict=True))
        # Whole numbers add up alike in any order.
        weights = np.repeat([round(each.weight * 64) for each in self.passages], [len(part[1]) for part in parts])
        del parts
        order = np.argsort(hashes)
        groups = np.flatnonzero(np.diff(hashes[order], prepend=~hashes[order[:1]]))
        counts = (np.add.reduceat(weights[order], groups) + 32) // 64
        ends, text = np.cumsum(lengths)[order[groups]], from_codes(symbols + FIRST)
        slices = map(slice, (ends - lengths[order[groups]]).tolist(), ends.tolist(), strict=True)
        return dict(zip(map(text.__getitem__, slices), counts.tolist(), strict=True))

    def merged(self, codes: Sequence[str]) -> Self:
        """Encode with these merges, in this order and without regard to words, as at run time."""
        names = [*map(chr, range(FIRST, FIRST + len(self.names))), *codes]
        pieces = [(name, -place, spm.NORMAL) for place, name in enumerate(names)]
        processor = spm.processor(spm.new(spm.BPE, [*pieces, ("<unk>", 0, spm.UNKNOWN)]))
        lengths = np.fromiter(map(len, names), np.int64)

        within = to_codes("".join(codes)) - np.uint32(FIRST)
        joinable = np.zeros(1 << _BITS, bool)
        joinable[np.delete(_pair_slots(within), np.cumsum(lengths[len(self.names) :])[:-1] - 1)] = True

        def encode(passage: SymbolRun) -> SymbolRun:
            """Most symbols have no neighbour that any code puts beside them, and needn't be looked at."""
            joined = np.concatenate([[False], joinable[_pair_slots(passage.symbols)], [False]])
            asked = np.flatnonzero(joined[:-1] | joined[1:])
            firsts = ~joined[asked]
            text = spread(passage.symbols[asked], firsts, 0)
            edges = [*np.flatnonzero(spread(np.zeros(len(asked), bool), firsts, True))[::16].tolist(), len(text)]
            whole = from_codes(text + FIRST)
            lines = [whole[start:end] for start, end in pairwise(edges)] or [""]
            found = np.concatenate(processor.encode(lines, return_type="numpy", num_threads=1))
            origins = spread(asked, firsts, -1)[np.cumsum(lengths[found]) - lengths[found]]
            symbols, kept = passage.symbols.copy(), np.ones(len(passage.symbols), bool)
            kept[asked] = False
            found, origins = found[origins >= 0], origins[origins >= 0]
            symbols[origins], kept[origins] = found, True
            places = np.flatnonzero(kept)
            return passage.only(places, symbols[places])

        return replace(self, names=names, passages=self.each(encode))

    def spelled(self) -> Self:
        """The corpus in characters. Each symbol is a character's code point, and has no name."""
        names = ["\0", *self.names[1:]]
        characters, lengths = to_codes("".join(names)), np.fromiter(map(len, names), np.int64)
        ends = np.cumsum(lengths)

        def spell(passage: SymbolRun) -> SymbolRun:
            sizes = lengths[passage.symbols]
            after = np.cumsum(sizes)
            symbols = characters[spans(ends[passage.symbols], sizes)]
            documents = replace(passage.documents, edges=(after - sizes)[passage.documents.edges])
            return SymbolRun(passage.weight, symbols, np.zeros(0, bool), documents)

        return replace(self, names=[], passages=list(map(spell, self.passages)), first=0)

    def spelling(self) -> dict[int, str]:
        """For `str.translate`: from a code to the names of its symbols."""
        return dict(enumerate(self.names, FIRST))


def _pair_slots(symbols: Codes) -> NDArray[np.int64]:
    """A hash of each pair of neighbours."""
    keys = symbols[:-1].astype(np.uint64) << np.uint64(32) | symbols[1:]
    slots: NDArray[np.int64] = (keys * MIX >> np.uint64(64 - _BITS)).view(np.int64)
    return slots


def mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values = values * MIX
    return values ^ values >> np.uint64(32)


def distinct(values: NDArray[np.int64]) -> NDArray[np.int64]:
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]

"""Which strings of symbols occur in enough distinct documents."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tokgraft.corpus.words import Mask
from tokgraft.learn.symbols import SymbolRun, SymbolText, distinct, mixed
from tokgraft.util.codes import to_codes

_BITS = 22
_SHIFT = np.uint64(64 - _BITS)


def widespread(corpus: SymbolText, codes: Sequence[str], least: int) -> Mask:
    """For each code, whether at least `least` documents hold it. With 1, it needn't occur at all.

    Passages are searched in ever larger batches from all over the corpus. A code that has been found often enough
    is no longer looked for, and those are the ones that take the time.
    """
    enough = np.full(len(codes), least <= 1)
    passages = [passage for start in range(16) for passage in corpus.passages[start::16]]
    found, done = np.zeros(0, np.int64), 0
    while done < len(passages) and not enough.all():
        search, batch = _Search(codes, corpus.first, np.flatnonzero(~enough)), passages[done : 2 * done + 1]
        found = distinct(np.concatenate([found, *replace(corpus, passages=batch).each(search.within)]))
        enough |= np.bincount(found >> 32, minlength=len(codes)) >= least
        found, done = found[~enough[found >> 32]], done + len(batch)
    return enough


class _Search:
    """From every place at once, hash one more symbol for as long as some code may begin so."""

    def __init__(self, codes: Sequence[str], first: int, wanted: NDArray[np.intp]) -> None:
        lengths = np.fromiter(map(len, codes), np.int64)
        symbols = to_codes("".join(codes)) - np.uint32(first)
        firsts, lengths = (np.cumsum(lengths) - lengths)[wanted], lengths[wanted]
        self._longest = int(lengths.max())
        self._begins, self._is = np.zeros((2, 1 << _BITS), bool)
        hashes = np.ones(len(wanted), np.uint64)
        for depth in range(self._longest):
            going = np.flatnonzero(lengths > depth)
            hashes[going] = mixed(hashes[going] + symbols[firsts[going] + depth])
            self._begins[hashes[going] >> _SHIFT] = True
        self._is[hashes >> _SHIFT] = True
        order = np.argsort(hashes)
        self._hashes, self._codes = hashes[order], wanted[order]

    def within(self, passage: SymbolRun) -> NDArray[np.int64]:
        """Each find, with the code's number in the high half and the document's in the low."""
        symbols = np.append(passage.symbols, np.zeros(self._longest, np.uint32))
        places = np.flatnonzero(symbols)
        hashes, finds = np.ones(len(places), np.uint64), []
        for depth in range(self._longest):
            hashes = mixed(hashes + symbols[depth:].take(places))
            slots = (hashes >> _SHIFT).view(np.int64)
            likely = np.flatnonzero(self._is.take(slots))
            at = np.searchsorted(self._hashes, hashes[likely]) % len(self._hashes)
            same = self._hashes[at] == hashes[likely]
            finds.append(self._codes[at[same]] << 32 | passage.documents.at(places[likely[same]]))
            going = np.flatnonzero(self._begins.take(slots))
            places, hashes = places[going], hashes[going]
        return distinct(np.concatenate(finds))

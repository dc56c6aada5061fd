"""Cut normalised texts at the spaces that no piece can span, so that each distinct chunk is encoded only once."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable

import numpy as np

from tokgraft.families.spm import SPACE
from tokgraft.util.codes import from_codes, to_codes

_AROUND = (-2, -1, 1, 2)
"""The neighbours of a space by which we judge whether some piece might span it."""
_BUCKETS = 41
"""Characters are told apart modulo this. A clash only costs a cut, and no two small letters clash."""
_END = " \n"
"""Between texts. A cut can't make this, since a mark follows it."""


class Chunks:
    def __init__(self, pieces: Iterable[str]) -> None:
        self._spanned = np.zeros((_BUCKETS,) * len(_AROUND), bool)
        for piece in (piece for piece in pieces if SPACE in piece[1:]):
            for at in (at for at in range(1, len(piece)) if piece[at] == SPACE):
                near = (at + step for step in _AROUND)
                self._spanned[tuple(ord(piece[n]) % _BUCKETS if 0 <= n < len(piece) else slice(None) for n in near)] = 1

    def encode(self, texts: list[str], encode: Callable[[list[str]], list[list[int]]]) -> list[list[int]]:
        """Normalised texts hold no plain space, so that can mark the cuts."""
        codes = to_codes("  " + _END.join(texts) + "  ")
        marks = np.flatnonzero(codes == ord(SPACE))
        cuts = marks[~self._spanned[tuple(codes[marks + step] % _BUCKETS for step in _AROUND)]]
        rows = [text.split(" ") for text in from_codes(np.insert(codes, cuts, ord(" "))).split(_END)]
        distinct = list(set(itertools.chain.from_iterable(rows)))
        ids = dict(zip(distinct, encode(distinct), strict=True))
        return [functools.reduce(operator.iadd, map(ids.__getitem__, row), []) for row in rows]

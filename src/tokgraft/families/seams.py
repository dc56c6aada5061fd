"""Where a byte-level vocabulary has no token that spans two characters.

No merge crosses such a place, so the two sides can be encoded apart. That cuts a clause of Chinese, which seldom
recurs, into short parts that do.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_BEFORE, _AFTER = 2, 3
"""The bytes on each side by which a place is known."""
_SLOTS = 4_194_301


class Seams:
    def __init__(self, tokens: Iterable[bytes]) -> None:
        _, around = _places(b"\0".join(tokens))
        whole = around.view(np.uint8).reshape(-1, 8)[:, : _BEFORE + _AFTER].all(1)
        self._spanned, self._touched = np.zeros(_SLOTS, bool), np.zeros(1 << 16, bool)
        self._spanned[around[whole] % _SLOTS] = True
        self._touched[_nearest(around[~whole])] = True  # These tokens end too soon to say more.

    def within(self, text: bytes) -> NDArray[np.bool_]:
        """For each byte, whether a part may start there. NUL stands between pre-tokens, and one ends after it."""
        places, around = _places(text)
        cuts: NDArray[np.bool_] = np.roll(np.frombuffer(text, np.uint8) == 0, 1)
        cuts[places] |= ~(self._spanned[around % _SLOTS] | self._touched[_nearest(around)])
        return cuts


def _places(text: bytes) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Where each character of three or more bytes starts, and the bytes around that as one number."""
    places = np.flatnonzero(np.frombuffer(text, np.uint8) >= 0xE0)
    windows = np.ndarray(len(text), "<i8", bytes(_BEFORE) + text + bytes(8), strides=(1,))
    return places, windows[places] & (1 << 8 * (_BEFORE + _AFTER)) - 1


def _nearest(around: NDArray[np.int64]) -> NDArray[np.int64]:
    """The one byte on each side."""
    return around >> 8 * (_BEFORE - 1) & 0xFFFF

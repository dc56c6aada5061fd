"""Find the distinct parts of some texts, so that each is encoded and cut into words only once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tokgraft.util.ragged import Integers
from tokgraft.util.strings import as_strings, end_to_end

_BLANK_ENDS = {each.encode()[-1] for each in map(chr, range(0x3001)) if each.isspace()}
_ENDS_NO_BLANK = bytes(byte not in _BLANK_ENDS for byte in range(256))


class Parts(NamedTuple):
    distinct: list[str]
    uses: Integers
    """All texts end to end, as places in `distinct`."""
    counts: Integers
    """How many parts each text has."""


def parts_of(texts: Sequence[str], cuts: Callable[[bytes], NDArray[np.bool_]] | None) -> Parts:
    """A part is a whole text, or starts at a byte that `cuts` marks in all texts end to end."""
    data, edges = end_to_end(list(map(str.encode, texts)))
    starts, counts = edges, np.ones(len(texts), np.int64)
    if cuts:
        opens = np.append(cuts(data), True)
        opens[edges] = True
        starts = np.flatnonzero(opens)
        counts = np.diff(np.searchsorted(starts, edges))
    found = as_strings(data, starts).dictionary_encode()
    return Parts(found.dictionary.to_pylist(), cast(Integers, np.from_dlpack(found.indices)), counts)


def at_words(data: bytes) -> NDArray[np.bool_]:
    """Each space that follows no whitespace."""
    opens: NDArray[np.bool_] = np.frombuffer(data, np.uint8) == 0x20
    opens[1:] &= np.frombuffer(data.translate(_ENDS_NO_BLANK), bool)[:-1]
    return opens

"""Find the distinct parts of some texts, so that each is encoded and cut into words only once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow

from tokgraft.util.ragged import Integers

_BLANK_ENDS = {each.encode()[-1] for each in map(chr, range(0x3001)) if each.isspace()}
_ENDS_NO_BLANK = bytes(byte not in _BLANK_ENDS for byte in range(256))


class Parts(NamedTuple):
    distinct: list[str]
    uses: Integers
    """All texts end to end, as places in `distinct`."""
    counts: Integers
    """How many parts each text has."""


def parts_of(texts: Sequence[str], at_words: bool) -> Parts:
    """A part is a whole text or, with `at_words`, it starts at a space that follows no whitespace."""
    encoded = list(map(str.encode, texts))
    data, edges = b"".join(encoded), np.cumsum([0, *map(len, encoded)])
    del encoded
    cuts, counts = edges, np.ones(len(texts), np.int64)
    if at_words:
        opens = np.frombuffer(data + b" ", np.uint8) == 0x20
        opens[1:] &= np.frombuffer(data.translate(_ENDS_NO_BLANK), bool)
        opens[edges] = True
        cuts = np.flatnonzero(opens)
        counts = np.diff(np.searchsorted(cuts, edges))
    found = pyarrow.LargeStringArray.from_buffers(
        len(cuts) - 1, *map(pyarrow.py_buffer, (cuts, data))
    ).dictionary_encode()
    return Parts(found.dictionary.to_pylist(), np.from_dlpack(found.indices), counts)

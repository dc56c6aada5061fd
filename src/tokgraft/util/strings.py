"""Many byte strings in one buffer. Arrow's arrays are made from buffers, since `pyarrow.array` imports pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from tokgraft.util.ragged import Integers


def end_to_end(texts: Sequence[bytes]) -> tuple[bytes, Integers]:
    """Also where each starts and the last one ends."""
    return b"".join(texts), np.append(0, np.cumsum(np.fromiter(map(len, texts), np.int64)))


def as_strings(data: bytes, edges: Integers) -> Any:
    return pyarrow.LargeStringArray.from_buffers(len(edges) - 1, *map(pyarrow.py_buffer, (edges, data)))


class Spellings:
    """Some byte strings, to be put together in any order."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._texts = as_strings(*end_to_end(texts))

    def joined(self, places: NDArray[np.integer]) -> tuple[bytes, Integers]:
        """What `end_to_end` gives for the texts at these places."""
        wanted = [None, pyarrow.py_buffer(places.astype(np.int64))]
        _, starts, data = self._texts.take(pyarrow.Array.from_buffers(pyarrow.int64(), len(places), wanted)).buffers()
        edges = np.frombuffer(starts, np.int64, len(places) + 1)
        return data[: edges[-1]].to_pybytes(), edges

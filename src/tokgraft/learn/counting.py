"""How often a whole corpus uses each token, in memory that doesn't depend on its size."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from tokgraft.families.fast_encode import MARK, stream
from tokgraft.families.vocab import Vocab

_BATCH = 500_000
"""Characters."""
STRETCH = 60_000
"""A longer document is encoded in stretches of this many characters, and is known by its first."""


def count_uses(stock: Vocab, sources: Iterable[tuple[float, Iterable[str]]]) -> NDArray[np.float64]:
    """Each source is a weight and its documents."""
    encode, counts = stream(stock), np.zeros(len(stock.tokens))
    for weight, documents in sources:
        uses = np.zeros(len(counts) + 1, np.int64)
        for batch in _batches(documents):
            uses += np.bincount(encode(batch)[0], minlength=len(uses))
        counts += round(weight * 1024) / 1024 * uses[:-1]  # Such fractions add up alike in any order.
    return counts


def _batches(documents: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for document in documents:
        for start in range(0, len(document), STRETCH):
            batch.append(document[start : start + STRETCH].replace(MARK, " "))
            size += len(batch[-1])
            if size >= _BATCH:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch

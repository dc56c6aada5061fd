"""Runs of different lengths that lie end to end in one array."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]


def spans(ends: Integers, sizes: Integers) -> Integers:
    """The places of the runs that end there and are so long, in their order."""
    return np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


def sums(values: ArrayLike, sizes: ArrayLike) -> Integers:
    """The sum of each run. An empty one has 0."""
    totals: Integers = np.append(0, np.cumsum(values))[np.cumsum(sizes)]
    return np.diff(totals, prepend=0)

"""Held-out tokens at every size, from the few sizes that were built; and the size to recommend."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tokgraft.util.ragged import Integers

WORTHWHILE = 0.01
"""The rule: 1,000 more tokens are worth adding if they shorten the text by this share."""
_AS_GOOD = 0.01
"""A built size is preferred to an estimate unless it is worse by this share of the text, cost included."""
_REACH = 2
"""The forecast runs to this many times the largest size built. Further out it is too hopeful."""
_POINTS = 200

PointKind = Literal["measured", "estimated", "forecast"]


class Point(Struct, frozen=True):
    added: int
    tokens: int
    kind: PointKind


class Splits:
    """What each learned token would be without itself and the tokens ranked after it."""

    def __init__(self, stock: Sequence[bytes], learned: Sequence[bytes], has_bytes: bool) -> None:
        """`stock` and `learned` are the texts of the tokens that were there, and of the new ones by rank."""
        self._ranks = dict.fromkeys(stock, -1)
        self.parts: list[list[int]] = []
        """The rank of each part, or -1 for a token of the stock or a byte."""
        self.needed = 0
        """Without this many tokens, some characters that the rest can spell become unknown."""
        for rank, text in enumerate(learned):
            parts = self._split(text)
            if None in parts and not has_bytes:
                self.needed = rank + 1
            self.parts.append([-1 if part is None else part for part in parts])
            self._ranks.setdefault(text, rank)

    def _split(self, text: bytes) -> list[int | None]:
        """The longest first part that leaves one token, or else the longest parts in turn."""
        ranks, longest = self._ranks, 0
        for at in range(len(text) - 1, 0, -1):
            if (first := ranks.get(text[:at])) is not None:
                if (second := ranks.get(text[at:])) is not None:
                    return [first, second]
                longest = longest or at
        rest = text[longest or 1 :]
        return [ranks.get(text[: longest or 1]), *([ranks[rest]] if rest in ranks else rest and self._split(rest))]

    def gains(self, counts: Integers, start: int) -> NDArray[np.float64]:
        """The tokens that each rank from `start` up saves, given the uses of each rank with all of them present."""
        uses, gains = [*counts.tolist(), 0], []
        for rank in reversed(range(start, len(counts))):
            count, parts = uses[rank], self.parts[rank]
            gains.append(count * (len(parts) - 1))
            for part in parts:
                uses[part] += count
        return np.array(gains[::-1], float)


def draw(
    measured: Sequence[tuple[Point, Integers]], splits: Splits, trained: Sequence[float], fewest: int | None
) -> list[Point]:
    """The whole curve, through the measured points. Each comes with the held-out uses of its tokens by rank.

    Going down from a measured size, each token in turn gives way to its parts. With `fewest` the curve goes on below
    the first size, down to that many tokens. Beyond the last size there are only `trained`, the uses in training.
    """
    points = [point for point, _ in measured]
    first, last = points[0], points[-1]
    tokens = np.full(max(min(len(trained), last.added * _REACH), last.added) + 1, float(last.tokens))
    for (low, _), (high, counts) in itertools.pairwise(measured):
        saved = np.cumsum(splits.gains(counts, low.added) + 1e-9)
        tokens[low.added] = low.tokens
        tokens[low.added + 1 : high.added + 1] = low.tokens - saved / saved[-1] * (low.tokens - high.tokens)
    start = first.added if fewest is None else min(fewest, first.added)
    tokens[start : first.added] = first.tokens + np.cumsum(splits.gains(measured[0][1], start)[::-1])[::-1]

    tail = max(start, last.added * 3 // 4)
    if spent := sum(trained[tail : last.added]):
        rate = max(tokens[tail] - last.tokens, 0) / spent
        tokens[last.added + 1 :] -= np.cumsum(trained[last.added : len(tokens) - 1]) * rate
    else:
        tokens = tokens[: last.added + 1]

    # The curve bends most at its start.
    places = start + np.linspace(0, 1, _POINTS) ** 2 * (len(tokens) - 1 - start)
    between = set(places.round().astype(int).tolist()) - {point.added for point in points}
    points += [Point(n, max(round(tokens[n]), 1), "forecast" if n > last.added else "estimated") for n in between]
    return sorted(points, key=lambda point: point.added)


def recommend(curve: Sequence[Point], offset: int = 0) -> Point:
    """The point from which more tokens are no longer worthwhile, or a measured one that is nearly as good.

    An estimate is rounded as a size, which is `offset` more than the tokens added.
    """
    best = min(curve, key=_cost)
    built = min((point for point in curve if point.kind == "measured"), key=_cost)
    if _cost(built) <= _cost(best) + _AS_GOOD:
        return built
    step = 10 ** max(len(str(best.added)) - 2, 0)
    rounded = range(curve[0].added + -(curve[0].added + offset) % step, curve[-1].added + 1, step)
    added = min(rounded, key=lambda each: abs(each - best.added), default=best.added)
    tokens = np.interp(added, [point.added for point in curve], [point.tokens for point in curve])
    return Point(added, round(tokens), best.kind)


def _cost(point: Point) -> float:
    return math.log(max(point.tokens, 1)) - math.log1p(-WORTHWHILE) * point.added / 1000

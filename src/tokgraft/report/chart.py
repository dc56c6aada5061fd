"""Where things go on the plot, in percent of its width and height, so that it fits any screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tokgraft.report.curve import Point


@dataclass(frozen=True)
class Chart:
    right: float
    top: float
    offset: int
    """The axis shows a point's `added` plus this, which makes a vocabulary's size from scratch and in a trim."""

    @classmethod
    def around(cls, points: Sequence[Point], offset: int) -> Chart:
        right = max(1, *(point.added + offset for point in points))
        return cls(right, max(1, *(point.tokens for point in points)) * 1.04, offset)

    def x(self, added: float) -> float:
        return round(100 * (added + self.offset) / self.right, 2)

    def y(self, tokens: float) -> float:
        return round(100 - 100 * tokens / self.top, 2)

    def line(self, points: Sequence[Point]) -> str:
        return " ".join(f"{self.x(point.added)},{self.y(point.tokens)}" for point in points)


def ticks(most: float) -> range:
    """At most six round numbers from 0 up to `most`."""
    unit = 10 ** max(math.floor(math.log10(most / 5)), 0)
    return range(0, int(most) + 1, next(unit * step for step in (1, 2, 5, 10) if unit * step * 6 > most))


def short(number: float) -> str:
    """12.3M for 12,345,678."""
    if number < 0:
        return "−" + short(-number)
    number = float(f"{number:.3g}")
    power, suffix = next(each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k"), (0, "")) if number >= each[0])
    return f"{number / (power or 1):g}{suffix}"

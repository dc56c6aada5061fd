"""What a size lost of the base's tokens, and for a trim the curve over all sizes and the size to recommend."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from tokgraft.families.probes import CODE, DIGITS, PROSE
from tokgraft.families.vocab import Vocab
from tokgraft.learn.ranking import Removal
from tokgraft.learn.removal import usual_shares
from tokgraft.report.curve import Point
from tokgraft.report.sweep import ALL, Measurement
from tokgraft.util.spelling import readable, script_of

TOLERATED = 0.01
"""The rule: trim for as long as the held-out text grows by at most this share."""
OTHER_TOKENS = 5000
"""So much text like the base's own counts with it, because a short text leaves most of any vocabulary unused."""
_NEARLY = 1.1
"""A built size is preferred to an estimate unless it is so many times as large."""
_STEEPEST = 1.25
"""Below the built sizes, the curve ends where the text has grown so many times."""
_POINTS = 200
_EXAMPLES = 6


class ScriptLoss(Struct, frozen=True):
    script: str
    removed: int
    of: int
    """The base's tokens in that script."""
    examples: list[str]
    """Evenly spread over the base's order, from the commonest on."""


class Loss(Struct, frozen=True):
    scripts: list[ScriptLoss]
    """Those that lost most come first."""
    probe_growth: float
    """By what share the built-in samples of prose, digits and code became longer."""


class Losses:
    def __init__(self, base: Measurement) -> None:
        self._base, self._texts = base.vocabulary.tokenizer, base.vocabulary.texts
        self._scripts: dict[str, list[int]] = defaultdict(list)
        for id, (token, text) in enumerate(zip(self._base.tokens, self._texts, strict=True)):
            spare = token in self._base.reserved or self._base.is_spare(token)
            self._scripts["Special and spare" if spare else script_of(text)].append(id)

    def of(self, result: Vocab) -> Loss:
        scripts = []
        for script, ids in self._scripts.items():
            if gone := [id for id in ids if self._base.tokens[id] not in result.ids]:
                examples = [readable(self._texts[id]) for id in gone[:: math.ceil(len(gone) / _EXAMPLES)]]
                scripts.append(ScriptLoss(script, len(gone), len(ids), examples))
        old, new = (sum(map(len, each.encode([*PROSE, *DIGITS, *CODE]))) for each in (self._base, result))
        return Loss(sorted(scripts, key=lambda each: (-each.removed, each.script)), round(new / old - 1, 6))


def trim_curve(base: Measurement, removals: Sequence[Removal], measured: Sequence[Point], new: int) -> list[Point]:
    """Held-out tokens at every size, through the measured ones. `new` tokens, special ones too, are in each size.

    A point's `added` is its size less the base's.
    """
    grown = [0.0]
    for more, loses_text in _costs(base, removals, base.usage[ALL].counts.tolist()):
        if loses_text:
            break  # From here on counts no longer compare.
        grown.append(grown[-1] + more)
    known = sorted((new - point.added, point.tokens) for point in measured if new - point.added < len(grown))
    if not known:
        return list(measured)
    errors = np.interp(range(len(grown)), [gone for gone, _ in known], [tokens - grown[gone] for gone, tokens in known])
    tokens = np.array(grown) + errors
    last = max(known[-1][0], int(np.count_nonzero(tokens <= _STEEPEST * tokens[0])) - 1)
    # The curve bends most at its small end.
    places = set((last - np.linspace(0, 1, _POINTS) ** 2 * max(last - new, 0)).round().astype(int).tolist())
    estimated = [Point(new - gone, round(tokens[gone]), "estimated") for gone in places - {gone for gone, _ in known}]
    return sorted([*measured, *estimated], key=lambda point: point.added)


def other_text(base: Measurement, removals: Sequence[Removal], new: int) -> Callable[[int], float]:
    """The length of `OTHER_TOKENS` of text like the base's own, by a point's `added`."""
    shares = usual_shares(base.vocabulary.tokenizer)
    uses = [OTHER_TOKENS * shares.get(token, 0) for token in base.vocabulary.tokenizer.tokens]
    lengths = np.cumsum([OTHER_TOKENS, *(more for more, _ in _costs(base, removals, uses))])
    return lambda added: float(lengths.take(new - added, mode="clip"))


def _costs(base: Measurement, removals: Sequence[Removal], uses: list[float]) -> Iterator[tuple[float, bool]]:
    """The tokens that each removal adds to a text, and whether it makes some of it unknown. Uses go to the parts."""
    texts, has_bytes = base.vocabulary.texts, bool(base.vocabulary.tokenizer.byte_tokens)
    for each in removals:
        count, is_character = uses[each.id], len(texts[each.id].decode(errors="replace").strip()) == 1
        length = len(each.parts) or (len(texts[each.id]) if is_character else 2)
        yield count * (length - 1), bool(count and is_character and not (each.parts or has_bytes))
        for part in each.parts:
            uses[part] += count


def recommend_trim(
    curve: Sequence[Point], built: Sequence[Point], base_size: int, other: Callable[[int], float]
) -> Point:
    """The smallest size that the rule allows, rounded up to two digits, or a built one that is nearly as small."""

    def length(point: Point) -> float:
        return point.tokens + other(point.added)

    limit = length(curve[-1]) * (1 + TOLERATED)
    smallest = base_size + next(point.added for point in curve if length(point) <= limit)
    for point in built:
        if length(point) <= limit and base_size + point.added <= _NEARLY * smallest:
            return point
    step = 10 ** max(len(str(smallest)) - 2, 0)
    added = min(math.ceil(smallest / step) * step - base_size, curve[-1].added)
    tokens = np.interp(added, [point.added for point in curve], [point.tokens for point in curve])
    return Point(added, round(tokens), "estimated")

"""The stretches of text that calibration reads. The same corpus always gives the same ones."""

import itertools
import random
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from tokgraft.families.vocab import Vocab
from tokgraft.model.calibration.learned import LearnedTokens

Batch = list[list[int]]

_WIDTH = 32
"""Tokens in a stretch. Short ones can be chosen for the tokens in them."""
_ROUND = 8
"""Batches. One of them is a single long stretch, and one holds the base's own writing."""
_CHOICES = 400
"""Each stretch is the best of so many."""
_PIECE = 4096
"""Characters."""


class Lessons:
    """Batches of `size` tokens, in which every learned token comes up, and a common one more often than a rare one."""

    def __init__(self, stream: Sequence[int], learned: LearnedTokens, ids: int, size: int, longest: int) -> None:
        """The teacher can read `longest` tokens at once, and the tokenizer has so many `ids`."""
        self.stream = np.array(stream, np.int64)
        self.counts = np.bincount(self.stream, minlength=ids)
        self._learned, self._size, self._longest = learned, size, longest

    def batches(self, replay: Sequence[list[int]] = ()) -> Iterator[Batch]:
        chance, stretches, own = random.Random(0), self._stretches(), itertools.cycle(replay)
        count = max(self._size // _WIDTH, 1)
        while True:
            # The teacher's batch is as wide as its longest text, so those of a kind go together.
            short = sorted(
                itertools.islice(stretches, count * (_ROUND - 2)), key=lambda ids: len(self._learned.expand(ids))
            )
            batches = [short[at : at + count] for at in range(0, len(short), count)]
            chance.shuffle(batches)
            start = chance.randrange(max(len(self.stream) - self._size, 1))
            batches.append([self.stream[start : start + self._size].tolist()])
            if replay:
                batches.insert(_ROUND // 2, [next(own) for _ in range(max(self._size // len(replay[0]), 1))])
            yield from ([self._fitted(ids) for ids in batch] for batch in batches)

    def text_per_batch(self) -> float:
        """In the base's tokens."""
        sample = itertools.islice(self.batches(), 3 * (_ROUND - 1))
        return fmean(sum(len(self._learned.expand(ids)) for ids in batch) for batch in sample)

    def _stretches(self) -> Iterator[list[int]]:
        chance, width = np.random.default_rng(0), min(_WIDTH, len(self.stream))
        worth, seen, read = np.zeros(len(self.counts)), np.zeros(len(self.counts)), np.ones(len(self.stream))
        worth[self._learned.ids] = np.sqrt(self.counts[self._learned.ids])
        while True:
            places = chance.integers(len(self.stream) - width + 1, size=(_CHOICES, 1)) + np.arange(width)
            ids = self.stream[places]
            gains = np.take_along_axis(worth[ids] / (seen[ids] + 2) / read[places] ** 2, ids.argsort(), 1)
            gains[:, 1:] *= np.diff(np.sort(ids)) != 0  # A token counts once, or tables and lists would win.
            best = gains.sum(1).argmax()
            seen[ids[best]] += 1
            read[places[best]] += 1
            yield ids[best].tolist()

    def _fitted(self, ids: list[int]) -> list[int]:
        lengths = np.cumsum([len(parts) for parts in self._learned.spell(ids)])
        return ids[: max(int((lengths <= self._longest).sum()), 1)]


def encoded(tokenizer: Vocab, texts: Sequence[str], limit: int) -> list[int]:
    """The ids of random pieces of the texts, about `limit` bytes in all."""
    pieces = [f"{text}\n"[at : at + _PIECE] for text in texts for at in range(0, len(text) + 1, _PIECE)]
    random.Random(0).shuffle(pieces)
    totals = itertools.accumulate((len(piece.encode()) for piece in pieces), initial=0)
    chosen = [piece for piece, _ in zip(pieces, itertools.takewhile(limit.__gt__, totals), strict=False)]
    return [id for ids in tokenizer.encode(chosen) for id in ids]

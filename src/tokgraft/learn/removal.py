"""Rank the base's tokens for removal, least useful first, so that any number of them can go from the front."""

import functools
import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokgraft.families.vocab import Vocab
from tokgraft.learn.ranking import Removal
from tokgraft.learn.splitters import Lattice
from tokgraft.util.spelling import script_of

_ELSEWHERE = 0.5
"""For each token of the corpus, so many are expected of text like the base's training text."""
_ALIKE = 0.07
"""And so many of other text in the corpus's scripts."""
_FLAT, _STEEP = 100, 1.25
"""Zipf's law, levelled off among the commonest tokens."""
_UNKNOWN = 50
"""What it costs, in tokens, that a character becomes unknown."""


def expected_uses(stock: Vocab, counts: NDArray[np.float64]) -> dict[str, float]:
    """The corpus's counts, plus what the base knows of other text.

    A corpus shows only some of a vocabulary. Of the rest, the base's order says which tokens are common, and they
    are likelier still if they are in a script that the corpus uses.
    """
    shares = usual_shares(stock)
    tokens = list(shares)
    seen = counts[[stock.ids[token] for token in tokens]]
    uses = seen + _ELSEWHERE * max(seen.sum(), 1) * np.array(list(shares.values()))
    _, scripts = np.unique([script_of(stock.spell(token)) for token in tokens], return_inverse=True)
    for script in range(scripts.max(initial=-1) + 1):
        own = np.flatnonzero(scripts == script)
        uses[own] += _ALIKE * seen[own].sum() * _zipf(len(own))
    return dict(zip(tokens, uses.tolist(), strict=True))


def usual_shares(stock: Vocab) -> dict[str, float]:
    """Each ordinary token's share of text like the base's training text, commonest first."""
    tokens = sorted(_ordinary(stock), key=stock.commonness().__getitem__)
    return dict(zip(tokens, _zipf(len(tokens)).tolist(), strict=True))


def _ordinary(stock: Vocab) -> list[str]:
    return [token for token in stock.tokens if token not in stock.reserved and not stock.is_dead(token)]


def _zipf(count: int) -> NDArray[np.float64]:
    shares: NDArray[np.float64] = np.power(np.arange(count, dtype=np.float64) + _FLAT, -_STEEP)
    return shares / float(shares.sum())


def rank_removals(stock: Vocab, counts: NDArray[np.float64], stay: set[str]) -> list[Removal]:
    """Again and again, take the token that costs least and that no other needs. Its uses pass to its parts."""
    uses = expected_uses(stock, counts)
    needs = {token: stock.needs(token) for token in stock.tokens if token not in stay}
    holders = Counter(part for parts in needs.values() for part in parts)
    speller = _Speller(stock, counts)

    def entry(token: str) -> tuple[float, int]:
        return uses.get(token, 0) * speller.cost(token, needs[token]), -stock.ids[token]

    queue = [entry(token) for token in needs if not holders[token]]
    heapq.heapify(queue)
    ranked = []
    while queue:
        estimate = heapq.heappop(queue)
        token = stock.tokens[-estimate[1]]
        if (current := entry(token)) > estimate:
            heapq.heappush(queue, current)
            continue
        parts = speller.remove(token, needs[token])
        ranked.append(Removal(token, stock.ids[token], [stock.ids[part] for part in parts]))
        for part in parts:
            uses[part] = uses.get(part, 0) + uses.get(token, 0)
        for part in needs[token]:
            holders[part] -= 1
            if not holders[part] and part in needs:
                heapq.heappush(queue, entry(part))
    return ranked


class _Speller:
    """What spells a token once it has gone."""

    def __init__(self, stock: Vocab, counts: NDArray[np.float64]) -> None:
        self._stock, self._counts = stock, counts

    @functools.cached_property
    def _tokens(self) -> dict[str, str]:
        return {self._stock.spell(token).decode(): token for token in _ordinary(self._stock)}

    @functools.cached_property
    def _lattice(self) -> Lattice:
        return Lattice({text: self._stock.scores.get(token, -1.0) for text, token in self._tokens.items()})

    def _parts(self, token: str, needs: Sequence[str]) -> list[str]:
        """Without merges that takes a search, which only a token that the corpus uses is worth."""
        if self._stock.merging or not needs:
            return list(needs)
        if not self._counts[self._stock.ids[token]]:
            return []
        return [
            self._tokens[text]
            for text in self._lattice.parts(self._stock.spell(token).decode())
            if text in self._tokens
        ]

    def cost(self, token: str, needs: Sequence[str]) -> float:
        """The tokens that one use adds."""
        if needs:
            return max(len(self._parts(token, needs)) - 1, 1)
        return max(len(self._stock.spell(token)) - 1, 1) if self._stock.byte_tokens else _UNKNOWN

    def remove(self, token: str, needs: Sequence[str]) -> list[str]:
        parts = self._parts(token, needs)
        if not self._stock.merging and self._tokens.get(text := self._stock.spell(token).decode()) == token:
            self._lattice.remove(text)
        return parts

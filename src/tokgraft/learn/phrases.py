"""BPE that respects words. Each round makes at once all merges that are at least half as frequent as the best.

A pair counts only where it lies inside a word or spans whole words, yet it merges wherever it occurs, as at run
time. SentencePiece's trainer has no such rule.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tokgraft.corpus.words import Mask
from tokgraft.learn.limits import Limits, Spell
from tokgraft.learn.symbols import MIX, Documents, SymbolRun, SymbolText, distinct

Places = NDArray[np.intp]

_LONGEST = 16
"""Tokens of the corpus in one candidate."""
_CHUNK = 1 << 16
"""Places that are worked on at a time, so that the temporary arrays stay in the cache."""


def with_phrases(corpus: SymbolText, size: int, limits: Limits, spell: Spell, across: bool = True) -> SymbolText:
    """Encode the corpus with up to `size` more merges. A token that straddles a word boundary becomes a cut.

    Without `across`, so does one of several words.
    """
    text, end = _Text(corpus, limits, spell, across), len(corpus.names) + size
    # A pair that is rarer than this is in too few documents, though inside a word it may be part of a character.
    lowest = limits.documents if across else 1
    while len(text.names) < end:
        bar = max(float(text.bounds.max()) / 2, lowest)
        if not text.merge(bar, end - len(text.names)) and bar == lowest:
            break
    return replace(corpus, names=text.names, passages=text.passages())


class _Text:
    """A linked list of tokens. A token, and the pair that it begins, keep the place of their first part."""

    def __init__(self, corpus: SymbolText, limits: Limits, spell: Spell, across: bool) -> None:
        self._limits, self._spell, self._across, self._threads = limits, spell, across, corpus.threads
        self.names, self._passages = list(corpus.names), corpus.passages
        sizes = [len(passage.symbols) for passage in corpus.passages]
        self._edges = np.cumsum([0, *sizes])
        self._documents = Documents(
            np.concatenate([[0], *(p.documents.edges + e for p, e in zip(corpus.passages, self._edges, strict=False))]),
            np.concatenate([np.zeros(1, np.uint32), *(passage.documents.numbers for passage in corpus.passages)]),
        )
        self._tokens = np.concatenate([*(passage.symbols for passage in corpus.passages), np.zeros(2, np.uint32)])
        self._starts = np.concatenate([*(passage.starts for passage in corpus.passages), [True, True]])
        self._words = np.cumsum(self._starts, dtype=np.int32)
        weights = np.array([passage.weight for passage in corpus.passages], np.float32)
        alike = len(set(weights)) == 1  # Then they take no memory.
        self._weights = np.broadcast_to(weights[0], sum(sizes)) if alike else np.repeat(weights, sizes)
        self._next = np.arange(1, len(self._tokens) + 1, dtype=np.int32)
        self._previous = self._next - 2
        self._worth = np.zeros(len(self._tokens), np.float32)
        """What the pair at each place adds to its count."""
        self.bounds = np.zeros(len(self._tokens), np.float32)
        """What that count is at most. It is the same at all places of a pair."""
        self._enter(np.flatnonzero((self._tokens[:-1] > 0) & (self._tokens[1:] > 0)))

    def merge(self, bar: float, most: int) -> int:
        """Make up to `most` merges that each count at least `bar` times, and return how many."""
        places = np.flatnonzero(self.bounds >= bar)
        keys, pairs = np.unique(self._keys(places), return_inverse=True)
        counts = np.bincount(pairs, self._worth[places])
        counts[self._barred(places, keys, pairs, counts >= bar)] = 0
        self.bounds[places] = counts[pairs]

        best = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts >= bar))]
        ranks = np.full(len(keys), -1)
        ranks[best] = np.arange(len(best))
        ranks = ranks[pairs]
        places, ranks = places[ranks >= 0], ranks[ranks >= 0]

        # A pair that loses too many places to earlier ones must wait.
        won = self._winners(places, ranks)
        made = np.bincount(ranks[won], self._worth[places[won]], len(best)) >= bar
        made[:1] = True
        places, ranks = places[made[ranks]], ranks[made[ranks]]
        won = self._winners(places, ranks)
        self._join(places[won], (len(self.names) - 1 + np.cumsum(made))[ranks[won]])
        self.names += self._codes(keys[best[made]])
        return int(made.sum())

    def passages(self) -> list[SymbolRun]:
        passages = []
        for passage, start, end in zip(self._passages, self._edges, self._edges[1:], strict=False):
            places = start + np.flatnonzero(self._next[start:end] > 0)
            tokens = self._tokens[places] * self._fits(places, self._next[places])
            passages.append(passage.only(places - start, tokens))
        return passages

    def _barred(self, places: Places, keys: NDArray[np.int64], pairs: Places, asked: Mask) -> Places:
        """Those of the asked pairs that the limits forbid. A pair gains no places, so that is for good."""
        among = np.flatnonzero(asked[pairs])
        finds = distinct(pairs[among] << 32 | self._documents.at(places[among]))
        spread = np.bincount(finds >> 32, minlength=len(keys)) >= self._limits.documents
        numbers = np.flatnonzero(asked)
        return numbers[~self._limits.allow(list(map(self._spell, self._codes(keys[numbers]))), spread[numbers])]

    def _codes(self, keys: NDArray[np.int64]) -> list[str]:
        return [self.names[key >> 32] + self.names[key & 0xFFFFFFFF] for key in keys.tolist()]

    def _winners(self, places: Places, ranks: Places) -> Mask:
        """Which of these pairs merge. Of two that overlap the earlier does, and of equal ones the left."""
        clashing = self._next[places[:-1]] == places[1:]
        won: Mask = ~(np.append(False, clashing) | np.append(clashing, False))[: len(places)]
        left = np.flatnonzero(~won)
        while len(left):
            touching, step = self._next[places[left[:-1]]] == places[left[1:]], np.diff(ranks[left])
            order = np.arange(len(left))
            odd = (order - np.maximum.accumulate(order * ~np.append(False, touching & (step == 0)))) & 1
            step = 2 * step + np.diff(odd)
            first = ~(np.append(False, touching & (step > 0)) | np.append(touching & (step < 0), False))
            won[left[first]] = True
            left = left[~(first | np.append(False, touching & first[:-1]) | np.append(touching & first[1:], False))]
        return won

    def _join(self, places: Places, tokens: Places) -> None:
        seconds = self._next[places].astype(np.intp)
        after = self._next[seconds]
        self._tokens[places], self._next[places], self._previous[after] = tokens, after, places
        self._next[seconds] = self.bounds[seconds] = 0
        before = self._previous[places]
        self._enter(np.append(places, before[before != np.append(-1, places[:-1])]))

    def _enter(self, places: Places) -> None:
        """Count these new pairs by their hashes, which needs no sorting and can only count too many."""
        bits = min(len(places).bit_length() + 2, 22)
        counts, chunks = np.zeros(1 << bits, np.float32), np.array_split(places, len(places) // _CHUNK + 1)

        def weigh(chunk: Places) -> tuple[Places, NDArray[np.int32], Mask]:
            keys, ends = self._keys(chunk), self._next.take(self._next[chunk])
            allowed = (keys >> 32 > 0) & (keys & 0xFFFFFFFF > 0) & (ends - chunk <= _LONGEST)
            self._worth[chunk] = self._weights[chunk] * (allowed & self._fits(chunk, ends))
            return chunk, (keys.view(np.uint64) * MIX >> np.uint64(64 - bits)).astype(np.int32), allowed

        entered = []
        with ThreadPoolExecutor(self._threads) as pool:
            for chunk, slots, allowed in pool.map(weigh, chunks):
                np.add.at(counts, slots, self._worth[chunk])
                entered.append((chunk, slots, allowed))
        for chunk, slots, allowed in entered:
            self.bounds[chunk] = counts.take(slots) * allowed

    def _keys(self, places: Places) -> NDArray[np.int64]:
        keys = self._tokens[places].astype(np.int64) << 32
        keys |= self._tokens.take(self._next[places])
        return keys

    def _fits(self, starts: Places, ends: NDArray[np.int32]) -> Mask:
        """Whether each span is made of whole words, or lies inside one."""
        whole = self._starts[starts] & self._starts.take(ends) & self._across
        fits: Mask = whole | (self._words[starts] == self._words.take(ends - 1))
        return fits

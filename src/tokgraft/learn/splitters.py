"""What becomes of a candidate's text once the candidate is gone, for each kind of encoder."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Protocol

_UNMERGED = 1 << 60


class Splitter(Protocol):
    def parts(self, code: str) -> list[str]:
        """The tokens that encode a candidate's text without it."""

    def remove(self, code: str) -> str | None:
        """Remove a candidate or, if another can't do without it, return that one."""


class Merges:
    """BPE as SentencePiece runs it: any neighbours merge if they spell a token, the earliest token first.

    A token is formed in the same way wherever it occurs, so its own text shows whether it can be reached.
    """

    def __init__(self, codes: Iterable[str]) -> None:
        self.order = {code: place for place, code in enumerate(code for code in codes if len(code) > 1)}
        self._next = len(self.order)
        self._ways: dict[str, tuple[list[str], list[str]]] = {}
        self._users: dict[str, dict[str, None]] = defaultdict(dict)
        for code in list(self.order):
            way = self._merge(code)
            if len(way[0]) == 2:
                self._record(code, way)
            else:
                del self.order[code]

    def parts(self, code: str) -> list[str]:
        return self._ways[code][0] if code in self._ways else self.encode(code)

    def encode(self, code: str) -> list[str]:
        return [code] if code in self.order else self._merge(code)[0]

    def admit(self, code: str, barred: Callable[[str], bool]) -> bool:
        """Append the merges that make `code` one token, if that can be done without a barred one."""
        while len(parts := self.encode(code)) > 1:
            new = min((a + b for a, b in pairwise(parts) if not barred(a + b)), key=len, default=None)
            if new is None:
                return False
            self._record(new, self._merge(new))
            self.order[new] = self._next
            self._next += 1
        return True

    def remove(self, code: str) -> str | None:
        place = self.order.pop(code)
        ways = {}
        for user in self._users.get(code, ()):
            ways[user] = self._merge(user)
            if len(ways[user][0]) > 2:
                self.order[code] = place
                return user
        for user, way in ways.items():
            self._forget(user)
            self._record(user, way)
        self._forget(code)
        return None

    def _merge(self, code: str) -> tuple[list[str], list[str]]:
        """Merge until two parts are left or nothing merges. Return them and the tokens formed on the way."""
        parts: list[str] = list(code)
        formed: list[str] = []
        place = self.order.get
        while len(parts) > 2:
            places = [place(a + b, _UNMERGED) for a, b in pairwise(parts)]
            if (first := min(places)) == _UNMERGED:
                break
            at = places.index(first)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
            formed.append(parts[at])
        return parts, formed

    def _record(self, code: str, way: tuple[list[str], list[str]]) -> None:
        self._ways[code] = way
        for formed in way[1]:
            self._users[formed][code] = None

    def _forget(self, code: str) -> None:
        for formed in self._ways.pop(code)[1]:
            self._users[formed].pop(code, None)


class Lattice:
    """The best-scoring path, as a unigram model finds it. With equal scores, that is the fewest tokens."""

    def __init__(self, scores: dict[str, float]) -> None:
        self._scores = dict(scores)
        self._single = min(scores.values(), default=-1.0)

    def parts(self, code: str) -> list[str]:
        size, score_of = len(code), self._scores.get
        best = [(0.0, 0)] + [(-math.inf, 0)] * size
        for end in range(1, size + 1):
            for start in range(end == size, end):
                score = score_of(code[start:end], self._single if end - start == 1 else None)
                if score is not None and best[start][0] + score > best[end][0]:
                    best[end] = (best[start][0] + score, start)
        parts = []
        while size:
            parts.append(code[best[size][1] : size])
            size = best[size][1]
        return parts[::-1]

    def add(self, code: str, score: float) -> None:
        self._scores[code] = score

    def remove(self, code: str) -> str | None:
        del self._scores[code]
        return None

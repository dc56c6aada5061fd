"""How BPE forms each token. It does so in the same way wherever the token occurs, so the token's own text shows it."""

import math
from collections.abc import Sequence
from itertools import pairwise


class MergePaths:
    def __init__(self, merges: Sequence[Sequence[str]]) -> None:
        self._ranks = {(left, right): rank for rank, (left, right) in enumerate(merges)}
        self._only: dict[str, tuple[str, str] | None] = {}
        for pair in self._ranks:
            token = pair[0] + pair[1]
            self._only[token] = None if token in self._only else pair

    def last_step(self, token: str) -> list[str]:
        """The two parts that merge into `token` or, if merging never gets there, the parts that it ends with."""
        if only := self._only.get(token):
            return list(only)
        parts, rank = list(token), self._ranks.get
        while len(parts) > 2:
            ranks = [rank(pair, math.inf) for pair in pairwise(parts)]
            if (first := min(ranks)) == math.inf:
                break
            at = ranks.index(first)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return parts

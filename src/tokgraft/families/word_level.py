"""SentencePiece's `word` type, which exists only from scratch."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Self

from tokgraft.families import spm
from tokgraft.families.learned import Learned
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.spm import SPACE


class WordLevel(SpaceMarked):
    whole_words = True

    def graft(self, learned: Sequence[Learned]) -> Self:
        return self.extended([(token.piece, token.score or 0.0, spm.NORMAL) for token in learned])

    def opened(self) -> Self:
        return self

    def missing(self, characters: Iterable[str]) -> list[str]:
        return super().missing({*characters, SPACE})

    def fused(self, ids: list[int]) -> list[int]:
        unknown = self.ids[self.unknown or ""]
        return [id for id, run in groupby(ids) for _ in ([id] if id == unknown else run)]

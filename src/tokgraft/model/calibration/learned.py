"""The tokens that calibration trains, and how the teacher spells them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from tokgraft.artifact.idmap import IdMap, Row


@dataclass(frozen=True)
class LearnedTokens:
    parts: dict[int, list[int]]
    """By id, the tokens that spell each. They are ids of the result too."""

    @classmethod
    def of(cls, idmap: IdMap) -> LearnedTokens:
        """A token that the base can't spell has no teacher, and a copy is right as it is."""
        spelled = {row.id: _kept_parts(row, idmap) for row in idmap.rows if row.copy_of is None}
        return cls({id: parts for id, parts in spelled.items() if parts})

    @cached_property
    def ids(self) -> list[int]:
        return list(self.parts)

    def spell(self, ids: Iterable[int]) -> list[Sequence[int]]:
        return [self.parts.get(id) or (id,) for id in ids]

    def expand(self, ids: Iterable[int]) -> list[int]:
        return [part for parts in self.spell(ids) for part in parts]


def _kept_parts(row: Row, idmap: IdMap) -> list[int]:
    parts = idmap.respell(row.base_ids)
    return [] if any(map(idmap.is_new, parts)) else parts

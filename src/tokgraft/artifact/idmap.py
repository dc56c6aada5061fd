"""Where each id of a built tokenizer came from. Nothing else works out which ids are new."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
from msgspec import Struct

from tokgraft.errors import TokgraftError
from tokgraft.util.files import to_json

NEW = -1


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    """A new token. `base_ids` are the base's ids that spell it."""

    id: int
    token: str
    base_ids: list[int]
    copy_of: int | None = None
    """The base id that a special token was declared a copy of."""


class MappingFile(Struct, frozen=True, omit_defaults=True):
    format: int
    rows: list[Row]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            return msgspec.json.decode(data, type=cls)
        except msgspec.DecodeError as error:
            raise TokgraftError(f"mapping.json is damaged ({error}). Restore it or build it again.") from None


@dataclass(frozen=True)
class IdMap:
    base_size: int
    kept: Sequence[int]
    """For each id of the result, its id in the base, or `NEW`."""
    rows: Sequence[Row] = ()
    """The new ids, in order."""

    @classmethod
    def appending(cls, base_size: int, size: int, rows: Sequence[Row] = ()) -> Self:
        """The map of a tokenizer of `size` ids that starts with all of the base's."""
        return cls(base_size, [*range(min(base_size, size)), *[NEW] * (size - base_size)], rows)

    @classmethod
    def parse(cls, data: bytes, size: int) -> Self:
        rows = MappingFile.parse(data).rows
        return cls.appending(size - len(rows), size, rows)

    def to_json(self) -> bytes:
        return to_json(MappingFile(1, list(self.rows)), indent=0)

    def with_rows(self, rows: Sequence[Row]) -> Self:
        """Append more new tokens."""
        return type(self)(self.base_size, [*self.kept, *[NEW] * len(rows)], [*self.rows, *rows])

    @cached_property
    def new_ids(self) -> list[int]:
        return [id for id, old in enumerate(self.kept) if old == NEW]

    def is_new(self, id: int) -> bool:
        return 0 <= id < len(self.kept) and self.kept[id] == NEW

    def to_base(self, ids: Iterable[int]) -> list[int]:
        """With `NEW` for each new id."""
        return list(map(self.kept.__getitem__, ids))

    def to_result(self, base_id: int) -> int | None:
        return self._places.get(base_id)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {old: id for id, old in enumerate(self.kept) if old != NEW}

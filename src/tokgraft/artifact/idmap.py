"""`mapping.json`: which base ids each new id stands for."""

from msgspec import Struct

FORMAT = 1


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    id: int
    token: str
    base_ids: list[int]
    copy_of: int | None = None
    """The base id that a special token was declared a copy of."""


class Mapping(Struct, frozen=True):
    format: int
    rows: list[Row]

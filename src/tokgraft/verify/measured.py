"""The held-out text as verify encoded it, so that the report needs to encode nothing."""

from array import array
from itertools import chain
from typing import Self

from msgspec import Struct


class HeldoutIds(Struct, frozen=True):
    """The held-out documents as one tokenizer encodes them: uint32 ids end to end, and uint32 counts of them."""

    ids: bytes
    lengths: bytes

    @classmethod
    def of(cls, ids: list[list[int]]) -> Self:
        return cls(array("I", chain.from_iterable(ids)).tobytes(), array("I", map(len, ids)).tobytes())


class Measured(Struct, frozen=True):
    base: HeldoutIds | None
    sizes: dict[int, HeldoutIds]

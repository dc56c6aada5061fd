"""Where each id of a built tokenizer came from. Nothing else works out which ids are new."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
from msgspec import Struct

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.util.files import to_json

NEW = -1


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    """A new token. `base_ids` are the base's ids that spell it."""

    id: int
    token: str
    base_ids: list[int]
    copy_of: int | None = None
    """The base id that a special token was declared a copy of."""


class Removed(Struct, frozen=True, array_like=True, gc=False):
    """A token that is gone. `id` was its id in the base, and `ids` are the result's that now spell it."""

    id: int
    token: str
    ids: list[int]


class MappingFile(Struct, frozen=True, omit_defaults=True):
    format: int
    rows: list[Row]
    kept: list[int] | None = None
    """Only in format 2, so that no reader of format 1 takes its ids for the base's."""
    removed: list[list[int | str]] | None = None
    """Each row is `[id, token, *ids]`, since a trim can have 200,000 of them."""


@dataclass(frozen=True)
class IdMap:
    base_size: int
    kept: Sequence[int]
    """For each id of the result, its id in the base, or `NEW`."""
    rows: Sequence[Row] = ()
    """The new ids, in order."""
    removed: Sequence[Removed] = ()

    @classmethod
    def appending(cls, base_size: int, size: int, rows: Sequence[Row] = ()) -> Self:
        """The map of a tokenizer of `size` ids that starts with all of the base's."""
        return cls(base_size, [*range(min(base_size, size)), *[NEW] * (size - base_size)], rows)

    @classmethod
    def between(cls, result: Vocab, base: Vocab) -> Self:
        """By the tokens' names, without rows."""
        return cls(len(base.tokens), [base.ids.get(token, NEW) for token in result.tokens])

    @classmethod
    def found(cls, result: Vocab, base: Vocab) -> Self | None:
        """The map of a tokenizer that was made from this base, whose tokens it then has in the base's order."""
        idmap = cls.between(result, base)
        kept = [old for old in idmap.kept if old != NEW]
        return idmap if kept and kept == sorted(kept) and type(result) is type(base) else None

    @classmethod
    def parse(cls, data: bytes, size: int) -> Self:
        try:
            file = msgspec.json.decode(data, type=MappingFile)
            removed = msgspec.convert([(*row[:2], row[2:]) for row in file.removed or ()], list[Removed])
        except msgspec.DecodeError as error:
            raise TokgraftError(f"mapping.json is damaged ({error}). Restore it or build it again.") from None
        if file.format != (1 if file.kept is None else 2):
            raise TokgraftError(f"mapping.json has format {file.format}, which this release can't read. Upgrade it.")
        if file.kept is None:
            return cls.appending(size - len(file.rows), size, file.rows)
        return cls(sum(old != NEW for old in file.kept) + len(removed), file.kept, file.rows, removed)

    @property
    def appends_only(self) -> bool:
        return list(self.kept[: self.base_size]) == list(range(self.base_size))

    @property
    def trims(self) -> bool:
        """Whether the vocabulary shrinks or closes up."""
        return len(self.kept) < self.base_size or any(old not in (id, NEW) for id, old in enumerate(self.kept))

    def to_json(self) -> bytes:
        if self.appends_only:
            return to_json(MappingFile(1, list(self.rows)), indent=0)
        removed: list[list[int | str]] = [[each.id, each.token, *each.ids] for each in self.removed]
        return to_json(MappingFile(2, list(self.rows), list(self.kept), removed), indent=-1)

    def with_rows(self, rows: Sequence[Row]) -> Self:
        """Append more new tokens."""
        return type(self)(self.base_size, [*self.kept, *[NEW] * len(rows)], [*self.rows, *rows], self.removed)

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

    def respell(self, base_ids: Iterable[int]) -> list[int]:
        """The result's ids for the same text."""
        return [id for old in base_ids for id in self._spellings.get(old) or [self._places.get(old, NEW)] if id != NEW]

    def base_tokens(self, tokens: Sequence[str]) -> list[str]:
        """The base's vocabulary, from the result's."""
        gone = {each.id: each.token for each in self.removed}
        return [gone[old] if old in gone else tokens[self._places[old]] for old in range(self.base_size)]

    def faults(self, tokens: Sequence[str]) -> Iterator[str]:
        """Where a map that was read contradicts itself, or the tokens of its result."""
        if len(self.kept) != len(tokens):
            yield f"it has {len(self.kept):,} ids, and the tokenizer {len(tokens):,}"
        elif [(row.id, row.token) for row in self.rows] != [(id, tokens[id]) for id in self.new_ids]:
            yield "`rows` are not the tokenizer's new tokens"
        listed = [old for old in self.kept if old != NEW] + [each.id for each in self.removed]
        if sorted(listed) != list(range(self.base_size)):
            yield "`kept` and `removed` don't hold each id of the base once"
        for row in self.rows:
            if not all(0 <= id < self.base_size for id in (*row.base_ids, row.copy_of) if id is not None):
                yield f"the row of {row.token!r} names an id that the base lacks"
        for each in self.removed:
            if not all(0 <= id < len(tokens) for id in each.ids):
                yield f"the removed {each.token!r} names an id that the tokenizer lacks"

    @cached_property
    def _spellings(self) -> dict[int, list[int]]:
        return {each.id: each.ids for each in self.removed}

    @cached_property
    def _places(self) -> dict[int, int]:
        return {old: id for id, old in enumerate(self.kept) if old != NEW}

"""What a tokenizer puts around one text or two, applied to a whole batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tokenizers import Encoding

Rows = list[list[int]]


@dataclass(frozen=True)
class Frame:
    slots: list[tuple[int | None, int, int]]
    """Each is a text's place in the pair or None for a special token, then that token's id, then the type id."""

    @classmethod
    def of(cls, encoding: Encoding, first: int) -> Self:
        """Read it off an encoding in which the ids from `first` up stand for the texts."""
        slots = zip(encoding.ids, encoding.type_ids, strict=True)
        return cls([(id - first if id >= first else None, id, type_id) for id, type_id in slots])

    @property
    def added(self) -> int:
        return sum(text is None for text, _, _ in self.slots)

    def ids(self, texts: Sequence[Rows]) -> Rows:
        return _joined([[[id]] * len(texts[0]) if text is None else texts[text] for text, id, _ in self.slots])

    def type_ids(self, texts: Sequence[Rows]) -> Rows:
        return self._filled(texts, [type_id for _, _, type_id in self.slots])

    def special_mask(self, texts: Sequence[Rows]) -> Rows:
        return self._filled(texts, [int(text is None) for text, _, _ in self.slots])

    def _filled(self, texts: Sequence[Rows], values: list[int]) -> Rows:
        return _joined(
            [
                [[value]] * len(texts[0]) if text is None else [[value] * len(row) for row in texts[text]]
                for (text, _, _), value in zip(self.slots, values, strict=True)
            ]
        )


def _joined(columns: list[Rows]) -> Rows:
    rows = columns[0]
    for column in columns[1:]:
        rows = list(map(list.__add__, rows, column, strict=True))
    return rows

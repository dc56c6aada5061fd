"""What training hands to the stages after it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from tokgraft.errors import TokgraftError
from tokgraft.families.learned import Learned
from tokgraft.families.vocab import Vocab
from tokgraft.util.files import read_json


class Ranking(Struct, frozen=True):
    """New tokens, best first. Every prefix of at least `required` tokens is a working vocabulary."""

    tokens: list[Learned]
    required: int
    rescored: dict[str, float]
    """Trained scores for pieces that the base already has."""
    missing: dict[str, int]
    """How often each character that the base lacks occurs in the training text."""
    limits: str = ""
    """Why there are no more, if `min_documents` or `max_words` barred some: the end of a sentence."""


class Removal(Struct, frozen=True, array_like=True, gc=False):
    """A token of the base. In a list of these, the least useful comes first."""

    token: str
    id: int
    """In the base."""
    parts: list[int]
    """The base ids that spell it once it has gone. Empty where that was not worked out, or if it becomes unknown."""


def least_useful(removals: Sequence[Path], tokenizer: Vocab, count: int) -> list[str]:
    """The next `count` tokens to go, of those that the tokenizer still has."""
    ranked = (each.token for path in removals for each in read_json(path, list[Removal]))
    left = [token for token in ranked if token in tokenizer.ids]
    if count > len(left):
        raise TokgraftError(
            f"{count:,} more of the base's tokens would have to go, and only {len(left):,} can: the others are "
            "special, protected, or parts of tokens that stay. Raise `vocab_size` or lower `new_tokens`."
        )
    return left[: max(count, 0)]

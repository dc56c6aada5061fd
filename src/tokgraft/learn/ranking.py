"""What training hands to the stages after it."""

from msgspec import Struct

from tokgraft.families.learned import Learned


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

"""A token that is to be added."""

from msgspec import Struct


class Learned(Struct, frozen=True, array_like=True, gc=False):
    """A new token, in the spelling of the vocabulary that it joins."""

    piece: str
    uses: float = 0
    order: int = 0
    """Where its merge stands among the new merges."""
    score: float | None = None
    """Its log probability, if a unigram model was trained."""

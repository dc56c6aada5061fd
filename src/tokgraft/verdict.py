"""What the verify stage found, for the stages that publish and report it."""

from msgspec import Struct


class Finding(Struct, frozen=True):
    promise: int
    claim: str
    checked_on: str
    failures: int
    examples: list[str]
    waived: bool = False
    """The method gives this promise up, so `failures` is a measurement."""

    @property
    def broken(self) -> bool:
        return self.failures > 0 and not self.waived


class Verdict(Struct, frozen=True):
    """One size's folder."""

    vocab_size: int
    first_new_id: int
    asked: int
    obtained: int
    """Learned tokens."""
    special_tokens: dict[str, int]
    findings: list[Finding]
    notes: list[str]


class Stream(Struct, frozen=True):
    """The held-out documents as one tokenizer encodes them: uint32 ids end to end, and uint32 counts of them."""

    ids: bytes
    lengths: bytes


class Measured(Struct, frozen=True):
    base: Stream | None
    sizes: dict[int, Stream]

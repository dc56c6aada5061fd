"""What is recorded of a built folder: its sizes, and what the checks found."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct


class Finding(Struct, frozen=True):
    check: str
    """A name that stays the same when the claim is reworded."""
    promise: int
    claim: str
    applies: bool
    """False if there was nothing to check. `checked_on` then says why."""
    checked_on: str
    failures: int
    examples: list[str]
    waived: bool = False
    """The method gives this promise up, so `failures` is a measurement."""

    @property
    def broken(self) -> bool:
        return self.failures > 0 and not self.waived


class Check(Struct, frozen=True):
    name: str
    promise: int
    claim: str

    def found(self, count: int, what: str, failures: Iterable[str], waived: bool = False) -> Finding:
        """The result on `count` of `what`, such as 25 texts."""
        failed = sorted(failures, key=len)
        examples = [example[:300] for example in failed[:5]]
        checked_on = f"{count:,} {what}"
        return Finding(
            self.name, self.promise, self.claim, bool(count or failed), checked_on, len(failed), examples, waived
        )

    def skipped(self, reason: str) -> Finding:
        return Finding(self.name, self.promise, self.claim, False, f"nothing: {reason}", 0, [])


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
    removed: int
    """Tokens of the base."""


class Manifest(Verdict, frozen=True):
    """The part of a recipe that the report shows."""

    size: int
    version: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    tokgraft: str
    libraries: dict[str, str]
    corpus: dict[str, Any]

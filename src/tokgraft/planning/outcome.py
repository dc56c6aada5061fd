"""How a run ended, for the console and for `tokgraft.build`."""

import os
import sys
from pathlib import Path

import msgspec

OUTCOME = "TOKGRAFT_OUTCOME"
"""`tokgraft.build` sets this variable to a file, for the run to leave its outcome in."""


class Outcome(msgspec.Struct, frozen=True):
    lines: list[str] = []
    notes: list[str] = []
    whole: bool = False
    """Every size and the report are up to date."""
    error: str | None = None
    """The cause of a failure, and its remedy."""

    @classmethod
    def parse(cls, content: bytes) -> "Outcome":
        return msgspec.json.decode(content, type=cls)

    def tell(self) -> None:
        """A caller raises the error itself, so it is not printed too."""
        lines = [*self.lines, *(f"Note: {note}" for note in self.notes)]
        if record := os.environ.get(OUTCOME):
            Path(record).write_bytes(msgspec.json.encode(self))
        elif self.error:
            lines.append(f"tokgraft: {self.error}")
        if lines:
            print("\n".join(lines), file=sys.stderr, flush=True)

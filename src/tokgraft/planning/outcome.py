"""How a run ended, for the console and for `tokgraft.build`."""

import os
import re
import sys
from collections import Counter
from pathlib import Path

import msgspec

from tokgraft.util.files import write

OUTCOME = "TOKGRAFT_OUTCOME"
"""`tokgraft.build` sets this variable to a file, for the run to leave its outcome in."""
MOST_NOTES = 12
"""With the progress and a summary of three sizes, that makes at most 30 lines."""


class Outcome(msgspec.Struct, frozen=True):
    lines: list[str] = []
    notes: list[str] = []
    whole: bool = False
    """Every size and the report are up to date."""
    error: str | None = None
    """The cause of a failure, and its remedy."""
    notes_file: str | None = None
    """Where all notes go if they are too many to show."""

    @classmethod
    def parse(cls, content: bytes) -> Outcome:
        return msgspec.json.decode(content, type=cls)

    def tell(self) -> None:
        """A caller raises the error itself, so it is not printed too."""
        lines = [*self.lines, *(f"Note: {note}" for note in self._shown_notes())]
        if record := os.environ.get(OUTCOME):
            Path(record).write_bytes(msgspec.json.encode(self))
        elif self.error:
            lines.append(f"tokgraft: {self.error}")
        if lines:
            print("\n".join(lines), file=sys.stderr, flush=True)

    def _shown_notes(self) -> list[str]:
        """The first of each kind comes before the second of any, so that none is crowded out."""
        if len(self.notes) <= MOST_NOTES or not self.notes_file:
            return self.notes
        seen, turns = Counter[str](), {}
        for note in self.notes:
            kind = " ".join(re.findall(r"(?<!\S)[A-Za-z]+(?!\S)", note)[:4])  # Without names and numbers.
            seen[kind] += 1
            turns[note] = seen[kind]
        first = sorted(self.notes, key=turns.__getitem__)[: MOST_NOTES - 1]
        write(Path(self.notes_file), "".join(f"{note}\n" for note in self.notes).encode())
        rest = f"{len(self.notes) - len(first):,} more notes are in {self.notes_file}."
        return [*(note for note in self.notes if note in first), rest]

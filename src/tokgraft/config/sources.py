"""An entry of the config that names some of the user's text."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

Format = Literal["text", "jsonl", "csv", "tsv", "parquet"]


@dataclass(frozen=True)
class Source:
    """A file, folder or glob of documents, and how to read it."""

    path: str
    weight: float = 1.0
    column: str = "text"
    format: Format | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quoted: bool | None = None
    """Without it, quotes enclose fields unless that would join lines that look like rows."""

    @property
    def given(self) -> set[str]:
        """The keys that ask for something else than the default."""
        changed = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        return changed - {"path", "quoted"} | ({"quoted"} if self.quoted is False else set())


@dataclass(frozen=True)
class InputFile:
    """One file of a source. The digest makes a stage rerun when the content changes."""

    path: Path
    digest: str
    source: Source

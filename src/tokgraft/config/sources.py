"""An entry of the config that names some of the user's text."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

import webencodings

Format = Literal["text", "jsonl", "csv", "tsv", "parquet"]

_READING = {"format", "column", "encoding", "delimiter", "quoted"}
FILE_KEYS = {"heldout": _READING, "protect": _READING, "required_terms": _READING, "dictionary": {"encoding"}}
"""The keys that an entry takes beside `path`. One of `corpus` takes all."""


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


def spelled_out(entry: object) -> object:
    """A bare path stands for an entry with the default keys."""
    return {"path": entry} if isinstance(entry, str) else entry


def checked(source: Source) -> Source:
    if not source.path:
        raise ValueError("the path is empty")
    if not 0.001 <= source.weight <= 1000:
        raise ValueError("`weight` must be between 0.001 and 1000")
    if not webencodings.lookup(source.encoding):
        raise ValueError(f"{source.encoding!r} is no known encoding; try gb18030 or big5")
    if source.delimiter is not None and len(source.delimiter) != 1:
        raise ValueError("`delimiter` must be one character")
    return source

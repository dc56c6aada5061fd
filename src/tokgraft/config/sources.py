"""An entry of the config that names some of the user's text."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import webencodings

Format = Literal["text", "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "arrow"]
Column = str | tuple[str, ...]

TEXT = "text"
"""The default column."""
_READING = {"format", "column", "encoding", "delimiter", "quoted"}
FILE_KEYS = {"heldout": _READING, "protect": _READING, "required_terms": _READING, "dictionary": {"encoding"}}
"""The keys that an entry takes beside `path`. One of `corpus` takes all."""


@dataclass(frozen=True)
class Source:
    """A file, folder or glob of documents, and how to read it."""

    path: str
    weight: float = 1.0
    column: Column = TEXT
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
    size: int | None = None
    """Of a file on the hub."""


def spelled_out(entry: object) -> object:
    """A bare path stands for an entry with the default keys."""
    if not isinstance(entry, dict) or "column" not in entry:
        return {"path": entry} if isinstance(entry, str) else entry
    return entry | {"column": as_column(entry["column"])}


def as_column(given: object) -> Column:
    names: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError("`column` must be a name, or a list of different names; put a number in quotes")
    return tuple(names) if len(names) > 1 else names[0]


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

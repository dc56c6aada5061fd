"""A folder's copy with few merges. They take most of the time that loading takes, and say nothing of its settings."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Raw

Merges = list[tuple[str, ...]]

_KEPT = 1000
"""Given none, a class of transformers may make up its own."""


@contextmanager
def abridged(folder: Path) -> Iterator[tuple[Path, Merges | None]]:
    """Yield the copy and all merges. A folder without any that can be read stands for itself."""
    file = folder / "tokenizer.json"
    try:
        parts = msgspec.json.decode(file.read_bytes(), type=dict[str, Raw])
        model = msgspec.json.decode(parts["model"], type=dict[str, Raw])
        written = msgspec.json.decode(model["merges"], type=list[tuple[str, str] | str])
    except OSError, ValueError, KeyError:
        yield folder, None
        return
    merges = [tuple(each.split(" ")) if isinstance(each, str) else each for each in written]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        (copy / file.name).write_bytes(msgspec.json.encode(parts | {"model": model | {"merges": written[:_KEPT]}}))
        for other in set(folder.iterdir()) - {file}:
            (copy / other.name).symlink_to(other.absolute())
        yield copy, merges

"""Reading small files, and writing any file so that it is either whole or absent."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from tokgraft.errors import TokgraftError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename the file or folder made there to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        yield temporary
        if temporary.is_dir():
            remove(path)
        temporary.replace(path)
    finally:
        remove(temporary)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_folder(path: Path, files: dict[str, bytes]) -> None:
    with replacing(path) as temporary:
        temporary.mkdir()
        for name, data in files.items():
            (temporary / name).write_bytes(data)


def read_folder(path: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted(path.iterdir()) if file.is_file() and file.name[0] != "."}


def to_json(value: object, indent: int = 2) -> bytes:
    """A negative `indent` adds no spaces."""
    compact = msgspec.json.encode(value, enc_hook=os.fspath)
    return (compact if indent < 0 else msgspec.json.format(compact, indent=indent)) + b"\n"


def read_json(path: Path, shape: Any = Any) -> Any:
    """Read JSON that tokgraft wrote, as an instance of `shape`."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except msgspec.DecodeError as error:
        raise TokgraftError(f"{path} is damaged ({error}). Restore it or build it again.") from None


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

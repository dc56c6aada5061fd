"""The one way in which a user's text file becomes lines."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import webencodings
from xopen import xopen

from tokgraft.errors import TokgraftError

MAX_DOCUMENT = 32_000_000
"""Characters in one line or document."""

_CHUNK = 1 << 20
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Stream the lines of a file, compressed or not, without their ends. A BOM overrides `encoding`."""
    number, rest = 1, ""
    try:
        for chunk in _decode(path, encoding):
            if (null := chunk.find("\0")) >= 0:
                line = number + chunk.count("\n", 0, null)
                raise TokgraftError(
                    f"{path}, line {line}: a NUL character, so this is a binary file or UTF-16 without a BOM. "
                    "Save it as UTF-8, or list it as `{path: ..., encoding: utf-16le}`."
                )
            # Files joined with `cat` carry a BOM at the start of each.
            *lines, rest = (rest + chunk).replace("\n\ufeff", "\n").split("\n")
            if len(lines[0] if lines else rest) > MAX_DOCUMENT:
                raise too_long(f"{path}, line {number}")
            number += len(lines)
            yield from lines
    except UnicodeDecodeError as error:
        if b"\0\0\0" in error.object:
            raise not_text(path) from None
        line = number + error.object[: error.start].decode(error.encoding, "replace").count("\n")
        raise TokgraftError(
            f"{path}, line {line}: the bytes {error.object[error.start : error.end].hex(' ')} are not "
            f"{error.encoding}. Save it as UTF-8, or name its encoding: `{{path: ..., encoding: gb18030}}`."
        ) from None
    if rest:
        yield rest


def not_text(path: Path) -> TokgraftError:
    return TokgraftError(f"{path} is a binary file, not text. Leave it out, or take its text out into a text file.")


def too_long(place: str) -> TokgraftError:
    return TokgraftError(f"{place}: a document may hold at most {MAX_DOCUMENT:,} characters. Split it up.")


def read_object(path: Path) -> Any:
    try:
        return json.loads("\n".join(read_lines(path)))
    except json.JSONDecodeError as error:
        raise TokgraftError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend the file.") from None


def read_settings(path: Path) -> dict[str, Any]:
    """A JSON object, which is empty if there is no such file."""
    return read_object(path) if path.is_file() else {}


def _decode(path: Path, encoding: str) -> Iterator[str]:
    decoder = webencodings.IncrementalDecoder(encoding, errors="strict")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for data in _read_chunks(path):
        yield newlines.decode(decoder.decode(data))
    yield newlines.decode(decoder.decode(b"", final=True), final=True)


def _read_chunks(path: Path) -> Iterator[bytes]:
    if not path.exists():
        raise TokgraftError(f"{path} does not exist. Check the path.")
    with path.open("rb") as raw:
        if raw.peek().startswith(_LFS_POINTER):
            raise TokgraftError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
        try:
            with xopen(raw, "rb", threads=0) as file:
                while data := file.read(_CHUNK):
                    yield data
        except Exception as error:  # Each decompressor has its own error type.
            raise TokgraftError(
                f"{path} can't be read to its end ({error}). If it is truncated or damaged, fetch it again."
            ) from None

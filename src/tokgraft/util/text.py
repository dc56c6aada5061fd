"""The one way in which a user's text file becomes lines."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, Protocol, cast

import webencodings
from xopen import xopen

from tokgraft.errors import TokgraftError

MAX_DOCUMENT = 32_000_000
"""Characters in one line or document."""

_CHUNK = 1 << 20
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_FAMILIES = {"image": "a picture", "audio": "a recording", "video": "a video", "font": "a font"}


class File(Protocol):
    """A path, a member of an archive or a file on the hub. As a string, it says where it is."""

    @property
    def name(self) -> str: ...

    def open(self, mode: Literal["rb"], /) -> IO[bytes]: ...


def read_lines(path: File, encoding: str = "utf-8") -> Iterator[str]:
    """Stream the lines of a file, compressed or not, without their ends. A BOM overrides `encoding`."""
    return lines_of(path, read_text(path, encoding))


def lines_of(path: File, chunks: Iterable[str]) -> Iterator[str]:
    number, rest = 1, ""
    for chunk in chunks:
        # Files joined with `cat` carry a BOM at the start of each.
        *lines, rest = (rest + chunk).replace("\n\ufeff", "\n").split("\n")
        if len(lines[0] if lines else rest) > MAX_DOCUMENT:
            raise too_long(f"{path}, line {number}")
        number += len(lines)
        yield from lines
    if rest:
        yield rest


def read_text(path: File, encoding: str = "utf-8") -> Iterator[str]:
    """Stream the text of a file in stretches of any length, with `\\n` for each line end."""
    number = 1
    try:
        for chunk in _decode(path, encoding):
            if (null := chunk.find("\0")) >= 0:
                line = number + chunk.count("\n", 0, null)
                raise other_kind(path) or TokgraftError(
                    f"{path}, line {line}: a NUL character, so this is a binary file or UTF-16 without a BOM. "
                    "Save it as UTF-8, or list it as `{path: ..., encoding: utf-16le}`."
                )
            number += chunk.count("\n")
            yield chunk
    except UnicodeDecodeError as error:
        if b"\0\0\0" in error.object:
            raise other_kind(path) or not_text(path) from None
        line = number + error.object[: error.start].decode(error.encoding, "replace").count("\n")
        raise other_kind(path) or TokgraftError(
            f"{path}, line {line}: the bytes {error.object[error.start : error.end].hex(' ')} are not "
            f"{error.encoding}. Save it as UTF-8, or name its encoding: `{{path: ..., encoding: gb18030}}`."
        ) from None


def not_text(path: File, extension: str = "") -> TokgraftError:
    """Names the kind of file that has this extension."""
    import filetype

    kind = filetype.get_type(ext=extension)
    family = _FAMILIES.get(kind.mime.partition("/")[0]) if kind else None
    what = f"{family} ({extension.upper()})" if family else f"a {extension.upper() or 'binary'} file"
    return TokgraftError(f"{path} is {what}, not text. Leave it out, or take its text out into a text file.")


def other_kind(path: File) -> TokgraftError | None:
    """For a file that could not be read: what its first bytes say that it is."""
    import filetype

    if isinstance(path, Path) and not path.is_file():
        return None  # A pipe can't be read twice.
    head = next(read_chunks(path), b"")[:8192]
    # Some signatures are two letters, with which a text can start too.
    extension = filetype.guess_extension(head) if b"\0" in head else None
    return not_text(path, extension) if extension else None


def too_long(place: str) -> TokgraftError:
    return TokgraftError(f"{place}: a document may hold at most {MAX_DOCUMENT:,} characters. Split it up.")


def read_object(path: Path) -> Any:
    try:
        return json.loads("".join(read_text(path)))
    except json.JSONDecodeError as error:
        raise TokgraftError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend the file.") from None


def read_settings(path: Path) -> dict[str, Any]:
    """A JSON object, which is empty if there is no such file."""
    return read_object(path) if path.is_file() else {}


def _decode(path: File, encoding: str) -> Iterator[str]:
    decoder = webencodings.IncrementalDecoder(encoding, errors="strict")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for data in read_chunks(path):
        yield newlines.decode(decoder.decode(data))
    yield newlines.decode(decoder.decode(b"", final=True), final=True)


def read_chunks(path: File) -> Iterator[bytes]:
    with decompressed(path) as file:
        data = file.read(_CHUNK)
        if re.match(rb"%PDF-\d\.\d\s", data):  # It may well be all ASCII.
            raise not_text(path, "pdf")
        while data:
            yield data
            data = file.read(_CHUNK)


@contextmanager
def decompressed(path: File) -> Iterator[IO[bytes]]:
    if isinstance(path, Path) and not path.exists():
        raise TokgraftError(f"{path} does not exist. Check the path.")
    with path.open("rb") as raw:
        if cast(io.BufferedReader, raw).peek(len(_LFS_POINTER)).startswith(_LFS_POINTER):
            raise TokgraftError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
        try:
            with xopen(raw, "rb", threads=0) as file:
                yield file
        except TokgraftError:
            raise
        except Exception as error:  # Each decompressor has its own error type.
            raise damaged(path, error) from None


def damaged(path: File, error: Exception) -> TokgraftError:
    return TokgraftError(f"{path} can't be read to its end ({error}). If it is truncated or damaged, fetch it again.")

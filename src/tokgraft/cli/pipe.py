"""Lines in and out of a pipe, in batches that don't wait for more input than has arrived."""

import re
import sys
from collections.abc import Iterable, Iterator

from tokgraft.errors import TokgraftError
from tokgraft.util.text import MAX_DOCUMENT, too_long

_CHUNK = 1 << 20


def read_batches() -> Iterator[tuple[int, list[str]]]:
    """The lines of standard input, which is UTF-8, and the number of the first in each batch."""
    number, rest = 1, bytearray()
    while data := sys.stdin.buffer.read1(_CHUNK):  # type: ignore[union-attr]
        head, line_end, tail = data.rpartition(b"\n")
        if line_end:
            lines = _lines(rest + head, number)
            yield number, lines
            number, rest = number + len(lines), bytearray()
        rest += tail
        if len(rest) > 4 * MAX_DOCUMENT:
            raise too_long(place(number))
    if rest:
        yield number, _lines(rest, number)


def _lines(data: bytearray, number: int) -> list[str]:
    try:
        text = data.decode()
        wrong = data.find(0)
    except UnicodeDecodeError as error:
        wrong = error.start
    if wrong >= 0:
        line = number + data.count(b"\n", 0, wrong)
        raise TokgraftError(f"{place(line)}: not UTF-8 text. Convert it first, with `iconv -t utf-8` for one.")
    # Files joined with `cat` carry a BOM at the start of each.
    return [line.removeprefix("\ufeff") for line in re.split("\r\n?|\n", text.removesuffix("\r"))]


def place(number: int) -> str:
    return f"Standard input, line {number}"


def write_lines(lines: Iterable[str]) -> None:
    sys.stdout.buffer.write("".join([line + "\n" for line in lines]).encode())
    sys.stdout.buffer.flush()

"""JSON Lines, and JSON that is one array. Python's own decoder reads both, so they take the same values."""

import itertools
import json
import re
from collections.abc import Iterator

from tokgraft.corpus.records import EMPTY, Picker, Record, checked
from tokgraft.errors import TokgraftError
from tokgraft.util.text import MAX_DOCUMENT, File, lines_of, read_text, too_long

_FIRST, _NEXT = re.compile(r"\s*\[\s*"), re.compile(r"\s*,\s*")
_LONGEST_WORD = 16
"""An error this near to the end of what was read may be half of `-Infinity` or of an escape."""


def read_json_file(path: File, encoding: str, picker: Picker) -> Iterator[Record]:
    """Names say little about which of the two a file is, so its first character decides."""
    chunks, head = filter(None, read_text(path, encoding)), ""
    for chunk in chunks:
        if (head := head + chunk).strip() or len(head) > MAX_DOCUMENT:
            break
    read = _array if head.lstrip().startswith("[") else _lines
    yield from read(path, itertools.chain([head], chunks), picker)


def _lines(path: File, chunks: Iterator[str], picker: Picker) -> Iterator[Record]:
    advice, name = ", or `format: text` to take whole lines of JSON", str(path)
    for number, line in enumerate(lines_of(path, chunks), 1):
        if not line.strip():
            yield EMPTY
            continue
        place = f"{name}, line {number}"
        try:
            row = json.loads(line)
            if not isinstance(row, dict):
                raise ValueError(f"it is of type {type(row).__name__}")
        except (ValueError, RecursionError) as error:
            raise TokgraftError(
                f"{place}: not a JSON object ({error}). Mend it: JSON Lines has one whole object on each line. "
                "If the file is plain text, set `format: text`."
            ) from None
        yield picker.pick(row, place, advice)


def _array(path: File, chunks: Iterator[str], picker: Picker) -> Iterator[Record]:
    for number, item in enumerate(_items(path, chunks), 1):
        place = f"{path}, item {number}"
        yield picker.pick(item, place) if isinstance(item, dict) else Record(checked(item, place))


def _items(path: File, chunks: Iterator[str]) -> Iterator[object]:
    """Decode an item at a time, and read on where one is cut short."""
    decode = json.JSONDecoder().raw_decode
    text, at, line, before = "", 0, 1, _FIRST
    while True:
        try:
            if not (gap := before.match(text, at)):
                raise json.JSONDecodeError("Expecting ',' or a last ']'", text, len(text) - len(text[at:].lstrip()))
            item, at = decode(text, gap.end())
        except json.JSONDecodeError as error:
            line, rest = line + text.count("\n", 0, at), text[at:]
            if len(rest) > MAX_DOCUMENT:
                raise too_long(f"{path}, line {line}") from None
            cut_short = error.msg.startswith("Unterminated") or not text[error.pos + _LONGEST_WORD :].strip()
            if cut_short and (more := "".join(itertools.islice(chunks, 1 + len(rest) // 2_000_000))):
                text, at = rest + more, 0
            elif "".join(rest.split()) == ("[]" if before is _FIRST else "]"):
                return
            else:
                line += text.count("\n", at, error.pos)
                raise _invalid(
                    f"{path}, line {line}", f"{error.msg.removesuffix(' at')} at {text[error.pos :][:20]!r}"
                ) from None
        except (ValueError, RecursionError) as error:
            raise _invalid(str(path), str(error)) from None
        else:
            before = _NEXT
            yield item


def _invalid(place: str, reason: str) -> TokgraftError:
    return TokgraftError(f"{place}: not valid JSON ({reason}). Mend it, or fetch it again if it is truncated.")

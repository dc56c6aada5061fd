"""Each file format as a stream of records."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokgraft.config.sources import InputFile, Source
from tokgraft.corpus import archives
from tokgraft.corpus.hub_data import Address, is_remote
from tokgraft.corpus.json_files import read_json_file
from tokgraft.corpus.kinds import COMPRESSIONS, Kind, extension, is_binary, kind_of
from tokgraft.corpus.records import Picker, Record
from tokgraft.corpus.tables import read_delimited, read_workbook
from tokgraft.errors import TokgraftError
from tokgraft.util.text import File, not_text, read_lines

_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*"[^"]*"\s*,\s*"')
_HEAD = 20
"""Lines by which a file is judged when its name doesn't give its format."""
_SIGNATURES: dict[bytes, Kind] = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "arrow"}

FORMAT_KEYS: dict[str, tuple[Kind, ...]] = {
    "column": ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "arrow"),
    "delimiter": ("csv", "tsv"),
    "quoted": ("csv", "tsv"),
    "encoding": ("text", "jsonl", "json", "csv", "tsv"),
}
"""The formats on which each key of a source has an effect."""


def read_records(path: File, source: Source, chat_first: bool = False) -> Iterator[Record]:
    """Every row of the file, empty ones included, with `\\n` for each line end inside it."""
    path, picker = located(path), Picker(source.column, chat_first)
    match format := format_of(path, source):
        case "archive":
            return _archive(path, source, chat_first)
        case "text":
            lines = read_lines(path, source.encoding)
            return map(Record, lines if source.format else _plain(path, lines))
        case "json" | "jsonl":
            return read_json_file(path, source.encoding, picker)
        case "csv" | "tsv":
            return read_delimited(path, source, picker, ",;\t" if format == "csv" else "\t")
        case "xlsx":
            return read_workbook(path, picker)
        case "parquet" | "arrow":
            from tokgraft.corpus.columnar import read_columnar

            return read_columnar(path, picker, format)


def read_documents(path: Path, source: Source) -> Iterator[str]:
    """The texts of every row: one for each turn of a chat, and for each column."""
    return itertools.chain.from_iterable(map(Record.texts, read_records(path, source)))


def read_all(files: Iterable[InputFile]) -> list[str]:
    """The non-empty documents of files that fit in memory."""
    return [text for file in files for text in read_documents(file.path, file.source) if text.strip()]


def text_bytes(file: InputFile) -> int:
    """Roughly how much text a file holds."""
    named = kind_of(file.path.name) or file.source.format
    packed = file.path.suffix.lower() in COMPRESSIONS or named in ("parquet", "xlsx", "archive")
    return (file.path.stat().st_size if file.size is None else file.size) * (3 if packed else 1)


def format_of(path: File, source: Source) -> Kind:
    """What the source says, or else the extension, or else the start of the file. In an archive, each file's own."""
    path, named = located(path), kind_of(path.name)
    if named := named if named == "archive" else source.format or named:
        return named
    if is_binary(path.name):
        raise not_text(path, extension(path.name))
    if isinstance(path, Path) and not path.is_file():
        problem = (
            "is a pipe, which can be read only once. Name its format"
            if path.exists()
            else "does not exist. Check the path"
        )
        raise TokgraftError(f"{path} {problem}.")
    with path.open("rb") as file:
        start = file.read(8)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    head = list(itertools.islice(filter(str.strip, read_lines(path, source.encoding)), _HEAD))
    return "jsonl" if sum(map(_is_object, head)) > len(head) / 2 else "text"


def located(path: File) -> File:
    """What opens the file, which for an address on the hub is no `Path`."""
    return Address.parse(path) if isinstance(path, Path) and is_remote(path) else path


def _archive(path: File, source: Source, chat_first: bool) -> Iterator[Record]:
    formats = set()
    for member in archives.members(path):
        formats.add(format_of(member, source))
        yield from read_records(member, source, chat_first)
    check_keys(str(path), source, formats)


def check_keys(place: str, source: Source, formats: Iterable[Kind], lead: str = "") -> None:
    """Refuse a key that has no effect on any of these formats. An archive is judged when it is read."""
    idle, seen = source.given & FORMAT_KEYS.keys(), []
    for format in formats if idle else ():
        seen.append(format)
        if format == "archive" or not (idle := {name for name in idle if format not in FORMAT_KEYS[name]}):
            return
    for name in sorted(idle):
        raise TokgraftError(
            f"{lead}`{name}` has no effect on {place}, which is read as {min(seen)}. "
            f"Remove it, or set `format` to one of {', '.join(FORMAT_KEYS[name])}."
        )


def _is_object(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and bool(json.loads(line))
    except ValueError, RecursionError:
        return False


def _plain(path: File, lines: Iterator[str]) -> Iterator[str]:
    """The lines of a file that nobody called text, unless it starts as JSON or a table does."""
    head = list(itertools.islice(lines, _HEAD))
    filled = [line for line in head if line.strip()]
    if _JSON_START.match("".join(line[:200] for line in filled).lstrip()):
        raise TokgraftError(
            f"{path} starts like JSON, but not with one whole object on each line. List it as "
            "`{path: ..., format: json}` if it is one array, or with `format: text` to take its lines as they are."
        )
    for delimiter, format in ((",", "csv"), (";", "csv"), ("\t", "tsv")):
        names = [name.strip('" ').casefold() for name in filled[0].split(delimiter)] if filled else []
        if len(names) > 1 and Source.column in names and all(re.fullmatch(r"[\w.-]*", name) for name in names):
            raise TokgraftError(
                f"{path} starts like a table's header. List it as `{{path: ..., format: {format}}}`, "
                "or with `format: text` to take its lines as they are."
            )
    yield from itertools.chain(head, lines)

"""Each file format as a stream of documents."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tokgraft.config.sources import Format, InputFile, Source
from tokgraft.errors import TokgraftError
from tokgraft.util.text import MAX_DOCUMENT, not_text, read_lines, too_long

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".jsonlines": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_BINARY = re.compile(
    r"\.(png|jpe?g|gif|bmp|webp|tiff?|ico|svg|heic|wav|mp[34]|flac|ogg|opus|m4a|avi|mkv|mov|webm|pdf|docx?|xlsx?|pptx?"
    r"|od[tsp]|epub|zip|tar|tgz|7z|rar|np[yz]|pkl|pt|safetensors|arrow|db|sqlite|pyc|so|exe|ttf|otf|woff2?)"
)
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*"[^"]*"\s*,\s*"')
_HEAD = 20
"""Lines by which a file is judged when its name doesn't give its format."""

FORMAT_KEYS: dict[str, tuple[Format, ...]] = {
    "column": ("jsonl", "csv", "tsv", "parquet"),
    "delimiter": ("csv", "tsv"),
    "quoted": ("csv", "tsv"),
    "encoding": ("text", "jsonl", "csv", "tsv"),
}
"""The formats on which each key of a source has an effect."""


def read_documents(path: Path, source: Source) -> Iterator[str]:
    """Every row of the file, empty ones included, with `\\n` for each line end inside it."""
    lines = read_lines(path, source.encoding)
    match format_of(path, source):
        case "text":
            return lines if source.format else _plain(path, lines)
        case "jsonl":
            return _json_lines(path, lines, source.column)
        case "csv":
            return _table(path, lines, source, source.delimiter or ",")
        case "tsv":
            return _table(path, lines, source, source.delimiter or "\t")
        case "parquet":
            return _parquet(path, source.column)


def read_all(files: Iterable[InputFile]) -> list[str]:
    """The non-empty documents of files that fit in memory."""
    return [text for file in files for text in read_documents(file.path, file.source) if text.strip()]


def text_bytes(file: InputFile) -> int:
    """Roughly how much text a file holds."""
    named = file.source.format or _FORMATS.get(_suffix(file.path))
    packed = file.path.suffix.lower() in _COMPRESSIONS or named == "parquet"
    return file.path.stat().st_size * (3 if packed else 1)


def is_binary(path: Path) -> bool:
    """Whether the name is that of a picture, a recording, an office document, an archive or the like."""
    return bool(_BINARY.fullmatch(_suffix(path)))


def format_of(path: Path, source: Source) -> Format:
    """What the source says, or else the extension, or else the start of the file."""
    if named := source.format or _FORMATS.get(_suffix(path)):
        return named
    if is_binary(path):
        raise not_text(path)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(5) == b"PAR1\x15":
                return "parquet"
    head = list(itertools.islice(filter(str.strip, read_lines(path, source.encoding)), _HEAD))
    return "jsonl" if sum(map(_is_object, head)) > len(head) / 2 else "text"


def _suffix(path: Path) -> str:
    return next((suffix for suffix in map(str.lower, reversed(path.suffixes)) if suffix not in _COMPRESSIONS), "")


def _is_object(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and bool(json.loads(line))
    except (ValueError, RecursionError):
        return False


def _plain(path: Path, lines: Iterator[str]) -> Iterator[str]:
    """The lines of a file that nobody called text, unless it starts as JSON or a table does."""
    head = list(itertools.islice(lines, _HEAD))
    filled = [line for line in head if line.strip()]
    if _JSON_START.match("".join(line[:200] for line in filled).lstrip()):
        raise TokgraftError(
            f"{path} starts like JSON, but not with one whole object on each line. Save it as JSON Lines, "
            "or list it as `{path: ..., format: text}` to take its lines as they are."
        )
    for delimiter, format in ((",", "csv"), (";", "csv"), ("\t", "tsv")):
        names = [name.strip('" ').casefold() for name in filled[0].split(delimiter)] if filled else []
        if len(names) > 1 and Source.column in names and all(re.fullmatch(r"[\w.-]*", name) for name in names):
            raise TokgraftError(
                f"{path} starts like a table's header. List it as `{{path: ..., format: {format}}}`, "
                "or with `format: text` to take its lines as they are."
            )
    yield from itertools.chain(head, lines)


def _json_lines(path: Path, lines: Iterator[str], column: str) -> Iterator[str]:
    advice = ", or `format: text` to take whole lines of JSON"
    for number, line in enumerate(lines, 1):
        if not line.strip():
            yield ""
            continue
        place = f"{path}, line {number}"
        try:
            row = json.loads(line)
            if not isinstance(row, dict):
                raise ValueError(f"it is of type {type(row).__name__}")
        except (ValueError, RecursionError) as error:
            raise TokgraftError(
                f"{place}: not a JSON object ({error}). Mend it: JSON Lines has one whole object on each line. "
                "If the file is plain text, set `format: text`."
            ) from None
        yield _document(row[column if column in row else _find(column, list(row), place, advice)], place)


def _table(path: Path, lines: Iterator[str], source: Source, delimiter: str) -> Iterator[str]:
    csv.field_size_limit(MAX_DOCUMENT)
    quoting = csv.QUOTE_NONE if source.quoted is False else csv.QUOTE_MINIMAL
    # Tables with commas follow a standard for quotes. Many with tabs are written with no thought of them.
    doubted = source.quoted is None and delimiter not in ",;"
    rows = csv.reader((line + "\n" for line in lines), delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type]
    try:
        header = next((row for row in rows if "".join(row).strip()), None)
        if header is None:
            return
        advice = ", `delimiter` if another character separates them, or remove any title above the header"
        at = header.index(_find(source.column, header, f"{path}, line {rows.line_num}", advice))
        for row in rows:
            if doubted and _swallows_rows(whole := delimiter.join(row), delimiter, len(header)):
                first = rows.line_num - whole.count("\n")
                raise TokgraftError(
                    f"{path}, line {first}: a quote joins lines {first} to {rows.line_num}, which look like separate "
                    "rows. Set `quoted: false` if quotes are plain text in this file, or `quoted: true` if not."
                )
            if not "".join(row).strip():
                yield ""
            elif len(row) < len(header) or "".join(row[len(header) :]).strip():
                raise TokgraftError(
                    f"{path}, line {rows.line_num}: {len(row)} fields under a header of {len(header)}. "
                    f"Quote text that holds {delimiter!r}, set `delimiter`, or remove the line if it is no row."
                )
            else:
                yield row[at]
    except csv.Error as error:
        raise TokgraftError(
            f"{path}, line {rows.line_num}: {error}. Mend the quotes, set `delimiter` if it is not {delimiter!r}, "
            "or set `quoted: false` if quotes are plain text in this file."
        ) from None


def _swallows_rows(row: str, delimiter: str, width: int) -> bool:
    lines = [line for line in row.split("\n") if line]
    return len(lines) > 1 and all(line.count(delimiter) + 1 == width for line in lines)


def _parquet(path: Path, column: str) -> Iterator[str]:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        name = _find(column, file.schema_arrow.names, str(path))
        batches = file.iter_batches(1024, columns=[name], use_threads=False)
        for number, value in enumerate((value for batch in batches for value in batch[0].to_pylist()), 1):
            yield _document(value, f"{path}, row {number}")
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise TokgraftError(
            f"{path} is not a whole Parquet file ({error}). If it is truncated, fetch it again; "
            "if it is a Git LFS pointer, run `git lfs pull`."
        ) from None


def _find(column: str, names: Sequence[str], place: str, advice: str = "") -> str:
    """The name of the column, whatever its case or the spaces around it."""
    loosely = [name for name in names if name.strip().casefold() == column.casefold()]
    found = [name for name in names if name == column] or loosely
    if len(found) == 1:
        return found[0]
    shown = ", ".join(repr(name[:60]) for name in names[:20])
    raise TokgraftError(
        f"{place}: {len(found) or 'no'} columns named {column!r} among {shown}. "
        f"Set `column` to the one that holds the text{advice}."
    )


def _document(value: object, place: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TokgraftError(f"{place}: the text is of type {type(value).__name__}. Set `column` to one of strings.")
    if len(value) > MAX_DOCUMENT:
        raise too_long(place)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise TokgraftError(f"{place}: the text holds half of a surrogate pair. Mend it.") from None
    return value.replace("\r\n", "\n").replace("\r", "\n")

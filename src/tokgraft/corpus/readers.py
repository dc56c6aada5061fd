"""Each file format as a stream of documents."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tokgraft.errors import TokgraftError
from tokgraft.settings import Format, InputFile, Source
from tokgraft.text import MAX_DOCUMENT, read_lines, too_long

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
}


def read_documents(path: Path, source: Source) -> Iterator[str]:
    """Every row of the file, empty ones included, with `\\n` for each line end inside it."""
    lines = read_lines(path, source.encoding)
    match source.format or _format_of(path):
        case "text":
            return lines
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
    packed = file.path.suffix.lower() in _COMPRESSIONS or (file.source.format or _format_of(file.path)) == "parquet"
    return file.path.stat().st_size * (3 if packed else 1)


def _format_of(path: Path) -> Format:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _COMPRESSIONS]
    return _FORMATS.get(suffixes[-1], "text") if suffixes else "text"


def _json_lines(path: Path, lines: Iterator[str], column: str) -> Iterator[str]:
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
                f"{place}: not a JSON object ({error}). Mend it: JSON Lines has one whole object on each line."
            ) from None
        yield _document(row[column if column in row else _find(column, list(row), place)], place)


def _table(path: Path, lines: Iterator[str], source: Source, delimiter: str) -> Iterator[str]:
    csv.field_size_limit(MAX_DOCUMENT)
    quoting = csv.QUOTE_MINIMAL if source.quoted else csv.QUOTE_NONE
    rows = csv.reader((line + "\n" for line in lines), delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type]
    try:
        header = next((row for row in rows if "".join(row).strip()), None)
        if header is None:
            return
        advice = ", `delimiter` if another character separates them, or remove any title above the header"
        at = header.index(_find(source.column, header, f"{path}, line {rows.line_num}", advice))
        for row in rows:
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

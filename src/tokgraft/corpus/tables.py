"""Tables with a header: CSV, TSV and workbooks."""

import csv
import itertools
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tokgraft.config.sources import Source
from tokgraft.corpus.archives import opened_zip, seekable
from tokgraft.corpus.records import EMPTY, Picker, Record
from tokgraft.errors import TokgraftError
from tokgraft.util.text import MAX_DOCUMENT, File, damaged, other_kind, read_lines

log = logging.getLogger("tokgraft")

MAX_WORKBOOK = 500_000_000
"""Bytes, unpacked. A workbook keeps its strings in one list, which has to be in memory."""

_TITLE = "remove any title above the header"


def read_delimited(path: File, source: Source, picker: Picker, delimiters: str) -> Iterator[Record]:
    """The first of `delimiters` with which the header has the column is the file's."""
    csv.field_size_limit(MAX_DOCUMENT)
    lines, head = read_lines(path, source.encoding), []
    for line in lines:
        if hint := re.fullmatch(r"sep=(.)", line):  # As Excel has it.
            delimiters, line = hint[1], ""
        head.append(line)
        if line.strip(delimiters + " "):
            break
    lines = itertools.chain(head, lines)
    delimiter = source.delimiter or _delimiter("".join(head[-1:]), picker, delimiters)
    quoting = csv.QUOTE_NONE if source.quoted is False else csv.QUOTE_MINIMAL
    # Tables with commas follow a standard for quotes. Many with tabs are written with no thought of them.
    doubted = source.quoted is None and delimiter not in ",;"
    rows = csv.reader((line + "\n" for line in lines), delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type]
    try:
        header = next((row for row in rows if "".join(row).strip()), None)
        if header is None:
            return
        advice = f", `delimiter` if another character separates them, or {_TITLE}"
        places = {name: header.index(name) for name in picker.needs(header, f"{path}, line {rows.line_num}", advice)}
        for row in rows:
            if doubted and _swallows_rows(whole := delimiter.join(row), delimiter, len(header)):
                start = rows.line_num - whole.count("\n")
                raise TokgraftError(
                    f"{path}, line {start}: a quote joins lines {start} to {rows.line_num}, which look like separate "
                    "rows. Set `quoted: false` if quotes are plain text in this file, or `quoted: true` if not."
                )
            if not "".join(row).strip():
                yield EMPTY
            elif len(row) < len(header) or "".join(row[len(header) :]).strip():
                raise TokgraftError(
                    f"{path}, line {rows.line_num}: {len(row)} fields under a header of {len(header)}. "
                    f"Quote text that holds {delimiter!r}, set `delimiter`, or remove the line if it is no row."
                )
            else:
                yield picker.pick({name: row[at] for name, at in places.items()}, f"{path}, line {rows.line_num}")
    except csv.Error as error:
        raise TokgraftError(
            f"{path}, line {rows.line_num}: {error}. Mend the quotes, set `delimiter` if it is not {delimiter!r}, "
            "or set `quoted: false` if quotes are plain text in this file."
        ) from None


def _delimiter(header: str, picker: Picker, delimiters: str) -> str:
    fitting = (each for each in delimiters if _fits(next(csv.reader([header], delimiter=each)), picker))
    return next(fitting, max(delimiters, key=header.count))


def _fits(header: Sequence[str], picker: Picker) -> bool:
    try:
        return bool(picker.needs(header, ""))
    except TokgraftError:
        return False


def _swallows_rows(row: str, delimiter: str, width: int) -> bool:
    lines = [line for line in row.split("\n") if line]
    return len(lines) > 1 and all(line.count(delimiter) + 1 == width for line in lines)


def read_workbook(path: File, picker: Picker) -> Iterator[Record]:
    """Every visible sheet that has the column."""
    others: dict[str, tuple[int, list[str]]] = {}
    found = False
    for title, rows in _sheets(path):
        number, header = next(((number, row) for number, row in rows if "".join(row).strip()), (0, []))
        if not _fits(header, picker):
            others |= {title: (number, header)} if header else {}
            continue
        places, found = {name: header.index(name) for name in picker.needs(header, "")}, True
        for number, row in rows:
            cells = {name: row[at] if at < len(row) else "" for name, at in places.items()}
            yield picker.pick(cells, f"{path}, sheet {title}, row {number}")
    for title, (number, header) in others.items():
        if not found:
            picker.needs(header, f"{path}, sheet {title}, row {number}", f", or {_TITLE}")
        log.warning("The sheet %s of %s is left out, since its first row does not name the column.", title, path)


def _sheets(path: File) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    import openpyxl

    with seekable(path) as file:
        if sum(entry.file_size for entry in opened_zip(path, file).infolist()) > MAX_WORKBOOK:
            raise TokgraftError(
                f"{path} is too large: a workbook may hold {MAX_WORKBOOK / 1e6:g} MB unpacked. Save it as CSV."
            )
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and the like, which hold no text.
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except Exception as error:  # Of the zip, the XML or the workbook.
            raise other_kind(path) or damaged(path, error) from None
        sheet: Any
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs state them wrongly, and rows would go missing.
                yield sheet.title, enumerate(_cells(path, sheet.values), 1)


def _cells(path: File, rows: Iterable[Sequence[object]]) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    try:
        for row in rows:
            yield ["" if cell is None else unescape(str(cell)) for cell in row]
    except Exception as error:
        raise damaged(path, error) from None

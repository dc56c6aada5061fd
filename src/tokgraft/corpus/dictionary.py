"""The user's lists of words: glossaries, and dictionaries in jieba's format."""

import re
from collections.abc import Iterator

from tokgraft.config.sources import InputFile
from tokgraft.corpus.readers import format_of, located, read_documents
from tokgraft.errors import TokgraftError
from tokgraft.util.text import read_lines

_ENTRY = re.compile(r"([^\t,;]+?)(?:\s+(\d+))?(?:\s+[a-zA-Z]+)?")
"""A word, then an optional frequency and an optional tag."""
_COMMENT = re.compile(r"(^|\s)#+(\s.*|$)")
_COUNTED = re.compile(r"([^\t]+)(?:\t+ *\d[\d.,]*(?:\s+[a-zA-Z]+)?)?")
"""A term, and perhaps its count after a tab."""
_FIELD = re.compile(r"[,;|，；、]| \d+(?: [a-z]+)?$")
"""Where another field may start. A term can hold this too, as `Windows 11` does."""
_AS_WRITTEN = "To take each line as a term, list the file as `{path: ..., format: text}`."


def read_dictionary(file: InputFile) -> list[tuple[str, int | None]]:
    words = []
    for place, line in _entries(file):
        if not (entry := _ENTRY.fullmatch(line)):
            raise TokgraftError(f"{place}: {line[:60]!r} is no entry. Write a word, its frequency and tag: `心肌 9 n`.")
        words.append((entry[1], int(entry[2]) if entry[2] else None))
    return words


def read_terms(file: InputFile) -> list[str]:
    """The terms of a glossary: its lines, or one column of a table."""
    if (format := format_of(file.path, file.source)) == "archive":
        raise TokgraftError(f"{file.path} is an archive. Unpack it, and list its glossaries under `required_terms`.")
    terms = _listed(file) if format == "text" else _tabled(file)
    if not terms:
        raise TokgraftError(f"{file.path} holds no term. Write one on each line, or take it out of `required_terms`.")
    return terms


def _tabled(file: InputFile) -> list[str]:
    try:
        terms = [term for cell in read_documents(file.path, file.source) if (term := cell.strip())]
    except TokgraftError as error:
        raise TokgraftError(f"{error} {_AS_WRITTEN}") from None
    if broken := next((term for term in terms if "\n" in term or "\t" in term), None):
        raise TokgraftError(f"{file.path}: {broken[:60]!r} holds a tab or a line end. Write one term in each cell.")
    return terms


def _listed(file: InputFile) -> list[str]:
    literal, terms = file.source.format == "text", []
    for place, line in _entries(file):
        if not (term := _COUNTED.fullmatch(line)):
            raise TokgraftError(
                f"{place}: {line[:60]!r} holds a tab. Write one term a line, or give the file a header and list it "
                "as `{path: ..., format: tsv, column: ...}`."
            )
        if line.startswith("#") and not literal:
            raise TokgraftError(f"{place}: is {line[:60]!r} a comment? If so, put a space after the #. {_AS_WRITTEN}")
        terms.append(term[1].strip())
    fields = [count for term in terms if (count := len(_FIELD.findall(term)))]
    if not literal and len(fields) > len(terms) / 2 and sum(fields) > 1:
        raise TokgraftError(
            f"{file.path}: most lines seem to hold more than a term, as {next(filter(_FIELD.search, terms))[:60]!r} "
            f"does. Write one term a line, or set `format: csv` and `column` for a table. {_AS_WRITTEN}"
        )
    return terms


def _entries(file: InputFile) -> Iterator[tuple[str, str]]:
    """The place and text of each line that is not empty or a comment."""
    for number, line in enumerate(read_lines(located(file.path), file.source.encoding), 1):
        if entry := (line if file.source.format == "text" else _COMMENT.sub("", line)).strip():
            yield f"{file.path}, line {number}", entry

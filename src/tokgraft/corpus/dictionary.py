"""User dictionaries in jieba's format: a word, then an optional frequency and an optional tag."""

import re

from tokgraft.settings import InputFile
from tokgraft.text import read_entries

_ENTRY = re.compile(r"(.+?)(?:\s+(\d+))?(?:\s+[a-zA-Z]+)?")


def read_dictionary(file: InputFile) -> list[tuple[str, int | None]]:
    entries = filter(None, map(_ENTRY.fullmatch, read_entries(file.path, file.source.encoding)))
    return [(entry[1], int(entry[2]) if entry[2] else None) for entry in entries]

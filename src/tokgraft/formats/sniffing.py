"""What a tokenizer's file is, by its first bytes. Makers name theirs freely, such as `tokenizer.model.v3`."""

import re
from pathlib import Path
from typing import Literal

import webencodings
from xopen import xopen

FileKind = Literal["sentencepiece", "nemo", "ranks", "json", "scores", "lines"]

MODEL_SUFFIXES = (".model", ".spm")
_STARTS: dict[FileKind, str] = {
    "ranks": r"\s*[A-Za-z0-9+/]{2}==[ \t]+\d+\s",
    "json": r'\s*[\[{]\s*"',
    "scores": r"[^\t\n]+\t-?\d[\d.e+-]*\s",
}
_SUFFIXES: dict[str, FileKind] = {
    ".json": "json",
    ".vocab": "scores",
    ".nemo": "nemo",
    **dict.fromkeys(MODEL_SUFFIXES, "sentencepiece"),
}
"""For a damaged file, whose reader can then say what is wrong with it."""


def kind_of(path: Path) -> FileKind:
    try:
        with path.open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            head = file.read(1024)
    except Exception:  # Each decompressor has its own error type, and the reader will meet it again.
        head = b""
    if head[257:263] in (b"ustar\0", b"ustar "):  # A tar.
        return "nemo"
    # A protocol buffer that opens with a piece: its length, its text's length, the text, and a score or type.
    if (piece := re.match(rb"(?s)\n.\n(.)", head)) and head[4 + piece[1][0] :].startswith((b"\x15", b"\x18")):
        return "sentencepiece"
    text = webencodings.decode(head, "utf-8")[0]
    found = (kind for kind, start in _STARTS.items() if re.match(start, text))
    return next(found, _SUFFIXES.get(path.suffix.lower(), "lines"))


def is_archive(path: Path) -> bool:
    return path.is_file() and kind_of(path) == "nemo"

"""What a file's name says about it, and which of a folder's or an archive's files are data."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

from tokgraft.config.sources import Format

Kind = Format | Literal["archive"]

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("jsonl", "jsonlines", "ndjson"), "jsonl"),
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "xlsx": "xlsx",
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("arrow", "feather"), "arrow"),
    **dict.fromkeys(("zip", "tar", "tgz"), "archive"),
}
_BINARY = re.compile(
    r"png|jpe?g|gif|bmp|webp|tiff?|ico|svg|heic|wav|mp[34]|flac|ogg|opus|m4a|avi|mkv|mov|webm|pdf|docx?|xls|pptx?"
    r"|od[tsp]|epub|7z|rar|np[yz]|pkl|pt|safetensors|db|sqlite|pyc|so|exe|ttf|otf|woff2?"
)
_PAPERWORK = re.compile(
    r"(README|LICEN[CS]E|COPYING|NOTICE|CHANGELOG|AUTHORS|CITATION)([-_.].*)?"
    r"|(?i:readme([-_.].*)?|(licen[cs]e|copying)(\.md|\.txt|\.rst)?|(md5|sha\d+)sums?(\.txt)?|.*\.(md5|sha\d+))"
    r"|dataset_(infos?|dict)\.json|_SUCCESS|(?i:desktop\.ini)|~\$.*\.xlsx"
)
"""Names of the files that come with a data set and are not its data."""


def extension(name: str) -> str:
    """The last one that is not a compression's, without its dot."""
    suffixes = map(str.lower, reversed(PurePath(name).suffixes))
    return next((suffix[1:] for suffix in suffixes if suffix not in COMPRESSIONS), "")


def kind_of(name: str) -> Kind | None:
    return _KINDS.get(extension(name))


def is_binary(name: str) -> bool:
    """Whether the name is that of a picture, a recording, an office document or the like."""
    return bool(_BINARY.fullmatch(extension(name)))


def data_among[P: PurePath](files: Sequence[P]) -> list[P]:
    """Beside other data, an archive, a workbook or a loose Arrow file tends to be a copy or a description of it."""
    states = {file for file in files if file.name == "state.json"}
    saved = {
        file.parent for file in files if file.name == "dataset_info.json" and file.with_name("state.json") in states
    }
    data = [
        file
        for file in files
        if not (is_binary(file.name) or _PAPERWORK.fullmatch(file.name))
        # `datasets` puts what it computes from a saved data set into the same folder.
        and not (file.parent in saved and (file in states or file.name.startswith("cache-")))
    ]
    plain = [file for file in data if file.parent in saved or kind_of(file.name) not in ("archive", "xlsx", "arrow")]
    return plain or [file for file in data if kind_of(file.name) != "archive"] or data


def left_out(where: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"Left out of {where}, as not text or not data: {', '.join(names[:10])}{more}."

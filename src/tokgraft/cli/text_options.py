"""The flags with which `audit`, `compare` and `encode` read corpus files."""

import glob
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from tokgraft.config.sources import TEXT, Format, Source, as_column, checked
from tokgraft.errors import TokgraftError


def add_text_options(parser: ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--text",
        action="append",
        default=[],
        required=required,
        metavar="FILE",
        help="documents in any corpus format, such as one a line; may be repeated",
    )
    add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--column", action="append", help="that holds the text; may be repeated (default: text, or a chat)"
    )
    parser.add_argument("--format", choices=get_args(Format), help="of the text (default: by its name or start)")
    parser.add_argument("--encoding", default="utf-8", help="of the text (default: utf-8)")
    parser.add_argument("--delimiter", help="of a CSV file (default: a comma, a semicolon or a tab)")
    parser.add_argument("--quoted", choices=("true", "false"), help="whether quotes enclose a table's fields")


def files(key: str, patterns: Sequence[str], options: Namespace) -> list[tuple[Path, Source]]:
    """What these files, folders, globs and data sets of the hub stand for, as in a config. A pipe will do too."""
    from tokgraft.corpus.hub_data import is_remote
    from tokgraft.planning.matching import match
    from tokgraft.planning.pins import Pins

    quoted = options.quoted and options.quoted == "true"
    found, notes, pins = [], list[str](), Pins()
    for pattern in patterns:
        try:
            column = as_column(options.column or TEXT)
            source = checked(Source(pattern, 1, column, options.format, options.encoding, options.delimiter, quoted))
        except ValueError as error:
            raise TokgraftError(f"{error}.") from None
        named = not (Path(pattern).is_dir() or glob.has_magic(pattern) or is_remote(pattern)) or Path(pattern).is_file()
        found += [(Path(pattern), source)] if named else match(key, [source], notes, pins)
    for note in notes:
        print(f"tokgraft: {note}", file=sys.stderr)
    return found


def documents(options: Namespace) -> Iterator[str]:
    """The non-empty documents of every `--text`."""
    from tokgraft.corpus.readers import read_documents

    for path, source in files("--text", options.text, options):
        texts = filter(str.strip, read_documents(path, source))
        if (first := next(texts, None)) is None:
            raise TokgraftError(f"{path} holds no text. Check the file and --column.")
        yield first
        yield from texts

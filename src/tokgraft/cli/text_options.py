"""The `--text` flags that `audit` and `compare` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from tokgraft.config.sources import Format, Source
from tokgraft.errors import TokgraftError


def add_text_options(parser: ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--text",
        type=Path,
        action="append",
        default=[],
        required=required,
        metavar="FILE",
        help="documents in any corpus format, such as one a line; may be repeated",
    )
    parser.add_argument("--column", default="text", help="the text's column in a table or JSON Lines (default: text)")
    parser.add_argument("--format", choices=get_args(Format), help="of the text (default: by its name or start)")
    parser.add_argument("--encoding", default="utf-8", help="of the text (default: utf-8)")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def documents(options: Namespace) -> Iterator[str]:
    """The non-empty documents of every `--text`."""
    import webencodings

    from tokgraft.corpus.readers import read_documents

    if not webencodings.lookup(options.encoding):
        raise TokgraftError(f"--encoding: {options.encoding!r} is no known encoding. Try gb18030 or big5.")
    for path in options.text:
        source = Source(str(path), column=options.column, format=options.format, encoding=options.encoding)
        texts = filter(str.strip, read_documents(path, source))
        if (first := next(texts, None)) is None:
            raise TokgraftError(f"{path} holds no text. Check the file and --column.")
        yield first
        yield from texts

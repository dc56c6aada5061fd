"""Print the report's figures for any tokenizers, side by side.

Savings are against the first tokenizer. New tokens are counted for those that extend it.
"""

from argparse import ArgumentParser, Namespace

from tokgraft.cli.base_options import add_base_options, located
from tokgraft.cli.text_options import add_text_options, documents


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tokenizers", nargs="+", metavar="TOKENIZER", help="a folder, a file or a hub id")
    add_base_options(parser)
    add_text_options(parser, required=True)


def run(options: Namespace) -> None:
    from msgspec import structs

    from tokgraft.config.groups import Segmenter
    from tokgraft.formats import loading
    from tokgraft.report.comparison import compare
    from tokgraft.report.figures import is_lossy, shown
    from tokgraft.util.files import to_json

    names = options.tokenizers
    tokenizers = [loading.read(path, own, to_run=True) for path, own in located(names, options)]
    found = compare(tokenizers, documents(options), Segmenter())
    columns = list(zip(names, tokenizers, found, strict=True))
    if options.json:
        rows = [{"tokenizer": name, "vocab_size": len(t.tokens), **structs.asdict(row)} for name, t, row in columns]
        print(to_json(rows).decode(), end="")
        return

    cells = [
        {"": f"[{number}]", "Vocabulary": f"{len(tokenizer.tokens):,}", **shown(row)}
        for number, (_, tokenizer, row) in enumerate(columns, 1)
    ]
    for column, name in zip(cells, names, strict=True):
        print(column[""], name)
    print(f"on {found[0].documents:,} documents, {found[0].bytes:,} bytes\n")
    for label in cells[0]:
        print(f"{label:<15}" + "".join(f"{column[label]:>14}" for column in cells))
    for column, row in zip(cells, found, strict=True):
        if is_lossy(row, found):
            print(f"\n{column['']} loses text as unknown tokens, so its count does not compare with the others.")

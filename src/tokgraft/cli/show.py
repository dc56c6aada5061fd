"""Print how the base and the new tokenizer cut a text, with counts.

    tokgraft show results/medical/2000 '急性心肌梗死'

The base is the one in the folder's manifest. In colour, new tokens are green.
"""

import os
import sys
from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help="a folder, a .model file or a hub id")
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("--base", help="compare with this tokenizer instead")
    parser.add_argument("--ids", action="store_true", help="print the ids too")
    parser.add_argument("--color", choices=["auto", "always", "never"], default="auto", help="default: on a terminal")


def run(options: Namespace) -> None:
    from tokgraft.cli import pipe, side_by_side
    from tokgraft.formats import hub, loading

    path = hub.locate(options.tokenizer)
    tokenizer = loading.read(path, to_run=True)
    base = loading.read(hub.locate(options.base), to_run=True) if options.base else side_by_side.base_of(path)
    automatic = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    colour = options.color == "always" or (options.color == "auto" and automatic)
    pipe.write_lines(side_by_side.compare(options.text, tokenizer, base, colour, options.ids))

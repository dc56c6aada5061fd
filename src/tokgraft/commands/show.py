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
    from tokgraft import hub
    from tokgraft.use import comparison, folders, streams

    path = hub.locate(options.tokenizer)
    tokenizer = folders.load(path)
    base = folders.load(hub.locate(options.base)) if options.base else comparison.base_of(path)
    automatic = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    colour = options.color == "always" or (options.color == "auto" and automatic)
    streams.write_lines(comparison.compare(options.text, tokenizer, base, colour, options.ids))

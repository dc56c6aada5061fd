"""Append control or user-defined tokens to a tokenizer, and print their ids.

    tokgraft add-tokens tokenizer.model '<sys>' '<tool>' --output new.model
    tokgraft add-tokens results/medical/2000 '<noise>' --user-defined --output with-noise

No id moves. Text never produces a control token: a program inserts its id. A user-defined token is one id wherever
it stands in text. OUT may be MODEL itself.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .model file, a folder or a hub id")
    parser.add_argument("tokens", metavar="TOKEN", nargs="+", help="a token that MODEL lacks")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help="a .model file or a folder")
    parser.add_argument("--user-defined", action="store_true", help="match the tokens in text (default: control)")
    parser.add_argument("--overwrite", action="store_true", help="replace another tokenizer that is at OUT")


def run(options: Namespace) -> None:
    from tokgraft.config.groups import Kind
    from tokgraft.formats import hub
    from tokgraft.use.append import append

    kind: Kind = "user_defined" if options.user_defined else "control"
    ids = append(hub.locate(options.model), options.tokens, options.output, kind, options.overwrite)
    for token, id in ids.items():
        print(f"{id}\t{token}")

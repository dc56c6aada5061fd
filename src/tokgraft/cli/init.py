"""Write a short config to start from."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tokgraft.errors import TokgraftError

CONFIG = """\
name: my-tokenizer          # results go to results/<name>/
corpus: [data/*.txt]        # files, folders or globs: text, JSON Lines, chat records, CSV, Parquet and more
base: HuggingFaceTB/SmolLM2-135M-Instruct   # hub id, folder or file; leave out to train from scratch
new_tokens: [4000, 8000]    # one size or a sweep; or set vocab_size, the total
boundaries: phrases         # words | phrases | open

# mode: add                       # add | replace (keeps the base's size) | trim (shrinks it to vocab_size)
# min_documents: 5                # a token must occur in so many documents, which keeps rare private text out
# checkpoint: true                # also write the base's model with the new tokens; {calibrate: true} trains them
# heldout: data/test.txt          # otherwise split off the corpus
# protect: [english.txt]          # text that must keep the base's ids
# required_terms: glossary.txt    # one term a line; each becomes one token
# special_tokens: ["<|tool|>"]
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, default=Path("config.yaml"), help="default: config.yaml")


def run(options: Namespace) -> None:
    try:
        with options.path.open("x", encoding="utf-8") as file:
            file.write(CONFIG)
    except FileExistsError:
        raise TokgraftError(f"{options.path} exists already. Name another file.") from None
    print(f"Wrote {options.path}. Set its corpus, then run: tokgraft build --configfile {options.path}")
    print("It has the common keys. `tokgraft build --keys` lists them all.")

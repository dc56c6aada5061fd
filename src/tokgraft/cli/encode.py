"""Turn text into ids: corpus files into Parquet for training, or standard input line by line.

    tokgraft encode results/medical/2000 notes/ --eos --output ids.parquet
    tokgraft encode results/medical/2000 chats.jsonl --chat-template --output ids.parquet
    tokgraft encode results/medical/2000 < text.txt > ids.txt

The Parquet file has a row of `input_ids` for each document that is not empty, in order.
Standard input is UTF-8, and a line is answered as soon as it arrives.
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tokgraft.cli import text_options
from tokgraft.errors import TokgraftError

if TYPE_CHECKING:
    from tokgraft.config.sources import Source
    from tokgraft.families.vocab import Vocab
    from tokgraft.use.training_ids import Encoder, Item

_FOR_FILES = ("output", "chat_template", "cores", "column", "format", "delimiter", "quoted")
_BY_CHAT_TEMPLATE = ("eos", "add_special_tokens", "split_special_tokens")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help="a folder, a .model file or a hub id")
    parser.add_argument(
        "files", metavar="FILE", nargs="*", help="anything that `corpus` takes (default: standard input)"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="IDS.parquet", help="where the ids of the files go")
    parser.add_argument("--eos", action="store_true", help="end each document with the EOS token")
    parser.add_argument("--chat-template", action="store_true", help="write each chat out with the chat template")
    parser.add_argument("--add-special-tokens", action="store_true", help="put the template's tokens around each text")
    parser.add_argument("--split-special-tokens", action="store_true", help="take special tokens in the text as text")
    parser.add_argument("--tokens", action="store_true", help="print tokens in place of ids")
    parser.add_argument("--sample-alpha", type=float, metavar="A", help="sample: unigram's smoothing or BPE's dropout")
    parser.add_argument(
        "--nbest-size", type=int, default=-1, metavar="N", help="sample among the N best (default: all)"
    )
    parser.add_argument("--cores", type=int, metavar="N", help="for files (default: all)")
    text_options.add_reading_options(parser)


def run(options: Namespace) -> None:
    _check(options)
    if options.files:
        _to_parquet(options)
    else:
        _to_lines(options)


def _check(options: Namespace) -> None:
    def given(names: tuple[str, ...]) -> list[str]:
        return [f"--{name.replace('_', '-')}" for name in names if getattr(options, name) not in (None, False)]

    if not options.files:
        for flag in given(_FOR_FILES) + ["--encoding"] * (options.encoding != "utf-8"):
            raise TokgraftError(f"{flag} is for files, not for standard input. Name a file after the tokenizer.")
    elif options.tokens or not options.output or options.output.suffix != ".parquet":
        raise TokgraftError("Files are encoded into Parquet: add `--output ids.parquet`. To print, use `< FILE`.")
    for flag in given(_BY_CHAT_TEMPLATE) if options.chat_template else ():
        raise TokgraftError(f"The chat template writes the special tokens itself. Leave {flag} out.")
    if options.cores is not None and options.cores < 1:
        raise TokgraftError("--cores must be at least 1.")


def _load(options: Namespace) -> tuple[Vocab, Encoder]:
    from tokgraft.families.codec import Codec, Sampler
    from tokgraft.formats import hub, loading

    vocab = loading.read(hub.locate(options.tokenizer), to_run=True)
    codec = Codec(vocab).literal if options.split_special_tokens else Codec(vocab)
    sampler = None if options.sample_alpha is None else Sampler(options.sample_alpha, options.nbest_size)
    template = codec.templates[False, options.add_special_tokens]
    if options.eos and not vocab.role("eos"):
        raise TokgraftError(
            "This tokenizer has no EOS token. Build it with `{token: ..., role: eos}`, or leave --eos out."
        )
    end = [vocab.ids[vocab.role("eos") or ""]] if options.eos else []

    def encode(texts: list[str]) -> list[list[int]]:
        rows = template.ids([codec.encode(texts, sampler)])
        return [row if row[-1:] == end else row + end for row in rows] if end else rows

    return vocab, encode


def _to_lines(options: Namespace) -> None:
    from tokgraft.cli import pipe

    vocab, encode = _load(options)
    tokens = vocab.tokens
    escapes = {ord(character): f"<0x{ord(character):02X}>" for character in " \t\n\r"}
    names = [token.translate(escapes) for token in tokens] if options.tokens else list(map(str, range(len(tokens))))
    for _, lines in pipe.read_batches():
        pipe.write_lines(" ".join([names[id] for id in ids]) for ids in encode(lines))


def _to_parquet(options: Namespace) -> None:
    from tokgraft.use.training_ids import chat_renderer, holds_ids, write_ids

    files, output = text_options.files("FILE", options.files, options), options.output
    if output.exists() and not holds_ids(output):
        raise TokgraftError(f"{output} exists, and holds something else than ids. Name another --output.")
    vocab, encode = _load(options)
    render = chat_renderer(vocab) if options.chat_template else None
    items = _items([file for file in files if file[0].resolve() != output.resolve()], options.chat_template)
    rows, ids = write_ids(output, items, encode, render, options.cores or os.process_cpu_count() or 1)
    print(f"{output}: {rows:,} documents, {ids:,} ids", file=sys.stderr)


def _items(files: list[tuple[Path, Source]], as_chats: bool) -> Iterator[Item]:
    from tqdm import tqdm

    from tokgraft.corpus.hub_data import shown
    from tokgraft.corpus.readers import read_records

    flattened = False
    with tqdm(unit=" documents", unit_scale=True, disable=None, leave=False) as bar:
        for path, source in files:
            name = shown(path)
            for number, record in enumerate(read_records(path, source, as_chats), 1):
                if record.text.strip() or (as_chats and record.chat and record.chat.messages):
                    flattened |= bool(record.chat) and not as_chats
                    bar.update()
                    yield f"{name}, record {number}", record
    if flattened:
        print("tokgraft: Chats were encoded as plain text, without roles. --chat-template keeps them.", file=sys.stderr)

"""tokgraft beside its rivals, on one corpus and base, in one run.

    python benchmarks/rivals.py TRAIN TEST BASE --sizes 4000 8000 16000 32000

The plain script runs if the base has a SentencePiece model, and bpe-continue (the `bench` extra) if it is byte-level.
Without BASE the sizes are whole vocabularies, and the rival is SentencePiece. Each is counted on TEST through the files
that it wrote. With --repeats the contenders take turns, each time from nothing, and the figures are medians.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from pathlib import Path

import contenders
from measuring import measure, tokgraft_build

from tokgraft.config.groups import Segmenter
from tokgraft.families.byte_level import ByteLevelBpe
from tokgraft.formats import hub, loading, stored
from tokgraft.formats.raw_ids import model_file
from tokgraft.report.usage import Encoding, Meter, TokenTexts


def rivals_on(base, scratch):
    """The name of each rival that applies, with the file that it extends. Making that file is not timed."""
    if base is None:
        return {"lossless_sentencepiece": ""}
    if isinstance(tokenizer := loading.read(base), ByteLevelBpe):
        tokenizer.save(folder := scratch / str(len(tokenizer.tokens)))
        return {"bpe_continue": str(folder / "tokenizer.json")}
    return {"plain_script": str(model)} if (model := model_file(base)) else {}


def counted(folder, size, texts):
    """The vocabulary size, tokens on the texts, and the share that straddle a word boundary."""
    path = folder / str(size)
    written = path.with_suffix(".model" if path.with_suffix(".model").exists() else ".json")
    tokenizer = stored.load(path) if path.is_dir() else loading.read(written)
    ids = tokenizer.processor.encode(texts) if tokenizer.processor else tokenizer.encode(texts)
    tokens, straddling = sum(map(len, ids)), Meter(Segmenter()).straddling(TokenTexts(tokenizer), Encoding.of(ids))
    return f"{len(tokenizer.tokens):,} | {tokens:,} | {straddling / tokens:.2%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("base", nargs="?")
    parser.add_argument("--sizes", type=int, nargs="+", default=[8000])
    parser.add_argument("--boundaries", nargs="*", default=["phrases"])
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--split", action="store_true", help="hold text out of TRAIN, as a default build does")
    parser.add_argument("--unlimited", action="store_true", help="lift min_documents and max_words")
    parser.add_argument("--rivals", nargs="*", help="only these, such as plain_script or bpe_continue; or none")
    options = parser.parse_args()
    train, base = str(options.train.resolve()), options.base and hub.locate(options.base).resolve()
    config = {"corpus": train} | ({} if options.split else {"heldout": str(options.test.resolve())})
    config |= {"base": str(base), "new_tokens": options.sizes} if base else {"vocab_size": options.sizes}
    config |= {"min_documents": 1, "max_words": None} if options.unlimited else {}

    with tempfile.TemporaryDirectory() as scratch:
        # Apart, because a process's peak of memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            rivals = pool.submit(rivals_on, base, Path(scratch)).result()
        rivals = {name: file for name, file in rivals.items() if options.rivals is None or name in options.rivals}
        costs, folders = defaultdict(list), {}
        for _, name in itertools.product(range(options.repeats), [*rivals, *options.boundaries]):
            folders[name] = out = Path(tempfile.mkdtemp(dir=scratch))
            if name in rivals:
                arguments = json.dumps([name, train, rivals[name], options.sizes, str(out)])
                costs[name].append(measure([sys.executable, contenders.__file__, arguments], out))
            else:
                costs[name].append(tokgraft_build(out, name, options.cores, **config, boundaries=name))
                folders[name] = out / "results" / name
        report(costs, folders, options.sizes, contenders.lines_of(options.test))
    for name, rival in itertools.product(options.boundaries, rivals):
        ratios = sorted(theirs.seconds / ours.seconds for ours, theirs in zip(costs[name], costs[rival], strict=True))
        spread = f"from {ratios[0]:.2f} to {ratios[-1]:.2f}"
        print(f"\n{name} is {statistics.median(ratios):.2f} times as fast as {rival} ({spread})")


def report(costs, folders, sizes, texts):
    print("| Contender | Wall s | CPU s | Peak MiB | Size | Vocabulary | Tokens | Straddling |\n" + "|---" * 8 + "|")
    for name, size in itertools.product(costs, sizes):
        wall, cpu, peak = map(statistics.median, zip(*map(astuple, costs[name]), strict=True))
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {peak:.0f} | {size} | {counted(folders[name], size, texts)} |")


if __name__ == "__main__":
    main()

"""tokgraft beside its rivals, on one corpus and base, in one run.

    python benchmarks/rivals.py TRAIN TEST BASE --sizes 4000 8000 16000 32000

The plain script runs if the base has a SentencePiece model, and continued BPE if it is a BPE. Without BASE the sizes
are whole vocabularies, and the rival is SentencePiece. Each is counted on TEST through the files that it wrote.

Learning is all from reading the corpus to having the tokens, without reading the base or writing files. Merging is
its last part, on text that is cut and encoded already: for tokgraft, the train job.
"""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path

import contenders
from measuring import logged_seconds, measure, tokgraft_build

from tokgraft.config.groups import Segmenter
from tokgraft.formats import hub, loading, stored
from tokgraft.formats.raw_ids import model_file
from tokgraft.report.usage import Encoding, Meter, TokenTexts


def rivals_on(base):
    """The name of each rival that applies, with the file that it extends."""
    if base is None:
        return {"lossless_sentencepiece": ""}
    found = {"plain_script": model_file(base), "continued_bpe": loading.read(base).merging and base}
    return {name: str(file) for name, file in found.items() if file}


def counted(folder, size, texts):
    """The vocabulary size, tokens on the texts, and the share that straddle a word boundary."""
    path = folder / str(size)
    tokenizer = stored.load(path) if path.is_dir() else loading.read(path.with_suffix(".model"))
    ids = tokenizer.processor.encode(texts) if tokenizer.processor else tokenizer.encode(texts)
    tokens, straddling = sum(map(len, ids)), Meter(Segmenter()).straddling(TokenTexts(tokenizer), Encoding.of(ids))
    return f"{len(tokenizer.tokens):,} | {tokens:,} | {straddling / tokens:.2%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("base", nargs="?")
    parser.add_argument("--sizes", type=int, nargs="+", default=[8000])
    parser.add_argument("--boundaries", nargs="+", default=["phrases"])
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--split", action="store_true", help="hold text out of TRAIN, as a default build does")
    parser.add_argument("--unlimited", action="store_true", help="lift min_documents and max_words")
    parser.add_argument("--rivals", nargs="*", help="only these, such as plain_script or continued_bpe; or none")
    options = parser.parse_args()
    train, base = str(options.train.resolve()), options.base and hub.locate(options.base).resolve()
    config = {"corpus": train} | ({} if options.split else {"heldout": str(options.test.resolve())})
    config |= {"base": str(base), "new_tokens": options.sizes} if base else {"vocab_size": options.sizes}
    config |= {"min_documents": 1, "max_words": None} if options.unlimited else {}

    with tempfile.TemporaryDirectory() as scratch:
        theirs, ours = {}, {}
        for name, file in rivals_on(base).items():
            if options.rivals is None or name in options.rivals:
                (out := Path(scratch, name)).mkdir()
                arguments = json.dumps([name, train, file, options.sizes, str(out)])
                cost = measure([sys.executable, contenders.__file__, arguments], out)
                theirs[name] = out, cost.seconds, *json.loads((out / "phases.json").read_text()), cost.mebibytes
        for name in options.boundaries:
            cost = tokgraft_build(Path(scratch), name, options.cores, **config, boundaries=name)
            out = Path(scratch, "results", name)
            learning = logged_seconds(out, "ingest", "sample") + logged_seconds(out, "segment", "train")
            ours[name] = out, cost.seconds, learning, logged_seconds(out, "train", "train"), cost.mebibytes
        report(theirs, ours, options.sizes, contenders.lines_of(options.test))


def report(theirs, ours, sizes, texts):
    print("| Contender | Wall s | Learning s | Merging s | Peak MiB | Size | Vocabulary | Tokens | Straddling |")
    print("|---" * 9 + "|")
    for name, (folder, *seconds, mebibytes) in (theirs | ours).items():
        for size in sizes:
            cells = (name, *(f"{each:.1f}" for each in seconds), mebibytes, size, counted(folder, size, texts))
            print("|", " | ".join(map(str, cells)), "|")
    print()
    for (name, (_, *own)), (rival, (_, *other)) in itertools.product(ours.items(), theirs.items()):
        ratios = zip(("wall", "learning", "merging", "memory"), own, other, strict=True)
        print(f"{name} over {rival}:", ", ".join(f"{what} {one / two:.2f}" for what, one, two in ratios))


if __name__ == "__main__":
    main()

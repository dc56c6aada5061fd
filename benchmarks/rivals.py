"""tokgraft beside two rivals, on one corpus and base, in one run.

    python benchmarks/rivals.py TRAIN TEST BASE --sizes 4000 8000 16000 32000

The plain script cuts the corpus with Python jieba, trains SentencePiece BPE for each size and appends the unseen
pieces; it needs a `.model` base. Continued BPE merges the base's tokens in plain Python; it needs a byte-level base.
Every contender runs as a process of its own and is counted on TEST through the files that it wrote.

Learning is all from reading the corpus to having the tokens, without reading the base or writing files. Merging is
its last part, on text that is cut and encoded already: for tokgraft, the train job.
"""

import argparse
import heapq
import io
import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from measuring import logged_seconds, measure, tokgraft_build


def lines_of(path):
    from tokgraft.text import read_lines

    return [line for line in read_lines(path) if line.strip()]


def plain_script(train, base, sizes, out):
    import jieba
    import sentencepiece
    from sentencepiece import sentencepiece_model_pb2 as pb

    jieba.setLogLevel("ERROR")
    started = time.perf_counter()
    words = [word for line in lines_of(train) for word in jieba.cut(line) if word.strip()]
    cut = time.perf_counter()
    for size in sizes:
        written = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(words),
            model_writer=written,
            model_type="bpe",
            vocab_size=size,
            add_dummy_prefix=False,
            num_threads=2,
            minloglevel=2,
        )
        model = pb.ModelProto.FromString(base.read_bytes())
        known = {piece.piece for piece in model.pieces}
        for piece in pb.ModelProto.FromString(written.getvalue()).pieces:
            if piece.piece not in known:
                model.pieces.add(piece=piece.piece, score=0)
        (out / f"{size}.model").write_bytes(model.SerializeToString())
    return time.perf_counter() - started, time.perf_counter() - cut


def continued_bpe(train, base, sizes, out):
    from tokgraft.families import formats
    from tokgraft.ranking import Learned

    tokenizer = formats.read(base)
    started = time.perf_counter()
    counted = Counter(piece for line in lines_of(train) for piece in tokenizer.pre_tokens(line))
    words, counts = [tokenizer.symbols(piece) for piece in counted], list(counted.values())
    cut = time.perf_counter()
    pairs, holders = Counter(), defaultdict(set)
    for at, word in enumerate(words):
        for pair in pairwise(word):
            pairs[pair] += counts[at]
            holders[pair].add(at)
    heap, learned = [(-count, pair) for pair, count in pairs.items()], {}
    heapq.heapify(heap)
    while heap and len(learned) < max(sizes):
        count, pair = heapq.heappop(heap)
        if pairs[pair] != -count or not count or (new := "".join(pair)) in tokenizer.ids:
            continue
        learned.setdefault(new, Learned(new, order=len(learned)))
        changed = set()
        for at in holders.pop(pair):
            old, merged = words[at], []
            for symbol in old:
                merged[-1:] = [new] if merged and (merged[-1], symbol) == pair else [*merged[-1:], symbol]
            words[at] = merged
            for each in pairwise(old):
                pairs[each] -= counts[at]
            for each in pairwise(merged):
                pairs[each] += counts[at]
                holders[each].add(at)
            changed.update(set(pairwise(old)) ^ set(pairwise(merged)))
        for each in changed:
            heapq.heappush(heap, (-pairs[each], each))
    ended = time.perf_counter()
    for size in sizes:
        tokenizer.graft(list(learned.values())[:size]).save(out / str(size))
    return ended - started, ended - cut


def counted(path, texts):
    """The vocabulary size, tokens on the texts, and the share that straddle a word boundary."""
    from tokgraft import families
    from tokgraft.families import formats
    from tokgraft.report.usage import straddle_share

    tokenizer = families.load(path) if path.is_dir() else formats.read(path)
    ids = tokenizer.processor.encode(texts) if tokenizer.processor else tokenizer.encode(texts)
    return f"{len(tokenizer.tokens):,} | {sum(map(len, ids)):,} | {straddle_share(tokenizer, ids):.2%}"


def main():
    from tokgraft import hub

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("base")
    parser.add_argument("--sizes", type=int, nargs="+", default=[8000])
    parser.add_argument("--boundaries", nargs="+", default=["phrases"])
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--split", action="store_true", help="hold text out of TRAIN, as a default build does")
    parser.add_argument("--no-rival", action="store_true")
    options = parser.parse_args()
    train, base, texts = options.train.resolve(), hub.locate(options.base).resolve(), lines_of(options.test)

    def show(name, cost, phases, results):
        for size, path in zip(options.sizes, results, strict=True):
            times = (f"{seconds:.1f}" for seconds in (cost.seconds, *phases))
            cells = (name, *times, cost.mebibytes, size, counted(path, texts))
            print("|", " | ".join(map(str, cells)), "|", flush=True)

    print("| Contender | Wall s | Learning s | Merging s | Peak MiB | Size | Vocabulary | Tokens | Straddling |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        out, ratios = Path(scratch), []
        rival, suffix = (plain_script, ".model") if base.suffix == ".model" else (continued_bpe, "")
        if not options.no_rival:
            arguments = json.dumps([rival.__name__, str(train), str(base), options.sizes, scratch])
            theirs = measure([sys.executable, Path(__file__).resolve(), "--rival", arguments], out)
            their_phases = json.loads((out / "phases.json").read_text())
            show(rival.__name__, theirs, their_phases, [out / f"{size}{suffix}" for size in options.sizes])
        for boundaries in options.boundaries:
            config = {"corpus": str(train), "base": str(base), "new_tokens": options.sizes, "boundaries": boundaries}
            config |= {} if options.split else {"heldout": str(options.test.resolve())}
            ours, results = tokgraft_build(out, boundaries, options.cores, **config), out / "results" / boundaries
            learning = logged_seconds(results, "ingest", "sample") + logged_seconds(results, "segment", "train")
            merging = logged_seconds(results, "train", "train")
            show(f"tokgraft, {boundaries}", ours, (learning, merging), [results / str(size) for size in options.sizes])
            if not options.no_rival:
                ratios.append(
                    f"{boundaries} over the rival: wall {ours.seconds / theirs.seconds:.2f}, "
                    f"learning {learning / their_phases[0]:.2f}, merging {merging / their_phases[1]:.2f}, "
                    f"memory {ours.mebibytes / theirs.mebibytes:.2f}"
                )
        print("", *ratios, sep="\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--rival"]:
        name, train, base, sizes, out = json.loads(sys.argv[2])
        Path(out, "phases.json").write_text(json.dumps(globals()[name](Path(train), Path(base), sizes, Path(out))))
    else:
        main()

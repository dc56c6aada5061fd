"""What taking tokens out of a base does to some texts, and the CPU time that it takes to choose them.

    python benchmarks/removal.py BASE TRAIN TEST OTHER... --replace 16000 --trim 100000

Builds `mode: add` and `mode: replace` with so many tokens, and `mode: trim` with so many fewer. Tokens are counted on
TEST and on each OTHER through the files that were written.
"""

import argparse
import tempfile
import time
from pathlib import Path

from measuring import tokgraft_build

from tokgraft.families.removing import staying
from tokgraft.formats import hub, loading
from tokgraft.learn.counting import count_uses
from tokgraft.learn.removal import rank_removals
from tokgraft.util.text import read_lines


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base")
    parser.add_argument("train", type=Path)
    parser.add_argument("texts", type=Path, nargs="+")
    parser.add_argument("--replace", type=int, default=16_000)
    parser.add_argument("--trim", type=int, default=100_000)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    path = hub.locate(options.base).resolve()
    base, texts = loading.read(path), [list(read_lines(each)) for each in options.texts]

    started = time.process_time()
    counts = count_uses(base, [(1, read_lines(options.train))])
    counted = time.process_time()
    rank_removals(base, counts, staying(base, [], lossless=False))
    print(f"CPU seconds: {counted - started:.1f} to count, {time.process_time() - counted:.1f} to rank\n")

    def show(name, tokenizer, seconds):
        cells = [name, seconds, *(f"{sum(map(len, tokenizer.encode(lines))):,}" for lines in texts)]
        print("|", " | ".join(cells), "|", flush=True)

    print(
        "| Build | Wall s |", " | ".join(each.name for each in options.texts), "|\n" + "|---" * (len(texts) + 2) + "|"
    )
    show("none", base, "")
    config = {"base": str(path), "corpus": str(options.train.resolve()), "heldout": str(options.texts[0].resolve())}
    sizes = {"add": options.replace, "replace": options.replace, "trim": len(base.tokens) - options.trim}
    with tempfile.TemporaryDirectory() as scratch:
        for mode, size in sizes.items():
            asked = {"vocab_size" if mode == "trim" else "new_tokens": size}
            cost = tokgraft_build(Path(scratch), mode, options.cores, **config, **asked, mode=mode)
            show(mode, loading.read(Path(scratch, "results", mode, str(size))), f"{cost.seconds:.1f}")


if __name__ == "__main__":
    main()

"""Time and memory of a default build as the corpus grows, and of reruns.

    python benchmarks/scale.py BASE CORPUS... --megabytes 10 100 1000

Each input is the corpora's lines, again and again until it has its size. From the second round on a line ends with
the round's number, so that no two documents are equal. Two more inputs are one line of 10 MB each: the corpora's
letters without punctuation, and one repeated character.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from measuring import tokgraft_build

from tokgraft.formats import hub
from tokgraft.util.text import read_lines


def write_corpus(path, corpora, megabytes):
    with path.open("wb") as file:
        for number in itertools.count():
            for line in itertools.chain.from_iterable(map(read_lines, corpora)):
                if file.tell() >= megabytes * 1e6:
                    return
                file.write(f"{line} {number}\n".encode() if number else f"{line}\n".encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base")
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, first = Path(scratch), None
        config = {"corpus": "corpus.txt", "base": str(hub.locate(options.base).resolve()), "new_tokens": [8000]}

        def run(label, **changes):
            nonlocal first
            cost = tokgraft_build(folder, "scale", options.cores, **config | changes)
            first = first or cost
            print(
                f"| {label} | {cost.seconds:.1f} | {cost.seconds / first.seconds:.2f} | {cost.mebibytes} |", flush=True
            )

        print("| Build | Wall s | ÷ first | Peak MiB |\n|---|---|---|---|")
        for megabytes in options.megabytes:
            write_corpus(folder / "corpus.txt", options.corpora, megabytes)
            run(f"{megabytes} MB")
            if megabytes == options.megabytes[0]:
                run("again, with nothing to do")
                run("with one more special token", special_tokens=["<|tool|>"])
                letters = "".join(filter(str.isalpha, (folder / "corpus.txt").read_text("utf-8")))
        for label, text in (("without punctuation", letters), ("of one character", "哈")):
            line = (text * (10**7 // len(text.encode()) + 1)).encode()[: 10**7].decode(errors="ignore")
            (folder / "corpus.txt").write_text(line, "utf-8")
            run(f"one 10 MB line {label}")


if __name__ == "__main__":
    main()

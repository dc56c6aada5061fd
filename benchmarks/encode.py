"""How many times faster a batch call of `tokgraft.Tokenizer` is than `AutoTokenizer`'s, on the same folders.

    python benchmarks/encode.py FOLDER... [--chinese FILE] [--english FILE]

Short texts have 40 characters and long ones 4,000. Each figure is the ratio of the best times of five alternating
runs, by the clock and in CPU time. The exit status is 1 if any ids differ, or a ratio by the clock is below 2.
"""

import argparse
import sys
import time
from pathlib import Path

from transformers import AutoTokenizer

from tokgraft import Tokenizer
from tokgraft.util.text import read_lines

DATA = Path(__file__).parent.parent / "examples" / "data"
LENGTHS = {"short": 40, "long": 4000}
CHARACTERS = 200_000


def batch(path, length):
    text = " ".join(read_lines(path))
    text *= CHARACTERS // len(text) + 1
    return [text[start : start + length] for start in range(0, CHARACTERS, length)]


def timed(tokenizer, texts, options):
    clock, cpu = time.perf_counter(), time.process_time()
    tokenizer(texts, **options)
    return time.perf_counter() - clock, time.process_time() - cpu


def ratios(ours, auto, texts, options):
    if dict(ours(texts, **options)) != dict(auto(texts, **options)):
        sys.exit("The two tokenizers give different results.")
    runs = [(*timed(auto, texts, options), *timed(ours, texts, options)) for _ in range(5)]
    auto_clock, auto_cpu, our_clock, our_cpu = map(min, zip(*runs, strict=True))
    return auto_clock / our_clock, auto_cpu / our_cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--chinese", type=Path, default=DATA / "medical-zh.txt")
    parser.add_argument("--english", type=Path, default=DATA / "english.txt")
    parser.add_argument("--pad", action="store_true", help="also pad, and truncate to 512 tokens")
    arguments = parser.parse_args()
    options = {"verbose": False} | ({"padding": True, "truncation": True, "max_length": 512} if arguments.pad else {})
    corpora = {"Chinese": arguments.chinese, "English": arguments.english}
    batches = {f"{name}, {size}": batch(path, LENGTHS[size]) for name, path in corpora.items() for size in LENGTHS}

    print("| Folder | " + " | ".join(batches) + " |\n|---" + "|---" * len(batches) + "|")
    lowest = float("inf")
    for folder in arguments.folders:
        ours, auto = Tokenizer.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
        ours.pad_token = auto.pad_token = auto.pad_token or auto.unk_token
        found = [ratios(ours, auto, texts, options) for texts in batches.values()]
        print(f"| {folder} | " + " | ".join(f"{clock:.1f} ({cpu:.1f} CPU)" for clock, cpu in found) + " |", flush=True)
        lowest = min(lowest, *(clock for clock, _ in found))
    return int(lowest < 2)


if __name__ == "__main__":
    sys.exit(main())

"""Measure checkpoints against their base, and time what they write.

    python benchmarks/calibration.py BASE TEST.txt MODEL... [--protect OTHER.txt]

Each MODEL is a results/NAME/SIZE/model that was built on BASE. Characters a second are for one reply
at a time, and are compared with the base's in the same run.
"""

import argparse
import time
from pathlib import Path

import torch

from tokgraft.artifact.folder import Artifact
from tokgraft.families.vocab import Vocab
from tokgraft.formats import hub, loading
from tokgraft.model import generation, quality, running
from tokgraft.model.judgement import describe
from tokgraft.model.material import Material
from tokgraft.model.source import read_source
from tokgraft.util.text import read_lines


def characters_a_second(folder: Path, tokenizer: Vocab, prompts: list[str], steps: int) -> float:
    model, size = running.load(folder), len(tokenizer.tokens)
    encoded = [running.task_of(model, tokenizer).before + ids for ids in tokenizer.encode(prompts)]
    generation.continuations(model, encoded[:1], 4, size)
    started = time.perf_counter()
    written = [generation.continuations(model, [ids], steps, size)[0] for ids in encoded]
    return sum(map(len, tokenizer.backend.decode_batch(written))) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base")
    parser.add_argument("test", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--protect", type=Path)
    parser.add_argument("--replies", type=int, default=8, help="how many are timed")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    weights = hub.locate(options.base)
    files = {"heldout": options.test, "protected": options.protect}
    measured = {name: list(filter(None, map(str.strip, read_lines(file)))) for name, file in files.items() if file}
    base, source = loading.read(weights), read_source(weights)
    prompts = quality.Sample.of(measured["heldout"], options.replies).prompts
    usual = None
    for folder in options.models:
        built = Artifact.load(folder)
        qualities, _ = quality.measure(source, base, folder, built, Material([], measured), options.threads)
        print(folder)
        for name, each in qualities.items():
            print(f"  {name}: {describe(each)}")
            if wrote := each.writing:
                print(f"    {wrote.per_step / wrote.best_per_step:.0%} of the possible text a step", end="; ")
                print(f"surprise {wrote.surprise:.3f} (base {wrote.base_surprise:.3f})")
        if qualities["heldout"].writing and prompts:
            usual = usual or characters_a_second(weights, base, prompts, 48)
            speed = characters_a_second(folder, built.vocab, prompts, 48)
            print(f"  {speed:.0f} characters a second (base {usual:.0f}): {speed / usual:.2f} times", flush=True)


if __name__ == "__main__":
    main()

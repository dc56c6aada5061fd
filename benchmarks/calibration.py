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


def characters_a_second(folders: list[Path], tokenizers: list[Vocab], prompts: list[str]) -> list[float]:
    """The models take turns, so that whatever else the machine does slows them alike."""
    models, characters, seconds = list(map(running.load, folders)), [0] * len(folders), [0.0] * len(folders)
    for number, prompt in enumerate([prompts[0], *prompts]):
        for at, (model, tokenizer) in enumerate(zip(models, tokenizers, strict=True)):
            ids = running.task_of(model, tokenizer).before + tokenizer.encode([prompt])[0]
            started = time.perf_counter()
            (written,) = generation.continuations(model, [ids], 48 if number else 2, len(tokenizer.tokens))
            if number:  # The first turn warms up.
                seconds[at] += time.perf_counter() - started
                characters[at] += len(tokenizer.backend.decode(written))
    return [count / taken for count, taken in zip(characters, seconds, strict=True)]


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
    for folder in options.models:
        built = Artifact.load(folder)
        qualities, _ = quality.measure(source, base, folder, built, Material([], measured), options.threads)
        print(folder)
        for name, each in qualities.items():
            print(f"  {name}: {describe(each)}")
            if wrote := each.writing:
                print(f"    {wrote.per_step / wrote.best_per_step:.0%} of the possible text a step", end="; ")
                print(f"surprise {wrote.surprise:.3f} (base {wrote.base_surprise:.3f})")
    if options.replies and qualities["heldout"].writing:
        folders, prompts = [weights, *options.models], quality.Sample.of(measured["heldout"], options.replies).prompts
        speeds = characters_a_second(folders, list(map(loading.read, folders)), prompts)
        for name, speed in zip([options.base, *options.models], speeds, strict=True):
            print(f"{name}: {speed:.0f} characters a second, {speed / speeds[0]:.2f} times the base's")


if __name__ == "__main__":
    main()

"""Bits per byte with each rule for the new rows, before any training.

    python benchmarks/embeddings.py BASE results/NAME/SIZE TRAIN.txt TEST.txt

The folder was built on BASE from TRAIN.txt. Each output line is one way.
"""

import argparse
import copy
from pathlib import Path

import torch

from tokgraft.checkpoint import extend
from tokgraft.families.vocab import Vocab
from tokgraft.formats import hub, loading, stored
from tokgraft.model import running, scoring
from tokgraft.model.architecture import UNTIABLE
from tokgraft.util.text import read_lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base")
    for name in ("folder", "train", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--passages", type=int, default=32)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    source = hub.locate(options.base)
    if not Path(options.base).exists():
        hub.download(options.base, source.name, ["model*.safetensors*"])
    base, tokenizer, original = loading.read(source), stored.load(options.folder), running.load(source)
    texts, test = (list(filter(None, map(str.strip, read_lines(path)))) for path in (options.train, options.test))
    sample = scoring.passages(test, options.passages)

    task = running.task_of(original, tokenizer)

    def score(model, by: Vocab = tokenizer) -> str:
        return f"{scoring.bits_per_byte(model, task, by, sample):.3f}"

    ways = {"mean": {"input": "mean", "output": "mean"}, "default": {}}
    if original.config.tie_word_embeddings and original.config.model_type in UNTIABLE:
        ways["untied"] = {"untie": True}
    print("way\tbits per byte")
    print(f"base\t{score(original, base)}", flush=True)
    for name, chosen in ways.items():
        model = copy.deepcopy(original)
        extend(model, options.folder, texts=texts, **chosen)
        print(f"{name}\t{score(model)}", flush=True)


if __name__ == "__main__":
    main()

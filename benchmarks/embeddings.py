"""Bits per byte with each way to make the new rows.

    python benchmarks/embeddings.py BASE results/NAME/SIZE TRAIN.txt TEST.txt [--calibrate STEPS] [--finetune STEPS]

The folder was built on BASE from TRAIN.txt. Each output line is one way. Without `--calibrate` the ways
are the rules; with it they are the mean of the parts and the calibrated default.
"""

import argparse
import copy
import itertools
import time
from pathlib import Path

import torch

from tokgraft.checkpoint import extend
from tokgraft.families.vocab import Vocab
from tokgraft.formats import hub, loading, stored
from tokgraft.model import calibration, scoring
from tokgraft.model.architecture import UNTIABLE
from tokgraft.model.tasks import Task, kind_of
from tokgraft.util.text import read_lines


def finetune(model, task: Task, tokenizer: Vocab, texts: list[str], steps: int) -> None:
    """AdamW at 1e-4 on every weight in float32, with five steps of warm-up and a linear decay; 256 tokens a step."""
    half = model.dtype == torch.bfloat16
    optimizer = torch.optim.AdamW(model.float().parameters(), lr=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 5, 1 - step / steps))
    # Reversed, the texts come in another order than calibration saw them in.
    for batch, _ in itertools.islice(calibration.batches(tokenizer, texts[::-1], 2, 128), steps):
        with torch.autocast(model.device.type, torch.bfloat16, enabled=half):
            loss = scoring.loss(model, task, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base")
    for name in ("folder", "train", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--calibrate", type=int, metavar="STEPS")
    parser.add_argument("--finetune", type=int, metavar="STEPS")
    parser.add_argument("--passages", type=int, default=32)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    source = hub.locate(options.base)
    if not Path(options.base).exists():
        hub.download(options.base, source.name, ["model*.safetensors*"])
    base, tokenizer, original = loading.read(source), stored.load(options.folder), calibration.load(source)
    texts, test = (list(filter(None, map(str.strip, read_lines(path)))) for path in (options.train, options.test))
    sample = scoring.passages(test, options.passages)

    task = Task.of(kind_of(original.config.to_dict(), type(original).__name__), tokenizer)

    def score(model, by: Vocab = tokenizer) -> str:
        return f"{scoring.bits_per_byte(model, task, by, sample):.3f}"

    ways = {"mean": {"input": "mean", "output": "mean"}}
    if options.calibrate:
        ways["calibrated"] = {"calibrate": True, "steps": options.calibrate}
    else:
        ways["default"] = {}
        if original.config.tie_word_embeddings and original.config.model_type in UNTIABLE:
            ways["untied"] = {"untie": True}
    print("way\tbits per byte\tCPU seconds\tafter fine-tuning")
    print(f"base\t{score(original, base)}", flush=True)
    for name, chosen in ways.items():
        model, started = copy.deepcopy(original), time.process_time()
        extend(model, options.folder, texts=texts, **chosen)
        seconds = time.process_time() - started
        print(f"{name}\t{score(model)}\t{seconds:.0f}", end="", flush=True)
        if options.finetune:
            finetune(model, task, tokenizer, texts, options.finetune)
            print(f"\t{score(model)}", end="")
        print(flush=True)


if __name__ == "__main__":
    main()

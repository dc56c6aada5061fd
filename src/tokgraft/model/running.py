"""Load a model where it runs fastest, and run it on lists of ids. Needs torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.model import trial
from tokgraft.model.source import read_source
from tokgraft.model.tasks import Example, Task, kind_of

_LOADERS = {"causal": "AutoModelForCausalLM", "masked": "AutoModelForMaskedLM", "vectors": "AutoModel"}


def load(folder: Path) -> Any:
    """In half precision on a GPU. On a CPU in float32, unless it is stored in bfloat16 and the CPU is good at that."""
    source = read_source(folder)
    base, device = source.model, torch.accelerator.current_accelerator(check_available=True)
    stored = source.tensors[base.layout.inputs[0]].dtype
    if device is not None:
        dtype = torch.float16 if stored == "F16" else torch.bfloat16
    elif stored == "BF16" and any(have for name, have in torch.cpu.get_capabilities().items() if "bf16" in name):
        dtype = torch.bfloat16
    else:
        dtype = torch.float32
    auto = _LOADERS.get(kind_of(base.config, base.class_name), "AutoModelForSeq2SeqLM")
    with enough_memory():
        return trial.load(folder, base.class_name, auto, dtype).to(device or "cpu")


def task_of(model: Any, tokenizer: Vocab) -> Task:
    return Task.of(kind_of(model.config.to_dict(), type(model).__name__), tokenizer)


def stacks(model: Any, examples: Sequence[Example]) -> list[list[list[int]]]:
    """The ids that the model reads, and those that its decoder reads if it has one of its own."""
    shown = [example.shown for example in examples]
    if not examples[0].target:
        return [shown]
    start = model.generation_config.decoder_start_token_id
    start = examples[0].target[0] if start is None else start
    return [shown, [[start, *example.target[:-1]] for example in examples]]


def run(model: Any, inputs: Sequence[Sequence[Sequence[int]]], **options: Any) -> Any:
    """The model's outputs for `stacks`, which are padded on the right."""
    for prefix, rows in zip(("", "decoder_"), inputs, strict=False):
        options[f"{prefix}input_ids"] = padded(rows, 0, model.device)
        options[f"{prefix}attention_mask"] = padded([[1] * len(row) for row in rows], 0, model.device)
    return model(**options, **({"use_cache": False} if model.can_generate() else {}), return_dict=True)


def padded(rows: Sequence[Sequence[int]], filler: int, device: torch.device) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], dtype=torch.long, device=device)


def states(outputs: Any) -> list[Sequence[torch.Tensor]]:
    """For each of `stacks`, its hidden states from the first layer to the last."""
    return [
        outputs[key] for key in ("encoder_hidden_states", "hidden_states", "decoder_hidden_states") if key in outputs
    ]


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise TokgraftError(
            "The GPU ran out of memory. Lower `batch`, or load the model across GPUs and call "
            "`tokgraft.checkpoint.extend`."
        ) from None

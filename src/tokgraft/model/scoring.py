"""A model's loss on text, in bits per byte, which can be compared between tokenizers."""

import math
import random
from collections.abc import Sequence
from typing import Any

import torch

from tokgraft.families.vocab import Vocab
from tokgraft.model.tasks import UNSCORED, Task

_BYTES = 480
"""In a passage. Even at one token a byte, it fits into BERT's 512 positions."""


def passages(documents: Sequence[str], count: int = 32) -> list[str]:
    """The beginnings of randomly chosen documents, with short ones packed together."""
    packed = [b""]
    for document in random.Random(0).sample(documents, len(documents)):
        start = document.encode()[:_BYTES]
        if packed[-1] and len(packed[-1]) + len(start) >= _BYTES:
            if len(packed) == count:
                break
            packed.append(b"")
        packed[-1] += b"\n" * bool(packed[-1]) + start
    return [passage.decode(errors="ignore") for passage in packed if passage]


def loss(model: Any, task: Task, batch: Sequence[Sequence[int]], size: int | None = None) -> torch.Tensor:
    """Nats for a token, on average over texts of one length. With `size`, the model has only so many ids."""
    shown, target, scored = (
        torch.tensor(part, device=model.device) for part in zip(*map(task.example, batch), strict=True)
    )
    decoder = {"decoder_input_ids": model.prepare_decoder_input_ids_from_labels(target)} if target.numel() else {}
    cache = {} if task.kind == "masked" else {"use_cache": False}
    logits = model(input_ids=shown, **decoder, **cache).logits
    logits = logits if size is None else logits[..., :size]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), scored.flatten(), ignore_index=UNSCORED)


def bits_per_byte(model: Any, task: Task, tokenizer: Vocab, texts: Sequence[str]) -> float:
    """Rows that belong to no token are left out."""
    size = len(tokenizer.tokens)
    with torch.no_grad():
        nats = sum(len(ids) * loss(model, task, [ids], size).item() for ids in tokenizer.encode(texts) if ids)
    return nats / math.log(2) / sum(len(text.encode()) for text in texts)

"""A model's loss on text, in bits per byte, which can be compared between tokenizers."""

import math
import random
from collections.abc import Sequence
from typing import Any

import torch

from tokgraft.families.vocab import Vocab
from tokgraft.model.running import run, stacks
from tokgraft.model.tasks import UNSCORED, Task

PASSAGES = 24
_BYTES = 480
"""In a passage. Even at one token a byte, it fits into BERT's 512 positions."""


def passages(documents: Sequence[str], count: int = PASSAGES) -> list[str]:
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


@torch.no_grad()
def predict(model: Any, task: Task, ids: Sequence[int], size: int) -> tuple[torch.Tensor, float]:
    """The log probabilities of the first `size` ids wherever a text is scored, and the nats of the whole text."""
    example = task.example(ids)
    scored = torch.tensor(example.scored, device=model.device)
    logits = run(model, stacks(model, [example])).logits[0, scored != UNSCORED, :size]
    chances = logits.float().log_softmax(-1)
    return chances, len(ids) * torch.nn.functional.nll_loss(chances, scored[scored != UNSCORED]).item()


def bits_per_byte(model: Any, task: Task, tokenizer: Vocab, texts: Sequence[str]) -> float:
    """Rows that belong to no token are left out."""
    size = len(tokenizer.tokens)
    return per_byte(sum(predict(model, task, ids, size)[1] for ids in tokenizer.encode(texts) if ids), texts)


def per_byte(nats: float, texts: Sequence[str]) -> float:
    return nats / math.log(2) / sum(len(text.encode()) for text in texts)

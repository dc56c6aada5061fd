"""Run the same weights twice: on the new tokens as the student, and on their parts as the teacher."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tokgraft.model.calibration.adapter import layers_of
from tokgraft.model.calibration.learned import LearnedTokens
from tokgraft.model.running import run, states

_TAPS = (0.5, 0.7, 0.9, 1)
"""The depths at which states are compared. In earlier layers the student can't yet have caught up."""
_SHALLOW = 0.27

Stack = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Reading:
    taps: list[list[Tensor]]
    """For each stack of the model, its states at some depths."""
    last: Tensor | None = None
    """What the head was given."""
    following: Tensor | None = None
    """What it was given after the first part of the next token, if the model reads from left to right."""


class _Reached(Exception):
    pass


def head_of(model: Any) -> Any:
    """The layer that gives a logit for each token, if there is one."""
    layer, rows = model.get_output_embeddings(), model.config.get_text_config().vocab_size
    return layer if isinstance(layer, torch.nn.Linear) and len(layer.weight) == rows else None


def read(model: Any, stacks: Sequence[Stack], shallow: bool = False) -> Reading:
    """A `shallow` reading stops after the first layers. None computes logits."""
    given: list[Tensor] = []

    def stop(_: Any, __: Any, output: Any) -> None:
        given.append((output[0] if isinstance(output, tuple) else output).to(model.device))
        raise _Reached

    def note(last: Tensor) -> Tensor:
        given.append(last.to(model.device))  # A model may lie across several.
        return last[..., :1]

    with ExitStack() as undo:
        if shallow:
            layers = layers_of(model)
            undo.enter_context(layers[int(_SHALLOW * (len(layers) - 1))].register_forward_hook(stop))
        elif head := head_of(model):
            undo.enter_context(_replacing_forward(head, note))
        try:
            found = states(run(model, stacks, output_hidden_states=not shallow))
        except _Reached:
            return Reading([[given.pop()]])
    taps = [[each[at] for at in sorted({max(round(tap * (len(each) - 1)), 1) for tap in _TAPS})] for each in found]
    return Reading(taps, given[0] if given else None)


@torch.no_grad()
def taught(model: Any, stacks: Sequence[Stack], learned: LearnedTokens, causal: bool, shallow: bool) -> Reading:
    """The teacher's reading, with one state for each of the student's tokens.

    That is the state of its last part. Where a stack sees the text that follows too, it is the mean of its parts'.
    """
    reading = read(model, [list(map(learned.expand, stack)) for stack in stacks], shallow)
    ordered = [causal or n > 0 for n in range(len(stacks))]
    pools = [
        _pool(stack, learned, slice(-1, None) if each else slice(None))
        for stack, each in zip(stacks, ordered, strict=True)
    ]
    taps = [[pool.to(tap) @ tap for tap in each] for pool, each in zip(pools, reading.taps, strict=False)]
    if (last := reading.last) is None:
        return Reading(taps)
    following = _pool(stacks[-1], learned, slice(1))[:, 1:].to(last) @ last if ordered[-1] else None
    return Reading(taps, pools[-1].to(last) @ last, following)


def _pool(stack: Stack, learned: LearnedTokens, which: slice) -> Tensor:
    """Weights that take the mean over some parts of each token."""
    pool = torch.zeros(len(stack), max(map(len, stack)), max(len(learned.expand(ids)) for ids in stack))
    for rows, ids in zip(pool.numpy(), stack, strict=True):
        start = 0
        for row, parts in zip(rows, learned.spell(ids), strict=False):
            row[start : (start := start + len(parts))][which] = 1 / len(parts[which])
    return pool


@contextmanager
def _replacing_forward(module: Any, forward: Any) -> Iterator[None]:
    own = vars(module).get("forward")  # accelerate puts one there.
    module.forward = forward
    try:
        yield
    finally:
        del module.forward
        if own:
            module.forward = own

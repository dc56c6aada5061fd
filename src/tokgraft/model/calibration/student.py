"""All that calibration trains, and its loss. The model's own weights don't change until it has ended."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tokgraft.config.groups import CheckpointOptions
from tokgraft.model.calibration.adapter import Adapter, adaptable
from tokgraft.model.calibration.choices import Choices
from tokgraft.model.calibration.head import OwnHead, TiedHead
from tokgraft.model.calibration.inputs import InputRows
from tokgraft.model.calibration.learned import LearnedTokens
from tokgraft.model.calibration.lessons import Batch, Lessons
from tokgraft.model.calibration.teacher import Reading, Stack, head_of, read, taught
from tokgraft.model.running import padded, run, stacks
from tokgraft.model.tasks import UNSCORED, Example, Task

_STATES = 4
"""The weight of the distance between states, beside losses in nats."""
_BESIDE_VECTORS = 0.1
"""What is left of that weight where the vectors of whole texts matter."""
_MISREAD = 0.8
"""The distance from the teacher's last state at which a token is not understood. Unrelated states are at 1.4."""


class Student(torch.nn.Module):  # type: ignore[misc]
    def __init__(
        self,
        model: Any,
        task: Task,
        learned: LearnedTokens,
        kept: list[int],
        lessons: Lessons,
        options: CheckpointOptions,
        editable: Callable[[Tensor], bool],
    ) -> None:
        super().__init__()
        self._run, self._task, self._learned = [model], task, learned  # In a list, the model is no part of our state.
        self._kept = kept
        self._embedding = weight = model.get_input_embeddings().weight.data
        self._places = torch.full((len(weight),), -1, device=weight.device)
        self._places[learned.ids] = torch.arange(len(learned.ids), device=weight.device)
        self.inputs = InputRows(weight, learned, kept)
        self._layers = [] if options.frozen or task.kind != "causal" else adaptable(model, editable)
        chance = torch.Generator().manual_seed(0)
        self.adapters = torch.nn.ModuleList(Adapter(layer, chance) for layer in self._layers)
        self.head = self._head(lessons, options.frozen) if task.writes and options.writes else None
        self.misread = torch.nn.Buffer(self.inputs.start.new_full((len(learned.ids),), torch.inf))
        self._used: tuple[Tensor, Tensor, Tensor]
        self._examples = 0

    @property
    def model(self) -> Any:
        return self._run[0]

    def rates(self) -> list[tuple[Tensor, float]]:
        """The parameters that Adam trains."""
        rates = self.inputs.rates() + (self.head.rates() if isinstance(self.head, OwnHead) else [])
        return rates + [rate for each in self.adapters for rate in each.rates(self.inputs.start.shape[1])]

    def loss(self, batch: Batch, shallow: bool = False) -> Tensor:
        examples = list(map(self._task.example, batch))
        inputs, causal = stacks(self.model, examples), self._task.kind == "causal"
        teacher = taught(self.model, inputs, self._learned, causal, shallow)
        student = self._read(inputs, shallow)
        distances = []
        for stack, found, expected in zip(inputs, student.taps, teacher.taps, strict=False):
            ids = padded(stack, -1, found[0].device)
            ids[:, :causal] = -1  # The first state is huge, and the same for both.
            distances += [_distance(one, other, ids >= 0) for one, other in zip(found, expected, strict=True)]
        loss = _STATES * torch.stack([each.sum() / max(len(each), 1) for each in distances]).mean()
        if self._task.kind == "vectors":
            loss = _BESIDE_VECTORS * loss + self._between_vectors(inputs[0], student, teacher)
        if shallow:
            return loss
        if self.training:
            self._note_misreading(ids[ids >= 0], distances[-1].detach())
        return loss + self._writing(self.head, student, teacher, examples) if self.head else loss

    def learn(self, rate: float, step: int, scale: float) -> bool:
        """Use the gradients of `scale` times the last loss, unless they have overflowed."""
        which, read, rows = self._used
        gradient = torch.zeros_like(rows) if rows.grad is None else rows.grad
        if not all(each.isfinite().all() for each in (gradient, *(p.grad for p in self.adapters[:1].parameters()))):
            return False
        self.inputs.learn(which, gradient, read, rate, step)
        if isinstance(self.head, OwnHead) and self.head.own.grad is not None:
            self.head.learn(self._examples / scale, rate)
        return True

    def bar_poor_tokens(self) -> None:
        """A model that writes a token must read it next, and it can't have learned to write one that it never met."""
        if isinstance(self.head, OwnHead):
            self.head.choices.barred[: len(self.misread)] = self.misread > _MISREAD

    @torch.no_grad()
    def changes(self) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
        """Each tensor of the model that is to change, with its `Change`."""
        ids = torch.tensor(self._learned.ids)
        yield self.model.get_input_embeddings().weight, {"ids": ids, "rows": self.inputs(torch.arange(len(ids)))}
        for layer, adapter in zip(self._layers, self.adapters, strict=True):
            yield layer.weight, adapter.factors()
        if isinstance(self.head, OwnHead):
            yield from self.head.changes(head_of(self.model), self._kept)

    def _head(self, lessons: Lessons, frozen: bool) -> TiedHead | None:
        if (layer := head_of(self.model)) is None:
            return None
        scale, choices = self._logit_scale(layer), Choices(self._learned, lessons, self._kept, self.model.device)
        if layer.weight.data_ptr() == self._embedding.data_ptr():
            return TiedHead(layer, scale, choices)
        sample: list[Tensor] = []
        batches = lessons.batches()
        while sum(map(len, sample)) < min(3 * layer.in_features, len(lessons.stream)):
            inputs = stacks(self.model, list(map(self._task.example, next(batches))))
            inputs = [list(map(self._learned.expand, stack)) for stack in inputs]
            last = read(self.model, inputs).last
            assert last is not None
            sample += [states[len(ids) > 1 : len(ids)] for states, ids in zip(last, inputs[-1], strict=True)]
        return OwnHead(layer, scale, choices, torch.cat(sample), frozen)

    @torch.no_grad()
    def _logit_scale(self, layer: Any) -> float:
        """Some models scale what their head gives."""
        given: list[Tensor] = []
        with layer.register_forward_hook(lambda _, __, output: given.append(output.cpu().double())):
            example = self._task.example(self._learned.expand(self._learned.ids[:8]))
            logits = run(self.model, stacks(self.model, [example])).logits.cpu().double()
        return float((logits * given[0]).sum() / given[0].square().sum())

    def _read(self, inputs: list[list[list[int]]], shallow: bool) -> Reading:
        ids = [id for stack in inputs for row in stack for id in row]
        read_here = torch.zeros_like(self.misread, dtype=torch.bool)
        read_here[(places := self._places[ids])[places >= 0]] = True
        which = (read_here | (type(self.head) is TiedHead)).nonzero()[:, 0]
        rows = self.inputs(which).requires_grad_()
        self._used = which, read_here[which], rows
        with ExitStack() as hooks:
            for module in self.model.modules():
                if isinstance(module, torch.nn.Embedding) and module.weight.data_ptr() == self._embedding.data_ptr():
                    hooks.enter_context(module.register_forward_hook(partial(self._embed, which, rows)))
            for layer, adapter in zip(self._layers, self.adapters, strict=True):
                hooks.enter_context(layer.register_forward_hook(adapter.hook))
            return read(self.model, inputs, shallow)

    def _embed(self, which: Tensor, rows: Tensor, _: Any, given: tuple[Tensor], output: Tensor) -> Tensor:
        """Put the trained rows in, scaled as the module scales its own."""
        places = self._places[given[0]]
        new = places >= 0
        scale = output.detach().float().norm() / self._embedding[given[0]].float().norm().clamp_min(1e-20)
        return output.index_put((new,), (scale * rows[torch.searchsorted(which, places[new])]).to(output))

    def _writing(self, head: TiedHead, student: Reading, teacher: Reading, examples: list[Example]) -> Tensor:
        assert student.last is not None and teacher.last is not None
        # The teacher has not read the last token of a text, and so can't say what follows its first part.
        end = None if teacher.following is None else -1
        scored = padded([example.scored[:end] for example in examples], UNSCORED, student.last.device)
        places = scored != UNSCORED
        found, expected = student.last[:, :end][places], teacher.last[:, :end][places]
        following = None if teacher.following is None else head.logits(teacher.following[places])
        logits, self._examples = head.logits(found), max(len(found), 1)
        offsets = head.offsets(found, logits, self._used[2])
        return head.choices.loss(logits, offsets, scored[places], head.logits(expected), following) / self._examples

    def _between_vectors(self, stack: Stack, student: Reading, teacher: Reading) -> Tensor:
        """An embedder's vector is the mean of its last states, or the first of them."""
        found, expected = student.taps[0][-1].float(), teacher.taps[0][-1].float()
        widths = padded([list(map(len, self._learned.spell(ids))) for ids in stack], 0, found.device)[..., None]
        pairs = ((found * (widths > 0)).sum(1), (expected * widths).sum(1)), (found[:, 0], expected[:, 0])
        return sum((1 - torch.cosine_similarity(*pair) + 1e-3).sqrt().mean() for pair in pairs)

    def _note_misreading(self, ids: Tensor, distances: Tensor) -> None:
        places = self._places[ids]
        latest = self.misread.scatter_reduce(0, places[places >= 0], distances[places >= 0], "mean", include_self=False)
        self.misread.copy_(torch.where(self.misread.isinf(), latest, (self.misread + latest) / 2))


def _distance(found: Tensor, expected: Tensor, places: Tensor) -> Tensor:
    """At each of the places, in units of how much the teacher's states vary. The root keeps outliers from ruling."""
    found, expected = (each.movedim((-3, -2), (0, 1))[places].flatten(1).float() for each in (found, expected))
    variances = (expected - expected.mean(0)).square().mean(0) + 1e-3 * expected.square().mean()
    return (((found - expected).square() / (variances + 0.3 * variances.mean())).mean(1) + 0.01).sqrt()

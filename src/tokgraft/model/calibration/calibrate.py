"""Calibrate an edited model in memory."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import BATCH_UNIT, CheckpointOptions
from tokgraft.errors import TokgraftError, first_line
from tokgraft.families.vocab import Vocab
from tokgraft.model import scoring
from tokgraft.model.calibration.adapter import layers_of
from tokgraft.model.calibration.learned import LearnedTokens
from tokgraft.model.calibration.lessons import Lessons, encoded
from tokgraft.model.calibration.loop import Budget, train
from tokgraft.model.calibration.replay import own_writing
from tokgraft.model.calibration.student import Student
from tokgraft.model.init_rows import Growth
from tokgraft.model.material import Material, Render
from tokgraft.model.record import Calibration, Scores
from tokgraft.model.running import enough_memory, run, stacks, task_of
from tokgraft.model.tasks import Task
from tokgraft.model.trial import evaluating

Changes = list[tuple[Tensor, dict[str, Tensor]]]

_TOKENS, _ENCODER_TOKENS = 50_000, 150_000
"""The default budgets. An encoder alone is usually small, and has no cheap steps at the start."""
_PASSES = 4
"""Over a corpus that is smaller than the budget."""
_SHALLOW_TOKENS = 60
"""For each learned token, the most that is read in the first layers alone."""
_CHECKED = 4
"""Batches of held-out text, which decide whether the training is kept."""


def calibrate(
    model: Any,
    built: Artifact,
    growth: Growth,
    options: CheckpointOptions,
    material: Material,
    render: Render | None = None,
    state: Path | None = None,
    editable: Callable[[Tensor], bool] = lambda _: True,
) -> tuple[Calibration, Changes]:
    """Change an edited model in place, unless that makes held-out text worse. Return the changes too.

    Training goes on from the file `state`. Of the layers' weights, only the `editable` ones change.
    """
    task, learned = task_of(model, built.vocab), LearnedTokens.of(built.idmap)
    if not learned.ids:
        return Calibration(task.kind, 0, 0, False, {}), []
    with enough_memory(), _frozen(model):
        _check_running(model, task, learned)
        before, started = _scores(model, task, built.vocab, material), time.monotonic()
        lessons = _lessons(model, built.vocab, learned, material.texts(render), options)
        student = Student(model, task, learned, growth.kept_ids().tolist(), lessons, options, editable)
        budget = _budget(model, task, learned, lessons, options)
        count = min(budget.steps // 4, 64) if task.kind == "causal" and not options.frozen else 0
        replay = own_writing(model, built, learned, render, count, options.writes) if count else []
        heldout = _lessons(model, built.vocab, learned, material.measured.get("heldout", ()), options)
        worst = _loss(student, heldout)
        spent = train(student, lessons.batches(replay), budget, state)
        changes = list(student.changes())
        finite = all(each.isfinite().all() for _, change in changes for each in change.values())
        kept = finite and _loss(student, heldout) <= worst
        changes = changes if kept else []
        seconds = round(time.monotonic() - started, 1)
        _apply(changes)
        after = _scores(model, task, built.vocab, material) if kept else before
    scores = {name: Scores(None, before[name], after[name]) for name in before}
    barred = (
        [id for id, poor in zip(learned.ids, student.head.choices.barred.tolist(), strict=False) if poor]
        if student.head
        else []
    )
    adapted = kept and bool(student.adapters)
    return Calibration(task.kind, spent.steps, seconds, kept, scores, spent.tokens, adapted, barred * kept), changes


def _lessons(
    model: Any, tokenizer: Vocab, learned: LearnedTokens, texts: Sequence[str], options: CheckpointOptions
) -> Lessons:
    size, positions = (
        BATCH_UNIT * options.batch,
        getattr(model.config.get_text_config(), "max_position_embeddings", 512),
    )
    stream = encoded(tokenizer, texts, max(4 << 20, 16 * (options.tokens or 0), 16 * size * (options.steps or 0)))
    return Lessons(stream, learned, len(tokenizer.tokens), size, min(positions, 1024) - 8)


def _budget(model: Any, task: Task, learned: LearnedTokens, lessons: Lessons, options: CheckpointOptions) -> Budget:
    size = BATCH_UNIT * options.batch
    tokens = options.tokens or (_TOKENS if task.writes else _ENCODER_TOKENS)
    most = math.ceil(_PASSES * len(lessons.stream) / size)
    steps = options.steps or (most if options.seconds else min(math.ceil(tokens / lessons.text_per_batch()), most))
    shallow = min(2 * steps, _SHALLOW_TOKENS * len(learned.ids) // size)
    return Budget(shallow if task.kind == "causal" and len(layers_of(model)) > 3 else 0, steps, options.seconds)


@torch.no_grad()
def _loss(student: Student, lessons: Lessons) -> float:
    batches = itertools.islice(lessons.batches(), min(_CHECKED, math.ceil(len(lessons.stream) / 256)))
    loss = sum(student.eval().loss(batch).item() for batch in batches)
    student.train()
    return float(loss)


def _scores(model: Any, task: Task, tokenizer: Vocab, material: Material) -> dict[str, float]:
    samples = {name: scoring.passages(each) for name, each in material.measured.items() if task.writes}
    return {name: scoring.bits_per_byte(model, task, tokenizer, sample) for name, sample in samples.items() if sample}


@torch.no_grad()
def _check_running(model: Any, task: Task, learned: LearnedTokens) -> None:
    try:
        run(model, stacks(model, [task.example(learned.expand(learned.ids[:4]))]))
    except (AttributeError, TypeError, ValueError) as error:
        reason = first_line(error)
        raise TokgraftError(
            f"`calibrate` trains on text, and a {type(model).__name__} does not run on text alone "
            f"({reason}). Remove it."
        ) from None


@torch.no_grad()
def _apply(changes: Changes) -> None:
    for tensor, change in changes:
        if "ids" in change:
            tensor[change["ids"]] = change["rows"].to(tensor)
        else:
            tensor.copy_(tensor.float() + change["left"] @ change["right"])


@contextmanager
def _frozen(model: Any) -> Iterator[None]:
    """Freeze the model and switch dropout off, and leave it afterwards as it was found."""
    found = [(parameter, parameter.requires_grad) for parameter in model.parameters()]
    model.requires_grad_(False)
    # On a CPU the fused attention is slow to differentiate.
    attention = sdpa_kernel(SDPBackend.MATH) if model.device.type == "cpu" else nullcontext()
    try:
        with evaluating(model), torch.enable_grad(), attention:
            yield
    finally:
        for parameter, trainable in found:
            parameter.requires_grad_(trainable)

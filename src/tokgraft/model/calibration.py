"""Train the rows of the learned tokens, and nothing else."""

import logging
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokgraft.artifact.idmap import Row
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.model import scoring, trial
from tokgraft.model.architecture import traits
from tokgraft.model.init_rows import USUAL_SHARE, Growth
from tokgraft.model.record import Calibration, Scores
from tokgraft.model.source import read_source
from tokgraft.model.tasks import Task, kind_of
from tokgraft.util.progress import Progress

log = logging.getLogger("tokgraft")

_WINDOW = 64
"""Tokens in a training text."""
_EPOCHS = 2
_LOADERS = {"causal": "AutoModelForCausalLM", "masked": "AutoModelForMaskedLM", "spans": "AutoModelForSeq2SeqLM"}
_COMPARED = 1024
"""Rows."""
_CHUNK = 256
"""Documents that are encoded at a time."""
_OWN_RATE, _SHARED_RATE, _MAP_RATE = 0.08, 0.04, 0.15
"""Learning rates, relative to the size of the old rows' values, so that they suit any model."""
_WARM_UP = 20
"""Steps, or all of a shorter run. Adam's first steps all point one way, and at full rate they can overshoot."""


def calibrate_folder(
    folder: Path,
    tokenizer: Vocab,
    unedited: Mapping[str, float],
    growth: Growth,
    options: CheckpointOptions,
    texts: Sequence[str],
    measured: Mapping[str, Sequence[str]],
    threads: int,
) -> Calibration:
    """Calibrate the checkpoint in `folder`, and write the new rows back into its files."""
    torch.set_num_threads(threads)
    source = read_source(folder)
    model = load(folder)
    result = calibrate(model, tokenizer, growth, options, texts, measured, unedited)
    ids = [row.id for row in growth.rows if _learned(row)]
    layout, old = source.model.layout, growth.kept_ids()[:_COMPARED].tolist()
    ends = (layout.inputs, model.get_input_embeddings()), (layout.outputs, model.get_output_embeddings())
    for names, end in ends if result.kept else ():
        for name in names:
            stored, trained = source.tensors[name].open("r+"), end.weight.detach()
            # A layer's own table is trained only if it is a copy of the model's.
            if np.array_equal(stored[old].astype(np.float32), trained[old].float().cpu().numpy()):
                stored[ids] = trained[ids].float().cpu().numpy()
    return result


def score_folder(
    folder: Path, tokenizer: Vocab, measured: Mapping[str, Sequence[str]], threads: int
) -> dict[str, float]:
    """The base's figures, which an edited model can't give: it may lack some of the base's rows."""
    torch.set_num_threads(threads)
    model = load(folder)
    with _enough_memory():
        return _score(model, tokenizer, measured)


def _task(model: Any, tokenizer: Vocab) -> Task:
    return Task.of(kind_of(model.config.to_dict(), type(model).__name__), tokenizer)


def _score(model: Any, tokenizer: Vocab, measured: Mapping[str, Sequence[str]]) -> dict[str, float]:
    task, samples = _task(model, tokenizer), {name: scoring.passages(each) for name, each in measured.items()}
    return {name: scoring.bits_per_byte(model, task, tokenizer, sample) for name, sample in samples.items() if sample}


def load(folder: Path) -> Any:
    """A model on the GPU if there is one, in bfloat16 if it was stored so and that is fast, else in float32."""
    source = read_source(folder)
    device = torch.accelerator.current_accelerator(check_available=True)
    fast = device is not None or any(have for name, have in torch.cpu.get_capabilities().items() if "bf16" in name)
    base = source.model
    half = fast and source.tensors[base.layout.inputs[0]].dtype == "BF16"
    auto = _LOADERS[kind_of(base.config, base.class_name)]
    model = trial.load(folder, base.class_name, auto, torch.bfloat16 if half else torch.float32)
    with _enough_memory():
        return model.to(device or "cpu")


def calibrate(
    model: Any,
    tokenizer: Vocab,
    growth: Growth,
    options: CheckpointOptions,
    texts: Sequence[str],
    measured: Mapping[str, Sequence[str]],
    unedited: Mapping[str, float] | None = None,
) -> Calibration:
    """Change an extended model in place. If that makes `measured["heldout"]` worse, the rows are put back."""
    task = _task(model, tokenizer)
    if not any(map(_learned, growth.rows)):
        log.warning("There is no learned token, and so nothing to calibrate.")
        return Calibration(task.kind, 0, 0, False, {})
    ends = (model.get_input_embeddings().weight, model.get_output_embeddings().weight)
    lengths = growth.size, growth.size + traits(model.config.to_dict()).extra_rows
    weights = list({id(weight): weight for weight in ends if len(weight) in lengths}.values())
    with _enough_memory(), _training_only(model, weights):
        before = _score(model, tokenizer, measured)
        tables = [_Table(weight, growth) for weight in weights]
        started, kept = time.monotonic(), False
        try:
            steps = _train(model, task, tables, tokenizer, texts, options)
            seconds, after = time.monotonic() - started, _score(model, tokenizer, measured)
            finite = all(table.rows().isfinite().all() for table in tables)
            kept = finite and after.get("heldout", 0) <= before.get("heldout", 0)
        finally:
            for table in () if kept else tables:
                table.store(table.start)
    if not kept:
        log.warning("Calibration made the model worse, so the rows are left as they were. Try a larger corpus.")
    scores = {
        name: Scores((unedited or {}).get(name), before[name], (after if kept else before)[name]) for name in before
    }
    return Calibration(task.kind, steps, round(seconds, 1), kept, scores)


def _learned(row: Row) -> bool:
    """A corpus says nothing about special tokens, and training would only teach the model never to write them."""
    return bool(row.base_ids) and row.copy_of is None


class _Table:
    """The learned tokens' rows of one matrix.

    In a few minutes most tokens are seen only a few times. So beside its own change, each row gets one that all
    share: an offset and a mix of its parts' rows, which both depend on its rarity and its length, and a linear map
    of its first and its last part.
    """

    def __init__(self, weight: torch.Tensor, growth: Growth) -> None:
        learned = [(row, share) for row, share in zip(growth.rows, growth.shares, strict=True) if _learned(row)]
        parts = [growth.idmap.respell(row.base_ids) or [row.id] for row, _ in learned]
        old = weight.detach()
        self.weight, self.ids = weight, [row.id for row, _ in learned]
        self.start = weight.detach()[self.ids].float()
        picks = [old[[each[at % len(each)] for each in parts]].float() for at in (0, 1, -2, -1)]
        means = torch.stack([old[each].float().mean(0) for each in parts])
        self.parts = torch.stack([*picks, means]) - old[growth.kept_ids().tolist()].mean(0, dtype=torch.float32)
        self.scale = self.parts.square().mean().sqrt()
        self.traits = self.start.new_tensor(
            [[1, math.log(share / USUAL_SHARE) / 2, math.log(len(row.base_ids) / 2)] for row, share in learned]
        )
        self.own = torch.zeros_like(self.start, requires_grad=True)
        self.offsets = self.start.new_zeros((3, old.shape[1]), requires_grad=True)
        self.gains = self.start.new_zeros((3, len(self.parts)), requires_grad=True)
        self.maps = self.start.new_zeros((2, old.shape[1], old.shape[1]), requires_grad=True)

    def rows(self) -> torch.Tensor:
        mixed = torch.einsum("np,pnd->nd", self.traits @ self.gains, self.parts)
        shared = mixed + self.scale * self.traits @ self.offsets
        mapped = torch.bmm(self.parts[[0, 3]], self.maps).sum(0) / self.start.shape[1]
        return self.start + _OWN_RATE * self.scale * self.own + _SHARED_RATE * shared + _MAP_RATE * mapped

    def store(self, rows: torch.Tensor) -> None:
        self.weight.data[self.ids] = rows.detach().to(self.weight.dtype)

    def pass_gradient_on(self) -> None:
        """From the model's matrix, which no optimiser touches, to the parameters here."""
        gradient, self.weight.grad = self.weight.grad, None
        assert gradient is not None
        torch.autograd.backward(self.rows(), gradient[self.ids].float())


def _train(
    model: Any, task: Task, tables: list[_Table], tokenizer: Vocab, texts: Sequence[str], options: CheckpointOptions
) -> int:
    """The learning rate falls to 0 at whichever ends first: the time, the steps or the text. Return the steps."""
    shared = [parameter for table in tables for parameter in (table.offsets, table.gains, table.maps)]
    groups = [*({"params": [table.own]} for table in tables), {"params": shared}]
    optimizer = torch.optim.Adam(groups, betas=(0.8, 0.99))
    started, progress, steps = time.monotonic(), Progress(20), 0
    warm_up = min(options.steps or _WARM_UP, _WARM_UP)
    for batch, read in batches(tokenizer, texts, options.batch, _WINDOW):
        done = max(read, steps / options.steps if options.steps else (time.monotonic() - started) / options.seconds)
        if done >= 1:
            break
        loss = scoring.loss(model, task, batch)
        torch.autograd.backward(loss)
        for table, group in zip(tables, optimizer.param_groups, strict=False):
            table.pass_gradient_on()
            if not steps and table.own.grad is not None:
                # With the usual epsilon, the faint gradient of a token that is not in the batch makes a full step.
                group["eps"] += 2 * table.own.grad.square().mean().sqrt().item()
        steps += 1
        for group in optimizer.param_groups:
            group["lr"] = min(max(steps / warm_up, done), 1) * (1 - done)
        optimizer.step()
        optimizer.zero_grad()
        for table in tables:
            table.store(table.rows())
        progress(f"calibrating: {done:.0%} done, loss {loss.item():.2f}")
    return steps


def batches(tokenizer: Vocab, texts: Sequence[str], size: int, width: int) -> Iterator[tuple[list[list[int]], float]]:
    """Batches of `size` random stretches of `width` tokens, each with the share of the text that came before it."""
    chance = random.Random(0)
    pieces = [text[at : at + 4096] for text in texts for at in range(0, len(text), 4096)]
    order = [piece for _ in range(_EPOCHS) for piece in chance.sample(pieces, len(pieces))]
    for start in range(0, len(order), _CHUNK):
        chunk = order[start : start + _CHUNK]
        stream = [id for ids in tokenizer.encode([f"{text}\n" for text in chunk]) for id in ids]
        windows = [stream[at : at + width] for at in range(0, len(stream) - width + 1, width)] or [stream]
        chance.shuffle(windows)
        for at in range(0, len(windows) if stream else 0, size):
            yield windows[at : at + size], (start + len(chunk) * at / len(windows)) / len(order)


@contextmanager
def _training_only(model: Any, weights: list[torch.Tensor]) -> Iterator[None]:
    """Freeze the rest of the model and switch dropout off, and leave it afterwards as it was found."""
    found = [(parameter, parameter.requires_grad, parameter.grad) for parameter in model.parameters()]
    training = model.training
    model.requires_grad_(False).eval()
    for weight in weights:
        weight.requires_grad_().grad = None
    try:
        with torch.enable_grad():
            yield
    finally:
        model.train(training)
        for parameter, trainable, gradient in found:
            parameter.requires_grad_(trainable).grad = gradient


@contextmanager
def _enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise TokgraftError(
            "Calibration ran out of GPU memory. Lower `batch`, or load the model across GPUs and call "
            "`tokgraft.checkpoint.extend`."
        ) from None

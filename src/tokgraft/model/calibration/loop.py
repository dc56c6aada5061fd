"""The steps of training, which can be stopped at any time and go on from the last saved state."""

import itertools
import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from tokgraft.model.calibration.lessons import Batch
from tokgraft.model.calibration.student import Student
from tokgraft.util.files import replacing
from tokgraft.util.progress import Progress

log = logging.getLogger("tokgraft")

_SAVING = 30
"""Seconds between two saved states."""
_WARM_UP = 5
_SHALLOW_TIME = 0.35
_BARRING = 0.8
"""When the poor tokens are barred, so that the rest of the head can still adjust."""


@dataclass(frozen=True)
class Budget:
    shallow: int
    """Steps through the first layers alone, at the start. They are cheap, and bring each row near its place."""
    steps: int
    seconds: float | None


@dataclass
class Spent:
    shallow: int = 0
    steps: int = 0
    tokens: int = 0
    seconds: float = 0
    shallow_seconds: float = 0
    loss_scale: float = 1024
    """It keeps small gradients alive in float16."""

    def is_shallow(self, budget: Budget) -> bool:
        in_time = budget.seconds is None or self.seconds < _SHALLOW_TIME * budget.seconds
        return not self.steps and self.shallow < budget.shallow and in_time

    def share(self, budget: Budget) -> float:
        """Of the steps through the whole model."""
        if budget.seconds is None or not self.steps:
            return self.steps / budget.steps
        left = max(budget.seconds - self.shallow_seconds, 1e-9)
        return max(self.steps / budget.steps, (self.seconds - self.shallow_seconds) / left)


def train(student: Student, batches: Iterator[Batch], budget: Budget, state: Path | None) -> Spent:
    rates = student.rates()
    groups = [
        {"params": [each for each, own in rates if own == rate], "top": rate} for rate in sorted({r for _, r in rates})
    ]
    optimizer, spent = torch.optim.Adam(groups, betas=(0.8, 0.99), foreach=True), Spent()
    if state and state.exists():
        saved = torch.load(state, weights_only=True, map_location="cpu")
        student.load_state_dict(saved["student"])
        optimizer.load_state_dict(saved["optimizer"])
        spent = Spent(**saved["spent"])
        log.info("going on after %s steps", f"{spent.shallow + spent.steps:,}")
    started, saved_at, progress = time.monotonic() - spent.seconds, spent.seconds, Progress(20)
    for batch in itertools.islice(batches, spent.shallow + spent.steps, None):
        shallow, share = spent.is_shallow(budget), spent.share(budget)
        if share >= 1:
            break
        if not shallow and not spent.steps:
            student.inputs.forget()
        rate = min(1, 2 * (1 - share) + 0.05)
        _step(student, optimizer, batch, shallow, rate, spent)
        spent.seconds = time.monotonic() - started
        if shallow:
            spent.shallow, spent.shallow_seconds = spent.shallow + 1, spent.seconds
            progress(f"calibrating the first layers: step {spent.shallow:,} of at most {budget.shallow:,}")
        else:
            spent.steps, spent.tokens = spent.steps + 1, spent.tokens + sum(map(len, batch))
            progress(f"calibrating: {share:.0%} done")
        if share < _BARRING <= spent.share(budget):
            student.bar_poor_tokens()
        if state and spent.seconds >= saved_at + _SAVING:
            saved_at = spent.seconds
            with replacing(state) as temporary:
                saved = {"student": student.state_dict(), "optimizer": optimizer.state_dict(), "spent": asdict(spent)}
                torch.save(saved, temporary)
    return spent


def _step(
    student: Student, optimizer: torch.optim.Optimizer, batch: Batch, shallow: bool, rate: float, spent: Spent
) -> None:
    number = spent.shallow if shallow else spent.steps
    loss = student.loss(batch, shallow) * spent.loss_scale
    if loss.requires_grad:
        loss.backward()
    if student.learn(rate, number, spent.loss_scale):
        for group in optimizer.param_groups:
            group["lr"] = group["top"] * rate * min((number + 1) / _WARM_UP, 1)
        optimizer.step()
    else:
        spent.loss_scale /= 4
    student.zero_grad()

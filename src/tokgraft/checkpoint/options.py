"""The `checkpoint` key of the config. `docs/model.md` explains each option."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

Rule = Literal["auto", "mean", "last", "first", "ends"]


@dataclass(frozen=True)
class CheckpointOptions:
    input: Rule = "auto"
    output: Rule = "auto"
    untie: bool = False
    multiple: int = 1
    calibrate: bool = False
    seconds: float = 240
    steps: int | None = None
    batch: int = 4

    def __post_init__(self) -> None:
        if not {self.input, self.output} <= set(get_args(Rule)):
            raise ValueError(f"`input` and `output` must each be one of {', '.join(get_args(Rule))}")
        if not 1 <= self.multiple <= 65_536:
            raise ValueError("`multiple` must be between 1 and 65,536")
        if not 0 < self.seconds < math.inf or self.batch < 1 or (self.steps is not None and self.steps < 1):
            raise ValueError("`seconds`, `steps` and `batch` must be above 0")
        for name in ("seconds", "steps", "batch"):
            if not self.calibrate and getattr(self, name) != getattr(CheckpointOptions, name):
                raise ValueError(f"`{name}` needs `calibrate: true`")
        if self.steps and self.seconds != CheckpointOptions.seconds:
            raise ValueError("`steps` replaces `seconds`. Remove one")

"""Groups of settings that stages receive whole. `schema.py` validates them; `docs/config.md` explains them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from tokgraft.config.sources import InputFile

Boundaries = Literal["words", "phrases", "open"]
Mode = Literal["add", "replace", "trim"]
Method = Literal["native", "unigram"]
Engine = Literal["rjieba", "jieba", "none"]
Kind = Literal["special", "control", "user_defined"]
Role = Literal["bos", "eos", "pad", "unk", "cls", "sep", "mask"]
TrainerOptions = dict[str, bool | int | float | str | list[str]]


@dataclass(frozen=True)
class Sampling:
    """How much text is kept for training and for measuring."""

    megabytes: float = 64
    documents: int | None = None
    heldout_share: float = 0.05
    heldout_megabytes: float = 4
    seed: int = 0
    shard_megabytes: float = 16
    """How much text one job takes. It changes nothing in the result."""


@dataclass(frozen=True)
class Segmenter:
    """Who finds the words of Han text."""

    engine: Engine = "rjieba"
    dictionaries: tuple[InputFile, ...] = ()


@dataclass(frozen=True)
class BaseOptions:
    """What a bare vocabulary file doesn't say about itself."""

    merges: Path | None = None
    pattern: str | None = None
    lower_case: bool | None = None
    normalization: str | None = None
    control_tokens: tuple[str, ...] | dict[str, int] | None = None
    unknown_token: str | None = None
    byte_token: str = "<0x{:02X}>"
    space_marker: str | None = None
    continuation_prefix: str | None = None


@dataclass(frozen=True)
class Special:
    """A special token, or with `count` a numbered block of them whose `token` holds `{}`."""

    token: str
    role: Role | None = None
    kind: Kind | None = None
    id: int | None = None
    count: int | None = None
    copy_of: str | None = None
    replaces: str | None = None
    """A spare token of the base, whose id this one takes."""

    @property
    def is_plain(self) -> bool:
        """Whether every format can hold the token. A lone space would cut every phrase."""
        return self.token not in ("", " ") and "".join(self.token.split()).isprintable() and "▁" not in self.token

    def expand(self) -> list[Special]:
        if self.count is None:
            return [self]
        return [
            Special(self.token.replace("{}", str(n)), None, self.kind, None if self.id is None else self.id + n)
            for n in range(self.count)
        ]


@dataclass(frozen=True)
class Runtime:
    """What `tokgraft.Tokenizer` does to text before it encodes it."""

    lower_case: bool = False
    jieba: bool = False
    split_punctuation: bool = False


@dataclass(frozen=True)
class Template:
    """What surrounds one text and a pair, in the notation of tokenizers' TemplateProcessing."""

    single: str
    pair: str | None = None


Rule = Literal["auto", "mean", "last", "first", "ends"]


BATCH_UNIT = 64
"""Tokens."""


@dataclass(frozen=True)
class CheckpointOptions:
    input: Rule = "auto"
    output: Rule = "auto"
    untie: bool | None = None
    """By default, where that helps calibration or `writes: false` needs it."""
    multiple: int = 1
    writes: bool = True
    measure: bool = True
    calibrate: bool = False
    frozen: bool = False
    tokens: int | None = None
    """Of the base, which makes it an amount of text."""
    seconds: float | None = None
    steps: int | None = None
    batch: int = 4

    def __post_init__(self) -> None:
        if not {self.input, self.output} <= set(get_args(Rule)):
            raise ValueError(f"`input` and `output` must each be one of {', '.join(get_args(Rule))}")
        if not 1 <= self.multiple <= 65_536:
            raise ValueError("`multiple` must be between 1 and 65,536")
        names = ("tokens", "seconds", "steps", "batch", "frozen")
        given = [name for name in names if getattr(self, name) != getattr(CheckpointOptions, name)]
        for name in given:
            if not self.calibrate:
                raise ValueError(f"`{name}` needs `calibrate: true`")
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"`{name}` must be above 0")
        if len(budgets := [name for name in given if name in names[:3]]) > 1:
            raise ValueError(f"`{budgets[1]}` replaces `{budgets[0]}`. Remove one")
        if not self.writes and self.output != "auto":
            raise ValueError("`output` has no effect with `writes: false`. Remove one")

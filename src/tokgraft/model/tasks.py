"""What a model is shown, and asked to predict, while it is calibrated or measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.model.architecture import is_causal, traits

TaskKind = Literal["causal", "masked", "spans", "copy", "vectors"]
UNSCORED = -100

_PERIOD = 7
"""One token in so many is hidden from a masked model, and one pair of tokens from a T5."""
_SENTINEL = "<extra_id_{}>"


def kind_of(config: dict[str, Any], architecture: str) -> TaskKind:
    if is_causal(config, architecture):
        return "causal"
    if architecture.endswith(("ForConditionalGeneration", "MTModel")):
        return "spans" if traits(config).spans else "copy"
    return "masked" if architecture.endswith("ForMaskedLM") else "vectors"


class Example(NamedTuple):
    shown: list[int]
    target: list[int]
    """What a separate decoder is to write."""
    scored: list[int]
    """For each output, the id to predict or `UNSCORED`."""


@dataclass(frozen=True)
class Task:
    kind: TaskKind
    before: list[int]
    after: list[int]
    """What the tokenizer puts around a text."""
    masks: list[int]

    @classmethod
    def of(cls, kind: TaskKind, tokenizer: Vocab) -> Task:
        before, after = tokenizer.frame()
        if kind == "causal":
            # The first token needs something to follow.
            end = tokenizer.ids.get(tokenizer.role("eos") or "", 0)
            return cls(kind, before or tokenizer.encode(["\n"])[0] or [end], [], [])
        needed = {"masked": [tokenizer.role("mask") or ""], "spans": list(map(_SENTINEL.format, range(100)))}
        if not tokenizer.ids.keys() >= set(names := needed.get(kind, [])):
            raise TokgraftError("`calibrate` needs this model's mask tokens, and the tokenizer lacks them. Remove it.")
        return cls(kind, before, after, [tokenizer.ids[name] for name in names])

    @property
    def writes(self) -> bool:
        """Whether the model has a head that predicts tokens."""
        return self.kind != "vectors"

    def example(self, ids: Sequence[int]) -> Example:
        framed, margin = [*self.before, *ids, *self.after], [UNSCORED] * len(self.before)
        if self.kind == "causal":
            return Example(framed[:-1], [], [*margin[1:], *ids])
        if self.kind == "vectors":
            return Example(framed, [], [])
        if self.kind == "copy":
            return Example(framed, [*self.before, *ids], [*margin, *ids])
        if self.kind == "masked":
            hidden = range(min(_PERIOD, len(ids)) // 2, len(ids), _PERIOD)
            shown = [self.masks[0] if at in hidden else id for at, id in enumerate(ids)]
            scored = [id if at in hidden else UNSCORED for at, id in enumerate(ids)]
            return Example([*self.before, *shown, *self.after], [], [*margin, *scored, *[UNSCORED] * len(self.after)])
        shown, target, scored = [], [], []
        for sentinel, start in zip(self.masks, range(0, len(ids), 2 * _PERIOD), strict=False):
            stretch = ids[start : start + 2 * _PERIOD]
            shown += [*stretch[:-2], sentinel]
            target += [sentinel, *stretch[-2:]]
            scored += [UNSCORED, *stretch[-2:]]
        return Example([*self.before, *shown, *self.after], target, scored)

"""What a model is asked to predict while it is calibrated or measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.model.architecture import is_causal, traits

TaskKind = Literal["causal", "masked", "spans"]
UNSCORED = -100

_PERIOD = 7
"""One token in so many is hidden from a masked model, and one pair of tokens from a T5."""
_SENTINEL = "<extra_id_{}>"


def kind_of(config: dict[str, Any], architecture: str) -> TaskKind:
    if traits(config).spans and architecture.endswith("ForConditionalGeneration"):
        return "spans"
    if architecture.endswith("ForMaskedLM"):
        return "masked"
    if is_causal(config, architecture):
        return "causal"
    raise TokgraftError(
        f"`calibrate` needs a causal or masked language model or a T5, and this is {architecture or 'none'}. "
        "Remove `calibrate`."
    )


@dataclass(frozen=True)
class Task:
    kind: TaskKind
    before: list[int]
    after: list[int]
    """What the tokenizer puts around a text."""
    masks: list[int]

    @classmethod
    def of(cls, kind: TaskKind, tokenizer: Vocab) -> "Task":
        before, after = tokenizer.frame()
        if kind == "causal":
            # The first token needs something to follow.
            end = tokenizer.ids.get(tokenizer.role("eos") or "", 0)
            return cls(kind, before or tokenizer.encode(["\n"])[0] or [end], [], [])
        names = [tokenizer.role("mask")] if kind == "masked" else list(map(_SENTINEL.format, range(100)))
        if not tokenizer.ids.keys() >= set(names):
            raise TokgraftError("`calibrate` needs this model's mask tokens, and the tokenizer lacks them. Remove it.")
        return cls(kind, before, after, [tokenizer.ids[name or ""] for name in names])

    def example(self, ids: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
        """The model's input, its decoder's target if it has one, and for each output the id to score or `UNSCORED`."""
        if self.kind == "causal":
            return [*self.before, *ids[:-1]], [], [*[UNSCORED] * (len(self.before) - 1), *ids]
        if self.kind == "masked":
            hidden = range(min(_PERIOD, len(ids)) // 2, len(ids), _PERIOD)
            shown = [self.masks[0] if at in hidden else id for at, id in enumerate(ids)]
            scored = [id if at in hidden else UNSCORED for at, id in enumerate(ids)]
            margins = [UNSCORED] * len(self.before), [UNSCORED] * len(self.after)
            return [*self.before, *shown, *self.after], [], [*margins[0], *scored, *margins[1]]
        shown, target, scored = [], [], []
        for sentinel, start in zip(self.masks, range(0, len(ids), 2 * _PERIOD), strict=False):
            stretch = ids[start : start + 2 * _PERIOD]
            shown += [*stretch[:-2], sentinel]
            target += [sentinel, *stretch[-2:]]
            scored += [UNSCORED, *stretch[-2:]]
        return [*self.before, *shown, *self.after], target, scored

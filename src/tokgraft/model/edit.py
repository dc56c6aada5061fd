"""What changes in a model, on disk or in memory. All is decided and checked here, before anything changes."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.model import speech, token_ids
from tokgraft.model.architecture import (
    SIZE_KEYS,
    UNTIABLE,
    Layout,
    check_calibration,
    is_causal,
    is_quantised,
    parts,
    text_config,
    traits,
)
from tokgraft.model.config_ids import rewritten, suppressed_ids, used_ids
from tokgraft.model.init_rows import Growth, RowRule, rules
from tokgraft.model.tasks import Task, kind_of


@dataclass(frozen=True)
class Model:
    """All that an edit depends on, read from a model's files or from the loaded model."""

    place: str
    """What messages call it."""
    class_name: str
    config: Json
    generation: Json | None
    layout: Layout
    tied: bool
    """Whether one matrix serves both ends."""
    processors: dict[str, Json] = field(default_factory=dict)
    """Their settings, by the names of their files."""
    tokens: Sequence[str] = ()
    """Its own tokenizer's, where they are known. `method: unigram` gives them other names in a result."""

    @property
    def used_ids(self) -> set[int]:
        settings = (self.config, self.generation or {}, *self.processors.values())
        return {id for each in settings for id in used_ids(each, self.layout.rows)}

    def unties(self, options: CheckpointOptions) -> bool:
        """Unless told, where the two ends need different rows and the model's class can give it a head of its own."""
        can = self.tied and self.config.get("tie_word_embeddings") is not False
        known = is_causal(self.config, self.class_name) and traits(self.config).untiable
        if options.untie and not can:
            raise TokgraftError(f"{self.place}: the head is not tied to the embeddings. Remove `untie`.")
        if options.untie and not known:
            raise TokgraftError(
                f"`untie` works on causal models of the types {', '.join(UNTIABLE)}. "
                f"This is {self.class_name or self.config.get('model_type')}, so remove it."
            )
        return can and known and (options.calibrate or not options.writes) if options.untie is None else options.untie

    def rules(self, options: CheckpointOptions) -> tuple[RowRule, RowRule]:
        """The rules for input and for output rows. Options that don't suit the model are refused."""
        if options.calibrate:
            check_calibration(self.config, self.place)
        if traits(self.config).has_blank:
            return speech.rules(options, self.place)
        if (options.untie or options.calibrate or (self.tied and not options.writes)) and is_quantised(self.config):
            raise TokgraftError(
                f"{self.place}: the model is quantised, and `untie`, `writes` and `calibrate` need it at full "
                "precision. Remove them, or use that model and quantise the result."
            )
        tied = not self.unties(options) and self.tied
        if tied and not options.writes:
            raise TokgraftError(
                f"`writes: false` needs a head of its own, which {self.place} lacks and does not get. tokgraft can "
                f"untie causal models of the types {', '.join(UNTIABLE)}. Remove `writes`, or `untie: false`."
            )
        return rules(options, tied, is_causal(self.config, self.class_name))


@dataclass(frozen=True)
class Edit:
    growth: Growth
    input: RowRule
    output: RowRule
    tensors: dict[str, RowRule]
    """Each tensor that changes, with the rule for its new rows."""
    tied: bool
    untie: bool
    """Whether the head becomes a matrix of its own."""
    config: Json
    generation: Json | None
    processors: dict[str, Json]
    """The whole configs of the result."""

    @classmethod
    def of(cls, model: Model, built: Artifact, options: CheckpointOptions, texts: Sequence[str]) -> Edit:
        layout = model.layout
        token_ids.check_unedited(model.config, model.tokens or built.idmap.base_tokens(built.vocab.tokens), model.place)
        input, output = model.rules(options)
        growth, untie = _growth(model, built, options, texts), model.unties(options)
        if options.calibrate:
            Task.of(kind_of(model.config, model.class_name), built.vocab)
        tensors = dict.fromkeys(layout.inputs, input) | dict.fromkeys(layout.outputs + layout.biases, output)
        moved = partial(rewritten, move=partial(token_ids.moved_id, growth), rows=layout.rows)
        config = _config(model, moved(copy.deepcopy(model.config)), built, growth.size)
        config |= {"tie_word_embeddings": False} if untie else {}
        generation = None if model.generation is None else moved(model.generation)
        if generation is not None:
            generation |= token_ids.role_ids(generation, built, generation=True)
            generation |= {} if options.writes else _suppressing(generation, built)
        processors = {name: moved(settings) for name, settings in model.processors.items()}
        return cls(growth, input, output, tensors, model.tied and not untie, untie, config, generation, processors)


def _suppressing(generation: Json, built: Artifact) -> Json:
    """Rows that never win can still be sampled, once in a long while."""
    learned = [row.id for row in built.idmap.rows if row.base_ids and row.copy_of is None]
    return {"suppress_tokens": [*(generation.get("suppress_tokens") or ()), *learned]}


def _growth(model: Model, built: Artifact, options: CheckpointOptions, texts: Sequence[str]) -> Growth:
    growth, idmap = Growth.of(built, model.layout.rows, options.multiple, texts, model.used_ids), built.idmap
    if traits(model.config).has_blank:
        return speech.with_blank(growth, model.layout, model.config, built, model.place)
    resized = idmap.trims or (len(idmap.kept), growth.size) != (idmap.base_size, growth.held)
    if traits(model.config).has_timestamps and resized:
        raise TokgraftError(
            f"{model.place} takes every id after its last special token for a timestamp, so its size can't change. "
            "Use `mode: replace`, without `multiple`."
        )
    return replace(growth, suppressed=suppressed_ids(model.config) | suppressed_ids(model.generation or {}))


def _config(model: Model, config: Json, built: Artifact, size: int) -> Json:
    """Complete a `config` whose ids have moved. Without a generation config, generation reads this one."""
    generates = model.generation is None and model.class_name.endswith(("CausalLM", "LMHeadModel", "Generation"))
    text = text_config(config)
    if text is not config:
        stated = token_ids.role_ids(config, built, generation=generates)
        config |= {key: value for key, value in stated.items() if model.config.get(key) is not None}
    text |= token_ids.role_ids(text, built, generation=generates)
    if traits(text).counts_from_pad and text.get("pad_token_id") != text_config(model.config).get("pad_token_id"):
        raise TokgraftError(
            f"A {text['model_type']} model numbers its positions from its padding id, so another would change every "
            "output. Remove the `pad` role from `special_tokens`, or `protect` the tokens that come before it."
        )
    for part in parts(config):
        part |= {key: size for key in SIZE_KEYS if part.get(key) == model.layout.rows}
    return config | token_ids.stamp(config, built)

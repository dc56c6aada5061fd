"""What changes in a model, on disk or in memory. All is decided and checked here, before anything changes."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions, Rule
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.model import token_ids
from tokgraft.model.architecture import SIZE_KEYS, UNTIABLE, Layout, is_causal, parts, text_config, traits
from tokgraft.model.init_rows import Growth, rules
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

    def rules(self, options: CheckpointOptions) -> tuple[Rule, Rule]:
        """The rules for input and for output rows. Options that don't suit the model are refused."""
        causal = is_causal(self.config, self.class_name)
        if options.untie and (not self.tied or self.config.get("tie_word_embeddings") is False):
            raise TokgraftError(f"{self.place}: the head is not tied to the embeddings. Remove `untie`.")
        if options.untie and not (causal and traits(self.config).untiable):
            raise TokgraftError(
                f"`untie` works on causal models of the types {', '.join(UNTIABLE)}. "
                f"This is {self.class_name or self.config.get('model_type')}, so remove it."
            )
        return rules(options, self.tied and not options.untie, causal)


@dataclass(frozen=True)
class Edit:
    growth: Growth
    input: Rule
    output: Rule
    tensors: dict[str, Rule]
    """Each tensor that grows, with the rule for its new rows."""
    tied: bool
    untie: bool
    """Whether the head becomes a matrix of its own."""
    config: Json
    generation: Json | None
    """The whole configs of the result."""

    @classmethod
    def of(cls, model: Model, built: Artifact, options: CheckpointOptions, texts: Sequence[str]) -> "Edit":
        layout = model.layout
        growth = Growth.of(built, layout.rows, options.multiple, texts)
        token_ids.check_unextended(model.config, growth.first, model.place)
        input, output = model.rules(options)
        if options.calibrate:
            Task.of(kind_of(model.config, model.class_name), built.vocab)
        tensors = dict.fromkeys(layout.inputs, input) | dict.fromkeys(layout.outputs + layout.biases, output)
        config = _config(model, built, growth.size)
        config |= {"tie_word_embeddings": False} if options.untie else {}
        generation = model.generation
        if generation is not None:
            generation = generation | token_ids.token_ids(generation, built, generation=True)
        return cls(growth, input, output, tensors, model.tied and not options.untie, options.untie, config, generation)


def _config(model: Model, built: Artifact, size: int) -> Json:
    """Without a generation config, generation reads this one."""
    config = copy.deepcopy(model.config)
    generates = model.generation is None and model.class_name.endswith(("CausalLM", "LMHeadModel", "Generation"))
    text = text_config(config)
    if text is not config:
        stated = token_ids.token_ids(config, built, generation=generates)
        config |= {key: value for key, value in stated.items() if config.get(key) is not None}
    text |= token_ids.token_ids(text, built, generation=generates)
    for part in parts(config):
        part |= {key: size for key in SIZE_KEYS if part.get(key) == model.layout.rows}
    return config | {token_ids.STAMP: len(built.vocab.tokens)}

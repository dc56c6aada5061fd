"""The base model as its files describe it: which tensors have a row for each token, and what they do."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokgraft.checkpoint.weights import FLOATS, Tensor, read_tensors
from tokgraft.errors import TokgraftError
from tokgraft.families.family import Json
from tokgraft.text import read_object

GENERATION = "generation_config.json"
COMPANIONS = ("*processor_config.json", "LICENSE*", "NOTICE*")
"""Files of the base that go with its weights."""
HEAD = "lm_head.weight"
UNTIABLE = (
    "bloom",
    "gemma",
    "gemma2",
    "gemma3_text",
    "gpt2",
    "granite",
    "llama",
    "mistral",
    "olmo2",
    "opt",
    "phi3",
    "qwen2",
    "qwen3",
    "smollm3",
)
"""Model types whose head is `HEAD`, and for which `tie_word_embeddings` means nothing else. In T5 it sets a scale."""

_INPUT = re.compile(r"(^|\.)(embed_tokens|embed_in|embeddings?|shared|tok_embeddings|word_embeddings|wte)\.weight$")
_HEADS = r"(decoder|embed_out|lm_head|output_projection|vocab_projector|generator_lm_head)"
_OUTPUT = re.compile(rf"(^|\.){_HEADS}\.weight$")
BIAS = re.compile(rf"(^|\.)(({_HEADS}|predictions)\.bias|final_logits_bias)$")
_UNRELATED = re.compile(r"\.\d+\.|position|wpe")
"""Layers and position tables, whose sizes may equal the vocabulary's by chance."""
_PACKED = re.compile(r"\.(qweight|qzeros|scales|weight_scale\w*|weight_packed|absmax|SCB)$")


@dataclass(frozen=True)
class Source:
    folder: Path
    config: Json
    tensors: dict[str, Tensor]
    rows: int
    inputs: list[str]
    outputs: list[str]
    """Tied to the inputs, a head is often not stored."""
    biases: list[str]

    @property
    def tied(self) -> bool:
        """Whether one matrix serves both ends. A stored head that differs is a second one, whatever the config says."""
        if text_config(self.config).get("tie_word_embeddings", self.config.get("tie_word_embeddings")) is False:
            return False
        embedding = self.tensors[self.inputs[0]].open()
        heads = (self.tensors[name].open() for name in self.outputs)
        starts = range(0, self.rows, 1024)
        return all(np.array_equal(head[at : at + 1024], embedding[at : at + 1024]) for head in heads for at in starts)


def text_config(config: Json) -> Json:
    """The part that describes the language model, which a multimodal model nests."""
    return config.get("text_config") or config


def read_config(folder: Path) -> Json:
    file = folder / "config.json"
    if not file.is_file():
        raise TokgraftError(
            f"`checkpoint` needs a whole model as `base`, and {folder} has no config.json. "
            "Name the model's folder or its hub id."
        )
    config = read_object(file)
    if not isinstance(config, dict) or not isinstance(text_config(config).get("vocab_size"), int):
        raise TokgraftError(f"{file} gives no single `vocab_size` as a whole number. Mend it, or remove `checkpoint`.")
    check_config(config, str(file))
    return config


def check_config(config: Json, place: str) -> None:
    if any(part.get(key) for part in (config, text_config(config)) for key in ("quantization_config", "quantization")):
        raise _quantised(place)
    if config.get("model_type") == "whisper":
        raise TokgraftError(f"{place}: Whisper would take every new id for a timestamp. Remove `checkpoint`.")


def read_source(folder: Path) -> Source:
    config, tensors = read_config(folder), read_tensors(folder)
    rows = text_config(config)["vocab_size"]
    sized = {name: tensor for name, tensor in tensors.items() if rows in tensor.shape}
    inputs, outputs, biases = ([name for name in sized if role.search(name)] for role in (_INPUT, _OUTPUT, BIAS))
    known = inputs + outputs + biases
    if any(map(_PACKED.search, tensors)) or any(tensors[name].dtype not in FLOATS for name in known):
        raise _quantised(str(folder))
    if not inputs:
        raise TokgraftError(
            f"{folder} has no embedding matrix of a known name with the {rows:,} rows that config.json gives. "
            "Check `vocab_size` there, or load the model and call `tokgraft.checkpoint.extend`."
        )
    unknown = [name for name in inputs + outputs if tensors[name].shape[:-1] != (rows,)]
    unknown += [name for name in biases if tensors[name].shape not in ((rows,), (1, rows))]
    if tensors[inputs[0]].shape[-1] != rows:
        unknown += [name for name in sized if name not in known and not _UNRELATED.search(name)]
    if unknown:
        raise TokgraftError(
            f"{folder} has an unknown layout: {unknown[0]}, of shape {tensors[unknown[0]].shape}, has the vocabulary's "
            "size, and is no embedding, head or head bias that tokgraft knows. Extend it yourself with mapping.json."
        )
    return Source(folder, config, tensors, rows, inputs, outputs, biases)


def architecture(config: Json) -> str:
    return str((config.get("architectures") or [""])[0])


def is_causal(config: Json, architecture: str) -> bool:
    return architecture.endswith(("ForCausalLM", "LMHeadModel")) and not config.get("is_encoder_decoder")


def check_untiable(config: Json, architecture: str) -> None:
    if config.get("model_type") not in UNTIABLE or not is_causal(config, architecture):
        raise TokgraftError(
            f"`untie` works on causal models of the types {', '.join(UNTIABLE)}. "
            f"This is {architecture or config.get('model_type')}, so remove it."
        )


def _quantised(place: str) -> TokgraftError:
    return TokgraftError(
        f"{place}: the model is quantised, so rows can't be added to it. "
        "Use the model at full precision as the base, and quantise the result."
    )

"""The base model as its files describe it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.model.architecture import Layout, check_config, class_name, is_main, quantised, text_config
from tokgraft.model.edit import Model
from tokgraft.model.safetensors_io import FLOATS, Tensor, read_tensors
from tokgraft.util.text import read_object

CONFIG = "config.json"
GENERATION = "generation_config.json"

_PACKED = re.compile(r"\.(qweight|qzeros|scales|weight_scale\w*|weight_packed|absmax|SCB)$")


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    model: Model
    tensors: dict[str, Tensor]


def read_source(folder: Path) -> ModelFiles:
    config, tensors, place = read_config(folder), read_tensors(folder), str(folder)
    if any(map(_PACKED.search, tensors)):
        raise quantised(place)
    layout = Layout.of(config, {name: tensor.shape for name, tensor in tensors.items()}, place)
    if any(tensors[name].dtype not in FLOATS for name in layout.names):
        raise quantised(place)
    generation = read_object(folder / GENERATION) if (folder / GENERATION).is_file() else None
    model = Model(place, class_name(config), config, generation, layout, _is_tied(config, tensors, layout))
    return ModelFiles(folder, model, tensors)


def read_config(folder: Path) -> Json:
    file = folder / CONFIG
    if not file.is_file():
        raise TokgraftError(
            f"`checkpoint` needs a whole model as `base`, and {folder} has no config.json. "
            "Name the model's folder or its hub id."
        )
    config = read_object(file)
    config = config if isinstance(config, dict) else {}
    text = text_config(config)
    if "vocab_size" not in text and "model_type" in text:  # Gemma 3's files leave it to the class's default.
        from transformers import CONFIG_MAPPING

        if text["model_type"] in CONFIG_MAPPING:
            text["vocab_size"] = getattr(CONFIG_MAPPING[text["model_type"]](), "vocab_size", None)
    check_config(config, str(file))
    return config


def _is_tied(config: Json, tensors: dict[str, Tensor], layout: Layout) -> bool:
    """A stored head that differs from the embedding is a second matrix, whatever the config says."""
    heads = [tensors[name].open() for name in layout.outputs if is_main(name)]
    if text_config(config).get("tie_word_embeddings", config.get("tie_word_embeddings")) is False and heads:
        return False
    embedding, starts = tensors[layout.inputs[0]].open(), range(0, layout.rows, 1024)
    return all(np.array_equal(head[at : at + 1024], embedding[at : at + 1024]) for head in heads for at in starts)

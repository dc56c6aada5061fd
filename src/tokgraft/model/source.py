"""The base model as its files describe it."""

import copy
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.formats.sniffing import is_archive
from tokgraft.model.architecture import (
    SIZE_KEYS,
    Layout,
    check_config,
    class_name,
    is_main,
    quantised,
    text_config,
    traits,
)
from tokgraft.model.config_ids import CONFIG, GENERATION, PROCESSORS, is_id_key
from tokgraft.model.edit import Model
from tokgraft.model.safetensors_io import FLOATS, Tensor, read_tensors
from tokgraft.util.text import read_object, read_settings


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    """Or a `.nemo`, whose tensors only torch can read."""
    model: Model
    tensors: dict[str, Tensor]

    @property
    def is_archive(self) -> bool:
        return self.folder.is_file()


def read_source(folder: Path, tokens: Sequence[str] = ()) -> ModelFiles:
    if is_archive(folder):
        if importlib.util.find_spec("torch") is None:
            raise TokgraftError("`checkpoint` on a .nemo needs torch. Run `pip install torch`, or remove it.")
        from tokgraft.model.nemo_weights import read_archive

        return ModelFiles(folder, read_archive(folder), {})
    config, tensors, place = read_config(folder), read_tensors(folder), str(folder)
    layout = Layout.of(config, {name: tensor.shape for name, tensor in tensors.items()}, place)
    if any(tensors[name].dtype not in FLOATS for name in layout.names):
        raise quantised(place)
    generation = read_object(folder / GENERATION) if (folder / GENERATION).is_file() else None
    processors = {file.name: read_settings(file) for file in sorted(folder.glob(PROCESSORS))}
    tied = not traits(config).has_blank and _is_tied(config, tensors, layout)
    model = Model(place, class_name(config), config, generation, layout, tied, processors, tokens)
    return ModelFiles(folder, model, tensors)


def read_config(folder: Path) -> Json:
    file = folder / CONFIG
    if not file.is_file():
        raise TokgraftError(
            f"`checkpoint` needs a whole model as `base`, and {folder} has no config.json. "
            "Name the model's folder, its hub id or its .nemo file."
        )
    config = read_object(file)
    config = config if isinstance(config, dict) else {}
    _state_defaults(config, _as_loaded(config))
    check_config(config, str(file))
    return config


def _as_loaded(config: Json) -> Json:
    """What the config's class makes of it. A config that doesn't load has no defaults."""
    from transformers import AutoConfig

    try:
        loaded: Json = AutoConfig.for_model(**copy.deepcopy(config)).to_dict()
    except Exception:  # transformers raises every kind.
        return {}
    # Qwen-VL's files are flat, and its class nests them.
    return text_config(loaded) | loaded if "vocab_size" in config and "text_config" not in config else loaded


def _state_defaults(config: Json, loaded: Json) -> None:
    """Files such as Gemma 3's leave sizes and ids to the class, whose defaults would not follow an edit."""
    for key, value in loaded.items():
        if isinstance(value, dict) and isinstance(config.get(key), dict):
            _state_defaults(config[key], value)
        elif value is not None and (is_id_key(key) or key in (*SIZE_KEYS, "hidden_size_per_layer_input")):
            config.setdefault(key, value)


def _is_tied(config: Json, tensors: dict[str, Tensor], layout: Layout) -> bool:
    """A stored head that differs from the embedding is a second matrix, whatever the config says."""
    heads = [tensors[name].open() for name in layout.outputs if is_main(name)]
    if text_config(config).get("tie_word_embeddings", config.get("tie_word_embeddings")) is False and heads:
        return False
    embedding, starts = tensors[layout.inputs[0]].open()[: layout.rows], range(0, layout.rows, 1024)
    return all(np.array_equal(head[at : at + 1024], embedding[at : at + 1024]) for head in heads for at in starts)

"""The config of a NeMo speech model: which decoders it has, and what changes with its tokens."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.formats.nemo_archive import INSIDE
from tokgraft.model.companions import is_path

TOKENIZER = {"model_path": "tokenizer.model", "spe_tokenizer_vocab": "tokenizer.vocab", "vocab_path": "vocab.txt"}
"""The files of a built folder that go into the archive, by the keys that name them."""

_KNOWN = {
    "ConvASRDecoder": ("num_classes", "vocabulary"),
    "RNNTDecoder": ("vocab_size",),
    "StatelessTransducerDecoder": ("vocab_size",),
    "RNNTJoint": ("num_classes", "vocabulary"),
    "SampledRNNTJoint": ("num_classes", "vocabulary"),
}
"""The modules whose greedy choice new rows can't change, with their keys that follow the tokens."""
_DATA_KEYS = ("manifest_filepath", "tarred_audio_filepaths", "input_cfg", "cuts_path", "shar_path", "manifest_path")


def check_decoders(config: Json, place: str) -> None:
    """It must be a CTC model or a transducer, which may have a CTC head too."""
    modules = _modules(config)
    names = [_class_of(module) for module in modules]
    if unknown := [name for name in names if name not in _KNOWN] or ["none"] * (not names):
        raise TokgraftError(
            f"{place} has a decoder that tokgraft doesn't know ({unknown[0]}). It extends CTC, RNN-T, TDT and hybrid "
            "models. Remove `checkpoint`, and extend the model yourself with mapping.json."
        )


def extra_outputs(config: Json) -> object:
    """How many outputs of the joint are neither a token nor the blank, such as TDT's durations."""
    return (config.get("joint") or {}).get("num_extra_outputs", 0)


def named_files(value: Any) -> set[str]:
    """The files of the archive that a config names."""
    if isinstance(value, dict):
        return {name for each in value.values() for name in named_files(each)}
    named = isinstance(value, str) and value.startswith(INSIDE)
    return {str(PurePosixPath(value.removeprefix(INSIDE)))} if named else set()


def with_tokens(config: Json, old: Sequence[str], new: Sequence[str]) -> Json:
    """A copy for the new tokens, without the paths of whoever trained the model."""
    if odd := [token for token in new if token == "???" or "${" in token]:
        raise TokgraftError(
            f"NeMo keeps the tokens in its config, where {odd[0]!r} has a meaning of its own, and would not load the "
            "model. Take that text out of the corpus."
        )
    config = dict(_cleaned(config, list(old), list(new)))
    for module in _modules(config):
        module |= {key: list(new) if key == "vocabulary" else len(new) for key in _KNOWN[_class_of(module)]}
    config["tokenizer"] |= {"dir": None} | {key: INSIDE + name for key, name in TOKENIZER.items()}
    return config


def _modules(config: Json) -> list[Any]:
    auxiliary = config.get("aux_ctc")
    found = [
        config.get("decoder"),
        config.get("joint"),
        auxiliary.get("decoder") if isinstance(auxiliary, dict) else None,
    ]
    return [module for module in found if module is not None]


def _class_of(module: Any) -> str:
    """A class from outside NeMo keeps its whole name."""
    target = str(module.get("_target_") if isinstance(module, dict) else module)
    return target.rpartition(".")[2] if target.startswith("nemo.collections.asr.") else target


def _cleaned(value: Any, old: list[str], new: list[str]) -> Any:
    """The tokens are repeated as `labels`, at the top and for each data set."""
    if isinstance(value, list):
        return list(new) if value == old else [_cleaned(each, old, new) for each in value]
    if isinstance(value, dict):
        return {key: None if key in _DATA_KEYS else _cleaned(each, old, new) for key, each in value.items()}
    return None if isinstance(value, str) and is_path(value) else value

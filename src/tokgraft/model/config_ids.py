"""Find and rewrite the token ids that a model's config, generation config and processors hold."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokgraft.util.text import read_settings

CONFIG = "config.json"
GENERATION = "generation_config.json"
PROCESSORS = "*processor_config.json"

Json = dict[str, Any]
Move = Callable[[str, int], int | None]
"""From a key and one of its ids to the new id, or to None if the id is to be dropped."""

_ID_KEY = re.compile(
    r"(^|_)token_(ids?|index|idx)$|^(bos|eos|unk|mask|pad|padding)_(index|idx)$"
    r"|(^|_)(bos|eos|pad|mask|start|end|newline|patch|subpatch|loc|low_res)_id$"
    r"|(^|_)suppress_tokens$|_words_ids$|^(forced_decoder_ids|sequence_bias|lang_to_id|task_to_id|vocabulary_map)$"
)
_OF_SOUND = re.compile(r"^(codec|codebook|t2u)_")
"""These count in a vocabulary of their own."""


def is_id_key(key: object) -> bool:
    return isinstance(key, str) and bool(_ID_KEY.search(key)) and not _OF_SOUND.match(key)


def rewritten(settings: Json, move: Move, rows: int | None) -> Json:
    """A nested part whose `vocab_size` is not `rows` has other tokens, and stays as it is."""
    result = {}
    for key, value in settings.items():
        if is_id_key(key):
            value = _moved(key, value, move)
        elif isinstance(value, dict) and key != "label2id" and (not rows or value.get("vocab_size", rows) == rows):
            value = rewritten(value, move, rows)
        result[key] = value
    return result


def used_ids(settings: Json, rows: int | None) -> set[int]:
    used: set[int] = set()
    rewritten(settings, lambda _, id: used.add(id), rows)
    return used


def suppressed_ids(settings: Json) -> frozenset[int]:
    return frozenset(listed(settings.get("suppress_tokens")) + listed(settings.get("begin_suppress_tokens")))


def used_in(folder: Path) -> set[int]:
    """The ids that the files of a model state."""
    config = read_settings(folder / CONFIG)
    rows = (config.get("text_config") or config).get("vocab_size")
    others = [read_settings(file) for file in (folder / GENERATION, *sorted(folder.glob(PROCESSORS)))]
    return {id for settings in (config, *others) for id in used_ids(settings, rows)}


def listed(ids: object) -> list[int]:
    return [id for id in (ids if isinstance(ids, list | tuple) else [ids]) if isinstance(id, int)]


def _moved(key: str, value: Any, move: Move) -> Any:
    def each(inner: Any) -> Any:
        if isinstance(inner, dict):
            return {name: each(id) for name, id in inner.items()}
        if isinstance(inner, list | tuple):
            return type(inner)(id for id in map(each, inner) if id is not None)
        return move(key, inner) if type(inner) is int and inner >= 0 else inner

    match key, value:
        case "forced_decoder_ids", [*pairs]:
            return [[position, each(id)] for position, id in pairs]
        case "sequence_bias", [*pairs]:
            return [[each(ids), bias] for ids, bias in pairs]
        case "sequence_bias", {**biases}:
            return {each(ids): bias for ids, bias in biases.items()}
    return each(value)

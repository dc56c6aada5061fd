"""Promise 10: what transformers does with a tokenizer besides cutting text, for the base and for the result."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tokgraft.artifact.manifest import Check, Finding

CHECK = Check("behaviour", 10, "Templates, tags and settings work as the base's do")

_LANGUAGE = re.compile(r"[a-z]{2,3}_[A-Z][A-Za-z]{1,3}|__\w+__")
_SETTINGS = ("model_max_length", "padding_side", "truncation_side", "clean_up_tokenization_spaces")

Behaviour = dict[str, Any]
"""By what was tried. A name starts with the key of the config that may change it, if there is one."""


def observe(auto: Any) -> Behaviour:
    """Nothing in it depends on the ordinary tokens. It leaves `auto` set to another language."""
    seen: Behaviour = {f"setting {name}": getattr(auto, name) for name in _SETTINGS}
    seen |= {f"role {role}": token for role, token in auto.special_tokens_map.items() if isinstance(token, str)}
    seen |= {"chat_template": auto.chat_template, "template of one text": _frame(auto, "a")}
    seen["template of a pair"] = _frame(auto, "a", "b")
    seen |= dict(_languages(auto)) | dict(_whisper(auto))
    return msgspec.json.decode(msgspec.json.encode(seen), type=Behaviour)  # As it is stored.


def _languages(auto: Any) -> Iterator[tuple[str, object]]:
    tags = sorted(filter(_LANGUAGE.fullmatch, auto.all_special_tokens)) if hasattr(type(auto), "src_lang") else []
    for tag in tags:
        auto.src_lang = auto.tgt_lang = tag
        yield f"language {tag}", (_frame(auto, "a"), _frame(auto, text_target="a"))


def _whisper(auto: Any) -> Iterator[tuple[str, object]]:
    if hasattr(auto, "set_prefix_tokens"):
        auto.set_prefix_tokens(language="zh", task="translate", predict_timestamps=True)
        yield "prefix of a language and a task", _frame(auto, "a")
        yield "timestamp of the last id", auto.decode([len(auto) - 1], decode_with_timestamps=True)


def _frame(auto: Any, *texts: str, **options: str) -> object:
    """The names of the model's inputs, and the tokens and type ids around the texts, with None for a text."""
    encoded = auto(*texts, **options, return_special_tokens_mask=True)
    ids = [
        auto.convert_ids_to_tokens(id) if added else None
        for id, added in zip(encoded["input_ids"], encoded["special_tokens_mask"], strict=True)
    ]
    slots = zip(ids, encoded.get("token_type_ids") or [0] * len(ids), strict=True)
    return sorted(encoded), [slot for slot, _ in itertools.groupby(slots)]


def behaves_alike(result: Behaviour, base: Mapping[str, object], changed: tuple[str, ...]) -> Finding:
    """`changed` are the starts of the names that the config asks to change."""
    kept = [name for name in base if not name.startswith(changed)]
    failures = [
        f"the {name} was {base[name]} and is {result.get(name)}" for name in kept if result.get(name) != base[name]
    ]
    return CHECK.found(len(kept), "calls and settings in transformers", failures)

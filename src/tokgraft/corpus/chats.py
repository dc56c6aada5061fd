"""The usual ways to store a conversation, each brought to the `messages` that chat templates take."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

Json = dict[str, Any]

LISTS = ("messages", "conversations", "conversation")
"""Keys that hold a list of turns."""
_PAIRS = (("instruction", "output"), ("instruction", "response"), ("prompt", "completion"))
_BESIDE = ("system", "history", "input", "context", "tools")
_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bot": "assistant", "observation": "tool"}
_TURNS_AS_JSON = re.compile(r'\[\s*\{\s*"(role|from|content)"\s*:')
_SHAREGPT = {"from": "role", "value": "content"}


class Chat(Struct, frozen=True):
    messages: list[Json]
    """Each has a `role` and a string as `content`, and keeps its other keys, such as `tool_calls`."""
    tools: list[Json] | None = None
    omitted: str | None = None
    """The type of a part that is not text, if there was one."""


def chat_keys(names: Iterable[str]) -> dict[str, str]:
    """If these columns make a chat: the name of each as it is written, under its usual one."""
    written = {name.strip().casefold(): name for name in names}
    main = [key for key in LISTS if key in written] or _pair(written)
    return {key: written[key] for key in (*main, *_BESIDE) if key in written} if main else {}


def read_chat(row: Mapping[str, Any]) -> Chat:
    """`row` has the usual names. A ValueError says what is wrong with it."""
    if row.keys().isdisjoint(LISTS):
        turns = _from_pair(row)
    else:
        turns = _listed(next((row[key] for key in LISTS if row.get(key)), None))
    named = [_named(turn) for turn in turns]
    if named and row.get("system") and named[0]["role"] != "system":
        named.insert(0, {"role": "system", "content": row["system"]})
    omitted: list[str] = []
    messages = [turn | {"content": _text(turn.get("content"), omitted)} for turn in named]
    return Chat(messages, _listed(row.get("tools")) or None, next(iter(omitted), None))


def is_turns(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and ("role" in first or first.keys() >= _SHAREGPT.keys())


def _pair(row: Mapping[str, Any]) -> list[str]:
    return next((list(pair) for pair in _PAIRS if row.keys() >= set(pair)), [])


def _from_pair(row: Mapping[str, Any]) -> list[Any]:
    """Alpaca's `input`, like Dolly's `context`, follows the instruction on a new line."""
    question, answer = (row[key] for key in _pair(row))
    if is_turns(question) or (isinstance(question, str) and _TURNS_AS_JSON.match(question)):
        return _listed(question) + _listed(answer)
    parts = (_text(part, []) for part in (question, row.get("input"), row.get("context")))
    asked = "\n".join(filter(str.strip, parts))
    pairs = [*_listed(row.get("history")), [asked, answer]]
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("`history` is not a list of questions with their answers")
    return [
        {"role": role, "content": text}
        for pair in pairs
        for role, text in zip(("user", "assistant"), pair, strict=True)
    ]


def _listed(value: object) -> list[Any]:
    """A table holds a list as JSON, and `datasets` may hold a list of objects as an object of lists."""
    if isinstance(value, str) and value.strip():
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            raise ValueError(f"{value[:40]!r} is not a list in JSON") from None
    elif isinstance(value, str) or value is None:
        return []
    if isinstance(value, dict) and all(isinstance(each, list) for each in value.values()):
        return [dict(zip(value, each, strict=True)) for each in zip(*value.values(), strict=True)]
    if not isinstance(value, list):
        raise ValueError(f"a value of type {type(value).__name__} stands in place of a list")
    return value


def _named(turn: object) -> Json:
    """Parquet gives every turn each key that any has, so a null is no key."""
    if not isinstance(turn, dict):
        raise ValueError(f"a turn is of type {type(turn).__name__}, not an object")
    named: Json = {str(_SHAREGPT.get(key, key)): value for key, value in turn.items() if value is not None}
    if not isinstance(role := named.get("role"), str) or turn.keys().isdisjoint(("content", "value", "tool_calls")):
        raise ValueError(f"a turn has the keys {', '.join(turn)}, not `role` and `content`, or `from` and `value`")
    role = role.strip().lower()
    return named | {"role": _ROLES.get(role, role)}


def _text(content: object, omitted: list[str]) -> str:
    """Typed parts stand on lines of their own."""
    if isinstance(content, str) or content is None:
        return content or ""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
            texts.append(text)
        elif isinstance(part, dict) and part.get("type") not in (None, "text"):
            omitted.append(str(part["type"]))
        elif not (isinstance(part, dict) and "text" in part and text is None):
            raise ValueError(f"the content {str(part)[:40]!r} is neither a string nor a part with `type` and `text`")
    return "\n".join(texts)

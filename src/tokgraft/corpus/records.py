"""From a row of any format to the text that it holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from tokgraft.config.sources import TEXT, Column
from tokgraft.corpus.chats import LISTS, Chat, chat_keys, is_turns, read_chat
from tokgraft.errors import TokgraftError
from tokgraft.util.text import MAX_DOCUMENT, too_long

REASONING = "reasoning"
"""The role of what a turn thinks before it speaks."""
_REMEDIES: dict[type, str] = {list: ", or add `.*` to it for each item", dict: ", such as `outer.inner`"}
_WITH_TURNS = ("system", "tools")
"""Columns that belong to a chat whose turns are named by `column`."""


class Span(Struct, frozen=True, order=True, array_like=True, gc=False):
    """A turn of a chat, or with no role a column of a table. No token is learned across its ends."""

    role: str
    start: int
    end: int


class Record(Struct, frozen=True, gc=False):
    """One document. If it has spans, its text is theirs with a line end between them."""

    text: str
    spans: tuple[Span, ...] = ()
    chat: Chat | None = None

    def texts(self) -> list[str]:
        return [self.text[span.start : span.end] for span in self.spans] or [self.text]


EMPTY = Record("")


@dataclass(frozen=True)
class Picker:
    """Takes `column` from each row. Unless a column is named, a row without `text` may be a chat."""

    column: Column
    chat_first: bool = False
    """For rows that hold both a chat and its `text`."""

    def needs(self, names: Sequence[str], place: str, advice: str = "") -> list[str]:
        """Which of a table's columns to read."""
        if chat := self._chat_keys(names):
            return list(chat.values())
        named = [_step(column, names, place, advice)[0] for column in self._columns]
        return list(dict.fromkeys([*named, *(name for name in _WITH_TURNS if name in names)]))

    def pick(self, row: Mapping[str, Any], place: str, advice: str = "") -> Record:
        if not self.chat_first and self.column not in LISTS and isinstance(text := row.get(self.column), str):  # type: ignore[arg-type]
            return Record(checked(text, place))
        if keys := self._chat_keys(list(row)):
            return _from_chat({key: row[name] for key, name in keys.items()}, place)
        found = [(column, value) for column in self._columns for value in _values(row, column, place, advice)]
        beside = {key: row.get(key) for key in _WITH_TURNS if len(found) == 1}
        chats = [_from_chat(beside | {"messages": v}, place) if _is_chat(name, v) else None for name, v in found]
        if len(found) == 1:
            return chats[0] or Record(checked(found[0][1], place))
        texts = [chat.texts() if chat else [value] for chat, (_, value) in zip(chats, found, strict=True)]
        return _joined([("", text) for each in texts for text in each], place)

    @property
    def _columns(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else self.column

    def _chat_keys(self, names: Sequence[str]) -> dict[str, str]:
        if self.column != TEXT or (_named(TEXT, names) and not self.chat_first):
            return {}
        return chat_keys(names)


def checked(value: object, place: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        remedy = _REMEDIES.get(type(value), "")
        raise TokgraftError(
            f"{place}: the text is of type {type(value).__name__}. Set `column` to one of strings{remedy}."
        )
    if len(value) > MAX_DOCUMENT:
        raise too_long(place)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise TokgraftError(f"{place}: the text holds half of a surrogate pair. Mend it.") from None
    return value.replace("\r\n", "\n").replace("\r", "\n")


def _is_chat(column: str, value: object) -> bool:
    if isinstance(value, str):
        return column in LISTS and value.startswith("[{")
    return value == [] or is_turns(value)


def _from_chat(row: Mapping[str, Any], place: str) -> Record:
    try:
        chat = read_chat(row)
    except ValueError as error:
        raise TokgraftError(f"{place}: {error}. Mend the chat, or set `column` to the text itself.") from None
    turns = []
    for message in chat.messages:
        message["content"] = checked(message["content"], place)
        turns += [(REASONING, message.get("reasoning_content") or message.get("thinking"))]
        turns += [(message["role"], message["content"])]
    return _joined(turns, place, chat)


def _joined(parts: Sequence[tuple[str, object]], place: str, chat: Chat | None = None) -> Record:
    texts, spans, start = [], [], 0
    for role, value in parts:
        if (text := checked(value, place)).strip():
            texts.append(text)
            spans.append(Span(role, start, start + len(text)))
            start += len(text) + 1
    if start > MAX_DOCUMENT + 1:
        raise too_long(place)
    return Record("\n".join(texts), tuple(spans), chat)


def _values(value: object, key: str, place: str, advice: str) -> Iterator[object]:
    """Follow a key such as `answers.*.text`, whose steps are names, places in a list, or `*` for every item."""
    step, _, rest = key.partition(".")
    if value is None:
        return
    if isinstance(value, Mapping):
        name, rest = _step(key, list(value), place, advice)
        inner = [value[name]]
    elif isinstance(value, list) and (step == "*" or step.isdecimal()):
        inner = value if step == "*" else value[int(step) : int(step) + 1]
    else:
        hint = f"Write `*.{key}` for each item" if isinstance(value, list) else "Shorten `column`"
        raise TokgraftError(f"{place}: a value of type {type(value).__name__} has no key {key!r}. {hint}.")
    for each in inner:
        yield from _values(each, rest, place, "") if rest else [each]


def _step(key: str, names: Sequence[str], place: str, advice: str) -> tuple[str, str]:
    """The name with which a key starts, and the rest of the key. A name may hold dots itself."""
    step, rest = key, ""
    while not (found := _named(step, names)) and "." in step:
        step = step.rpartition(".")[0]
        rest = key[len(step) + 1 :]
    if len(found) == 1:
        return found[0], rest
    shown = ", ".join(repr(name[:60]) for name in names[:20])
    raise TokgraftError(
        f"{place}: {len(found) or 'no'} columns named {key!r} among {shown}. "
        f"Set `column` to the one that holds the text{advice}."
    )


def _named(column: str, names: Sequence[str]) -> list[str]:
    """The names of the column, whatever their case or the spaces around them."""
    loosely = [name for name in names if name.strip().casefold() == column.casefold()]
    return [name for name in names if name == column] or loosely

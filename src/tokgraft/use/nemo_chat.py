"""NeMo's form of a chat template: `{"prefix": "{_bos_id_}", "roles": {"user": "[INST] {_content_} [/INST]"}}`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tokgraft.errors import TokgraftError

Messages = Sequence[Mapping[str, Any]]

_FIELD = re.compile(r"\{_([A-Za-z]\w*)_\}", re.ASCII)


def stretches(template: Mapping[str, Any], messages: Messages) -> Iterator[tuple[str, str | None]]:
    """Each text that is encoded by itself, with the attribute of the tokenizer whose id follows it, if one does."""
    roles = template.get("roles")
    if not isinstance(roles, Mapping):
        raise TokgraftError('A chat template that is a dict needs `roles`, such as {"user": "{_content_}"}.')
    for message in messages:
        if not isinstance(message.get("role"), str) or message["role"] not in roles or "content" not in message:
            raise TokgraftError(f"Each message needs a `content`, and a `role` that is one of {', '.join(roles)}.")
    yield from _filled([(template.get("prefix", ""), "")])
    yield from _filled([(roles[message["role"]], message["content"]) for message in messages])


def _filled(turns: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str | None]]:
    """A text runs on from one turn into the next."""
    text = ""
    for pattern, content in turns:
        start, *rest = _FIELD.split(pattern)
        text += start
        for field, after in zip(rest[::2], rest[1::2], strict=True):
            if field == "content":
                text += content + after
            else:
                yield text, field
                text = after
    yield text, None

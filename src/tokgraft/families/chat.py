"""The text that a chat template writes by itself."""

import contextlib
import re

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokgraft.families.vocab import Json

_TURNS = [{"role": role, "content": "a"} for role in ("system", "user", "assistant", "tool", "user")]
_CHATS = (_TURNS[1:2], _TURNS[1:3], _TURNS[:3], _TURNS)


def chat_templates(config: Json) -> dict[str, str]:
    """The templates of a config, by name."""
    held = config.get("chat_template") or []
    return {"default": held} if isinstance(held, str) else {each["name"]: each["template"] for each in held}


def template_texts(config: Json) -> list[str]:
    """Each literal of each template, for the branches that need tools or pictures, and a few short chats."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    given = {key: token for key, token in config.items() if key.endswith("_token") and isinstance(token, str)}
    texts: list[str] = []
    for source in chat_templates(config).values():
        source = re.sub(r"\{%-?\s*(end)?generation\s*-?%\}", "", source)  # A tag of transformers' own.
        with contextlib.suppress(jinja2.TemplateSyntaxError):
            texts += [token.value for token in environment.lexer.tokenize(source) if token.type in ("data", "string")]
        for messages in _CHATS:
            with contextlib.suppress(
                jinja2.TemplateError, TypeError
            ):  # A template may refuse a role, or a plain string.
                texts.append(
                    environment.from_string(source).render(messages=messages, add_generation_prompt=True, **given)
                )
    return texts

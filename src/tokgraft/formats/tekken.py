"""Mistral's `tekken.json`: tiktoken ranks, whose ids follow a block of special tokens."""

import base64
from pathlib import Path
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.formats.ranks import Ranks

_EARLY = [
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
]
"""The special tokens of the files that list none, which Mistral keeps in its code."""
_MOST_SPECIAL = 100_000


def is_tekken(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("config"), dict) and "vocab" in content


def read_tekken(path: Path, content: Any) -> Ranks:
    """The file holds more ranks than the model uses."""
    try:
        config = content["config"]
        size, first = config["default_vocab_size"], config["default_num_special_tokens"]
        used = content["vocab"][: size - first]
        ranks = {base64.b64decode(each["token_bytes"], validate=True): first + each["rank"] for each in used}
        names = {each["rank"]: each["token_str"] for each in content.get("special_tokens") or ()} or dict(
            enumerate(_EARLY)
        )
        if len(ranks) != size - first or not max(names) < first <= _MOST_SPECIAL:
            raise ValueError("the tokens are not as many as its config says")
        special = {names.get(id, f"<SPECIAL_{id}>"): id for id in range(first)}
        return Ranks(ranks, config["pattern"], special, template="bos")
    except (KeyError, TypeError, ValueError) as error:
        raise TokgraftError(f"{path} is not a whole tekken.json ({error!r}). Fetch it again.") from None

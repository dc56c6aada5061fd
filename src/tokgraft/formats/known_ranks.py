"""What the makers of well-known tiktoken ranks keep in their code, since the file holds only ordinary tokens."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class KnownRanks:
    name: str
    pattern: str
    special_tokens: dict[str, int]
    roles: dict[str, str]
    template: str | None = None
    chat_template: str | None = None


def _numbered(names: Iterable[str], first: int) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first)}


def _spare(start: int, stop: int, prefix: str = "") -> list[str]:
    return [f"{prefix}reserved_special_token_{number}" for number in range(start, stop)]


def _llama_chat(opening: str, closing: str, end: str, tool_end: str) -> str:
    """Turns of text as Meta's formatter lays them out. It refuses what it would otherwise drop."""
    return (
        "{% if tools %}{{ raise_exception('Describe the tools in the system message.') }}{% endif %}"
        "<|begin_of_text|>{% for message in messages %}"
        "{% if message.tool_calls %}{{ raise_exception('Write a tool call as the content of its turn.') }}{% endif %}"
        f"<|{opening}|>{{{{ 'ipython' if message.role == 'tool' else message.role }}}}<|{closing}|>\n\n"
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        "{{ part.text if part.type == 'text' else raise_exception('This template takes only text.') }}"
        "{% endfor %}{% endif %}"
        f"{{{{ '<|{tool_end}|>' if message.role in ('tool', 'ipython') else '<|{end}|>' }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}<|{opening}|>assistant<|{closing}|>\n\n{{% endif %}}"
    )


_LLAMA3 = [
    *("begin_of_text", "end_of_text", *_spare(0, 2), "finetune_right_pad_id", "step_id"),
    *("start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image", *_spare(2, 246)),
]
_LLAMA4 = [
    *("begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"),
    *("header_start", "header_end", "eom", "eot", "step", *_spare(0, 6, "text_post_train_")),
    *("python_start", "python_end", "finetune_right_pad", *_spare(8, 69, "text_post_train_")),
    *("image_start", "image_end", *_spare(0, 2, "vision_"), "tile_x_separator", "tile_y_separator"),
    *(*_spare(2, 6, "vision_"), "image", *_spare(6, 7, "vision_"), "patch", *_spare(7, 1048, "vision_")),
    *(*_spare(0, 8, "reasoning_"), "reasoning_thinking_start", "reasoning_thinking_end", *_spare(0, 904)),
]
_QWEN = ["endoftext", "im_start", "im_end", *(f"extra_{number}" for number in range(205))]
_LLAMA_ROLES = {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>"}

KNOWN_RANKS = {
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": KnownRanks(
        "Llama 3",
        "llama3",
        _numbered(_LLAMA3, 128_000),
        _LLAMA_ROLES | {"pad": "<|finetune_right_pad_id|>"},
        "bos",
        _llama_chat("start_header_id", "end_header_id", "eot_id", "eot_id"),
    ),
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": KnownRanks(
        "Llama 4",
        "o200k",
        _numbered(_LLAMA4, 200_000),
        _LLAMA_ROLES | {"pad": "<|finetune_right_pad|>"},
        "bos",
        _llama_chat("header_start", "header_end", "eot", "eom"),
    ),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": KnownRanks(
        "o200k", "o200k", {"<|endoftext|>": 199_999, "<|endofprompt|>": 200_018}, {"eos": "<|endoftext|>"}
    ),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": KnownRanks(
        "Qwen", "qwen2", _numbered(_QWEN, 151_643), {"eos": "<|endoftext|>"}
    ),
}
"""By the SHA-256 of the file, with Unix line ends."""

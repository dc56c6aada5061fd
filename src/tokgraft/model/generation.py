"""Let a model write, and say what kind of text came of it. Needs torch."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import torch

from tokgraft.formats.huggingface import auto_tokenizer
from tokgraft.model.config_ids import listed
from tokgraft.model.material import Chat, Render
from tokgraft.model.running import padded

TEMPERATURE = 0.7
_BATCH = 32
_REPEAT = 12
"""Bytes."""


def renderer(folder: Path) -> Render | None:
    """What puts a chat into the template of the tokenizer in `folder`, with the opening of a reply if one is due."""
    tokenizer = auto_tokenizer(folder)

    def render(chat: Chat) -> str:
        due = chat[-1]["role"] != "assistant"
        try:
            return str(tokenizer.apply_chat_template(list(chat), tokenize=False, add_generation_prompt=due))
        except jinja2.TemplateError, TypeError:  # A template may refuse a role, or a plain string.
            return "".join(f"{turn['content']}\n" for turn in chat)

    return render if tokenizer.chat_template else None


@torch.no_grad()
def continuations(
    model: Any, prompts: Sequence[list[int]], steps: int, size: int, barred: Sequence[int] = ()
) -> list[list[int]]:
    """Sample from the first `size` ids, with one seed. Each result stops before its end token."""
    config, written = model.generation_config, []
    ends = listed(config.eos_token_id)
    barred = [*barred, *range(size, model.config.get_text_config().vocab_size), *(config.suppress_tokens or ())]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for batch in (prompts[at : at + _BATCH] for at in range(0, len(prompts), _BATCH)):
            ids, mask = (
                padded(rows, 0, model.device).flip(1)
                for rows in ([p[::-1] for p in batch], [[1] * len(p) for p in batch])
            )
            sampled = model.generate(
                input_ids=ids,
                attention_mask=mask,
                max_new_tokens=steps,
                do_sample=True,
                num_beams=1,
                temperature=TEMPERATURE,
                top_k=0,
                top_p=1.0,
                pad_token_id=ends[0] if ends else 0,
                suppress_tokens=barred or None,
            )
            written += sampled[:, ids.shape[1] :].tolist()
    return [ids[: next((at for at, id in enumerate(ids) if id in ends), None)] for ids in written]


def loops(text: bytes) -> bool:
    """Whether most of a text repeats what it has already said."""
    stretches = [text[at : at + _REPEAT] for at in range(len(text) - _REPEAT + 1)]
    return 2 * len(set(stretches)) < len(stretches)


def is_broken(text: bytes) -> bool:
    """Whether a text is no UTF-8. Its last character may be cut off."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(text)
    except UnicodeDecodeError:
        return True
    return False

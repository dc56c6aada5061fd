"""Add special tokens and templates."""

import logging
from dataclasses import asdict
from pathlib import Path

from tokgraft.config.groups import Runtime, Special, Template
from tokgraft.errors import TokgraftError
from tokgraft.families.editing import add_specials
from tokgraft.families.presegment import CONFIG_KEY
from tokgraft.families.templates import with_template
from tokgraft.formats import stored
from tokgraft.util.files import read_json

log = logging.getLogger("tokgraft")


def inject(
    grafted: Path,
    tokenizer: Path,
    original: Path,
    specials: list[Special],
    template: Template | str | None = None,
    chat_template: str | None = None,
    runtime: Runtime | None = None,
) -> None:
    base = stored.load_base(original) if any(special.id is not None for special in specials) else None
    result = add_specials(stored.load(grafted), specials, fixed=len(base.tokens) if base else 0)
    if template:
        result = with_template(result, template)
    elif (bos := result.role("bos")) and not result.has_template and _began_bare(original):
        log.warning(
            "No %s is put before a text, since a bare vocabulary file has no template. Most models that have this "
            "token expect it: set `template: bos`, or `template: none` if yours doesn't.",
            bos,
        )
    if chat_template:
        if hidden := sorted(token for token in result.unmatched if token in chat_template):
            raise TokgraftError(
                f"The chat template writes {hidden[0]!r}, which text can't produce. Make its kind `special`."
            )
        result = result.configured(chat_template=chat_template)
    if runtime:
        result = result.configured(**{CONFIG_KEY: asdict(runtime)})
    for special in specials:
        log.debug("%s has id %d", special.token, result.ids[special.token])
    result.save(tokenizer)


def _began_bare(original: Path) -> bool:
    """Whether there is a base, and no folder gave it settings."""
    config = original / "tokenizer_config.json"
    return config.is_file() and "padding_side" not in read_json(config)

"""Add special tokens and templates."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tokgraft.config.groups import Mode, Runtime, Special, Template
from tokgraft.errors import TokgraftError
from tokgraft.families.editing import add_specials
from tokgraft.families.presegment import CONFIG_KEY
from tokgraft.families.removing import check_replaceable, in_place_of, with_blank_last
from tokgraft.families.templates import with_template
from tokgraft.formats import stored
from tokgraft.learn.ranking import least_useful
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
    mode: Mode = "add",
    removals: Sequence[Path] = (),
) -> None:
    """A new special token takes the id that it `replaces`, or comes last, or in `mode: replace` takes the next id."""
    base = stored.load_base(original) if any(special.id is not None for special in specials) else None
    result = stored.load(grafted)
    blank = result.blank
    if blank and base:
        raise TokgraftError("special_tokens: new tokens go before this speech model's blank, so remove `id`.")
    named = [special for special in specials if special.replaces]
    for special in named:
        check_replaceable(result, special.replaces or "")
        if special.token in result.ids:
            raise TokgraftError(f"{special.token!r} exists already, so it can't replace another token. Choose another.")
    result = in_place_of(add_specials(result, named, fixed=0), {each.replaces or "": each.token for each in named})
    size = len(result.tokens)
    result = add_specials(result, [each for each in specials if not each.replaces], len(base.tokens) if base else 0)
    if mode == "replace":
        new = result.tokens[size:]
        result = in_place_of(result, dict(zip(least_useful(removals, result, len(new)), new, strict=True)))
    result = with_blank_last(result, blank)
    if template:
        result = with_template(result, template)
    elif (bos := result.role("bos")) and not (result.has_template or result.transcribes) and _began_bare(original):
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

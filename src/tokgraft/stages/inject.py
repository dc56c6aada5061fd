"""Add special tokens and templates."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tokgraft import families
from tokgraft.errors import TokgraftError
from tokgraft.families import Family
from tokgraft.families.editing import guarded
from tokgraft.families.specials import with_specials, with_template
from tokgraft.files import read_json
from tokgraft.runtime import CONFIG_KEY
from tokgraft.settings import Kind, Runtime, Special, Template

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
    base = families.load_base(original) if any(special.id is not None for special in specials) else None
    result = add_specials(families.load(grafted), specials, fixed=len(base.tokens) if base else 0)
    if template:
        result = with_template(result, template)
    elif (bos := result.role("bos")) and result.spec["post_processor"] is None and _began_bare(original):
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


def add_specials(tokenizer: Family, specials: Sequence[Special], fixed: int) -> Family:
    """Append the tokens that are new and reuse the others. No id below `fixed` moves."""
    kinds: dict[str, Kind] = {}
    for special in specials:
        if special.token in tokenizer.ids:
            _check_reuse(tokenizer, special)
        else:
            kinds.setdefault(special.token, special.kind or ("control" if special.role else "special"))
    roles: dict[str, str] = {special.role: special.token for special in specials if special.role}
    if tokenizer.unknown and roles.get("unk", tokenizer.unknown) != tokenizer.unknown:
        raise TokgraftError(
            f"The unknown token is {tokenizer.unknown!r} and can't become {roles['unk']!r}. Drop that role."
        )
    if not kinds and not roles and all(special.id is None for special in specials):
        return tokenizer
    grown = with_specials(tokenizer, kinds, roles)
    return _placed(guarded(grown, grown.unmatched - tokenizer.unmatched), specials, fixed)


def _check_reuse(tokenizer: Family, special: Special) -> None:
    kind = tokenizer.kind(special.token)
    kinds = {kind, "control"} if tokenizer.is_control(special.token) else {kind}
    needs_special = special.role is not None and kind != "special"
    if kind in ("ordinary", "byte") or needs_special or (special.kind and special.kind not in kinds):
        raise TokgraftError(
            f"{special.token!r} exists with id {tokenizer.ids[special.token]} and the kind `{kind}`. Changing that "
            "would change the ids of old text, and it can't have two ids. Choose another token, or leave it out."
        )


def _placed(tokenizer: Family, specials: Sequence[Special], fixed: int) -> Family:
    """Move tokens to the ids asked for. The other new tokens keep their order around them."""
    places = {special.id: special.token for special in specials if special.id is not None}
    size = len(tokenizer.tokens)
    for id, token in places.items():
        if tokenizer.ids[token] != id and min(id, tokenizer.ids[token]) < fixed:
            held = min(id, tokenizer.ids[token])
            raise TokgraftError(
                f"{token!r} can't have id {id}: the base gives id {held} to {tokenizer.tokens[held]!r}. "
                f"New ids start at {fixed}."
            )
        if id >= size:
            raise TokgraftError(
                f"{token!r} can't have id {id}: there are only {size} tokens, and ids have no gaps. "
                "Lower the id, raise the size or fill the gap with a reserved block."
            )
    if all(tokenizer.ids[token] == id for id, token in places.items()):
        return tokenizer
    moved = set(places.values())
    others = (token for token in tokenizer.tokens if token not in moved)
    return tokenizer.renumbered([places[id] if id in places else next(others) for id in range(size)])

"""Give ids to the best tokens, in the base's own format: after the base's ids, or those of its least useful tokens."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tokgraft.config.groups import Mode
from tokgraft.errors import TokgraftError
from tokgraft.families.classes import check_resizable
from tokgraft.families.removing import in_place_of, without
from tokgraft.formats import stored
from tokgraft.learn.ranking import Ranking, least_useful
from tokgraft.util.files import read_json

log = logging.getLogger("tokgraft")


def reindex(
    stock: Path,
    ranking: Path,
    grafted: Path,
    size: int,
    total: bool = False,
    specials: tuple[str, ...] = (),
    mode: Mode = "add",
    within: int = 0,
    removals: Sequence[Path] = (),
) -> None:
    """Take `size` tokens or, with `total`, as many as make `size` together with the stock and `specials`.

    A trim takes `within` tokens, and then removes as many as leave `size`.
    """
    tokenizer, ranked = stored.load_stock(stock), read_json(ranking, Ranking)
    if mode != "replace":
        check_resizable(tokenizer.config)
    others = len(tokenizer.tokens) + len(set(specials) - tokenizer.ids.keys())
    asked = within if mode == "trim" else size - others if total else size
    if asked < ranked.required:
        raise TokgraftError(
            f"A size of {asked + others * total:,} is too small: the required terms and characters need "
            f"{ranked.required:,} tokens. Ask for at least {ranked.required + others * total:,}, or require fewer."
        )
    if asked > len(ranked.tokens) and ranked.limits:
        log.warning("The corpus has only %s tokens to give%s.", f"{len(ranked.tokens):,}", ranked.limits)
    learned = ranked.tokens[:asked]
    result = tokenizer.rescored(ranked.rescored).graft(learned)
    if mode == "replace":
        gone = least_useful(removals, tokenizer, len(learned))
        result = in_place_of(result, {old: new.piece for old, new in zip(gone, learned, strict=True)})
    elif mode == "trim":
        result = without(result, least_useful(removals, tokenizer, others + len(learned) - size))
    result.save(grafted)

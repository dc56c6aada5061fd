"""Put the best tokens after the base's ids, in the base's own format."""

import logging
from pathlib import Path

from tokgraft.errors import TokgraftError
from tokgraft.formats import stored
from tokgraft.learn.ranking import Ranking
from tokgraft.util.files import read_json

log = logging.getLogger("tokgraft")


def reindex(
    stock: Path, ranking: Path, grafted: Path, size: int, total: bool = False, specials: tuple[str, ...] = ()
) -> None:
    """Add `size` tokens or, with `total`, as many as make `size` together with the stock and `specials`."""
    tokenizer, ranked = stored.load(stock), read_json(ranking, Ranking)
    others = len(tokenizer.tokens) + len(set(specials) - tokenizer.ids.keys()) if total else 0
    asked = size - others
    if asked < ranked.required:
        raise TokgraftError(
            f"A size of {size:,} is too small: the required terms and characters need {ranked.required:,} tokens. "
            f"Ask for at least {others + ranked.required:,}, or require fewer."
        )
    if asked > len(ranked.tokens) and ranked.limits:
        log.warning("The corpus has only %s tokens to give%s.", f"{len(ranked.tokens):,}", ranked.limits)
    tokenizer.rescored(ranked.rescored).graft(ranked.tokens[:asked]).save(grafted)

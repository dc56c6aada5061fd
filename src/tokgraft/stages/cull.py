"""Rank the base's tokens for removal, once for every size."""

from pathlib import Path

import numpy as np

from tokgraft.config.groups import Mode
from tokgraft.config.sources import InputFile
from tokgraft.corpus.readers import read_all
from tokgraft.families.removing import staying
from tokgraft.formats import stored
from tokgraft.learn.ranking import Ranking
from tokgraft.learn.removal import rank_removals
from tokgraft.util.files import read_json, to_json, write


def cull(
    stock: Path,
    ranking: Path,
    counts: list[Path],
    removals: Path,
    mode: Mode,
    learned: int,
    protect: tuple[InputFile, ...] = (),
    required_terms: tuple[str, ...] = (),
    chat_template: str | None = None,
    replaced: tuple[str, ...] = (),
) -> None:
    """The parts of the first `learned` new tokens stay, as do the tokens that special tokens will have `replaced`."""
    tokenizer = stored.load_stock(stock)
    if chat_template:
        tokenizer = tokenizer.configured(chat_template=chat_template)
    texts = [*read_all(protect), *(text for term in required_terms for text in (term, " " + term))]
    grafted = tokenizer.graft(read_json(ranking, Ranking).tokens[:learned])
    parts = [part for token in grafted.tokens[len(tokenizer.tokens) :] for part in grafted.needs(token)]
    stay = staying(tokenizer, texts, mode == "replace", {*parts, *replaced} & tokenizer.ids.keys())
    uses = np.sum([np.fromfile(path) for path in counts], axis=0)
    write(removals, to_json(rank_removals(tokenizer, uses, stay), indent=-1))

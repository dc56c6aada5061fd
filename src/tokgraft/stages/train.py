"""Learn candidate tokens, and rank them once for every size."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tokgraft.config.groups import Boundaries, Method, Segmenter, TrainerOptions
from tokgraft.config.sources import InputFile
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.shards import Passage
from tokgraft.formats import stored
from tokgraft.learn import continued_bpe, spm_trainer
from tokgraft.learn.candidates import with_all_characters
from tokgraft.learn.limits import Limits
from tokgraft.learn.ranking import Ranking
from tokgraft.learn.selection import select
from tokgraft.learn.symbols import SymbolText
from tokgraft.util.files import to_json, write

log = logging.getLogger("tokgraft")


def train(
    segmented: list[Path],
    stock: Path,
    ranking: Path,
    most: int,
    fewest: int = 0,
    boundaries: Boundaries = "phrases",
    method: Method = "native",
    trainer: TrainerOptions | None = None,
    candidates: Path | None = None,
    rescore_han_only: bool = False,
    required_terms: tuple[str, ...] = (),
    protect: tuple[InputFile, ...] = (),
    min_documents: int = 5,
    max_words: int | None = 4,
    segmenter: Segmenter | None = None,
    threads: int = 1,
    heldout: Sequence[Path] = (),
) -> None:
    """Rank enough tokens for sizes of `fewest` to `most` new tokens."""
    if not segmented and not candidates:
        write(ranking, to_json(Ranking([], 0, {}, {})))
        return
    tokenizer = stored.load_stock(stock)
    corpus = partial(SymbolText.load, segmented, threads)  # Not held here, so that the learner can let go of it.
    limits = Limits(min_documents if segmented else 1, max_words, segmenter)
    if candidates and not segmented:
        pool = continued_bpe.given_alone(tokenizer, candidates, limits)
    elif method == "unigram":
        pool = spm_trainer.task_adaptive(
            corpus(), tokenizer, boundaries, most, trainer or {}, candidates, rescore_han_only, limits
        )
    elif trainer is not None:
        pool = spm_trainer.from_scratch(corpus(), tokenizer, boundaries, fewest, most, trainer, limits)
    elif candidates:
        pool = continued_bpe.given(corpus(), tokenizer, candidates, limits)
    else:
        pool = continued_bpe.learn(corpus(), tokenizer, boundaries, most, limits)
    if method == "native":
        passages = (passage for path in heldout for passage in shards.load(path, list[Passage]))
        pool = with_all_characters(pool, tokenizer, (text for passage in passages for text in passage.documents))
    log.info("ranking %s candidates", f"{len(pool.uses):,}")
    ranked = select(pool, tokenizer, required_terms, read_all(protect), most, threads)
    write(ranking, to_json(replace(ranked, limits=limits.remark()), indent=-1))

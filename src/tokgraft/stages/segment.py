"""Encode a shard with the stock, and mark where words start and where no token may cross."""

import logging
from pathlib import Path

from tokgraft.config.groups import Runtime, Segmenter
from tokgraft.corpus import shards
from tokgraft.corpus.shards import Passage
from tokgraft.corpus.words import Words
from tokgraft.formats import stored
from tokgraft.learn.segmentation import cut_up, is_decomposed

log = logging.getLogger("tokgraft")


def segment(
    text: Path,
    stock: Path,
    segmented: Path,
    segmenter: Segmenter,
    marks: list[str],
    scripts: list[str],
    open: bool = False,
    split_digits: bool = True,
    runtime: Runtime | None = None,
    threads: int = 1,
) -> None:
    """`marks` are special tokens that occur in the corpus. With `scripts`, only their characters are learned."""
    passages, tokenizer = shards.load(text, list[Passage]), stored.load_stock(stock)
    if is_decomposed(passages, tokenizer):
        log.warning(
            "Some of the corpus is decomposed (NFD), with accents or Hangul letters stored apart, and this tokenizer "
            "does not compose them. Tokens learned from it will miss text as it is usually typed, so convert the "
            'corpus with `unicodedata.normalize("NFC", text)` unless the model is to read NFD.'
        )
    shards.save(
        segmented,
        cut_up(passages, tokenizer, Words(segmenter), marks, scripts, open, split_digits, runtime, threads),
    )

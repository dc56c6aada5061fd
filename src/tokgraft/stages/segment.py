"""Encode a shard with the stock, and mark where words start and where no token may cross."""

from pathlib import Path

from tokgraft.config.groups import Runtime, Segmenter
from tokgraft.corpus import shards
from tokgraft.corpus.shards import Passage
from tokgraft.corpus.words import Words
from tokgraft.formats import stored
from tokgraft.learn.segmentation import cut_up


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
    passages = shards.load(text, list[Passage])
    shards.save(
        segmented,
        cut_up(passages, stored.load(stock), Words(segmenter), marks, scripts, open, split_digits, runtime, threads),
    )

"""A build's sizes, and what each makes of the held-out text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokgraft.artifact.manifest import Manifest
from tokgraft.config.groups import Mode, Segmenter
from tokgraft.corpus.shards import Passage
from tokgraft.families.vocab import Vocab
from tokgraft.report.curve import Point
from tokgraft.report.usage import Encoding, Meter, TokenTexts, Usage, total
from tokgraft.util.ragged import Integers
from tokgraft.verify.measured import HeldoutIds, Measured

ALL = "(all)"
"""In place of a source's name, all sources together."""


@dataclass(frozen=True)
class Measurement:
    """One tokenizer on the held-out text."""

    vocabulary: TokenTexts
    encoding: Encoding
    usage: dict[str, Usage]
    """Of `ALL`, and then of each source."""


@dataclass(frozen=True)
class Sweep:
    manifests: dict[int, Manifest]
    """From the smallest size up."""
    base: Measurement | None
    sizes: dict[int, Measurement]
    learned: list[int]
    """The ids of the learned tokens, by rank. Each size has the first `obtained` of them."""

    @property
    def largest(self) -> Measurement:
        return self.sizes[max(self.sizes)]

    @property
    def mode(self) -> Mode:
        mode: Mode = self.manifests[max(self.manifests)].settings["mode"]
        return mode

    def points(self) -> list[Point]:
        """Each size on the plot: at its learned tokens or, in a trim, at its size less the base's."""
        before = len(self.base.vocabulary.texts) if self.base and self.mode == "trim" else None
        return [
            Point(each.vocab_size - before if before else each.obtained, self.sizes[size].usage[ALL].tokens, "measured")
            for size, each in self.manifests.items()
        ]

    def uses(self, size: int) -> Integers:
        """How often the held-out text uses each learned token of a size."""
        return self.sizes[size].usage[ALL].counts[self.learned_in(size)]

    def learned_in(self, size: int) -> list[int]:
        """The ids that a size gives its learned tokens, by rank."""
        ids, tokens = self.sizes[size].vocabulary.tokenizer.ids, self.largest.vocabulary.tokenizer.tokens
        return [ids[tokens[id]] for id in self.learned[: self.manifests[size].obtained]]


def measure(
    manifests: dict[int, Manifest],
    vocabs: dict[int, Vocab],
    base: Vocab | None,
    pieces: Sequence[str],
    measured: Measured,
    heldout: Sequence[Passage],
    segmenter: Segmenter,
) -> Sweep:
    """`pieces` are the ranked ones. Sizes that differ only in their special tokens' ids may share one vocabulary."""
    largest, specials = vocabs[max(vocabs)], manifests[max(manifests)].special_tokens
    old = TokenTexts(base) if base else None
    texts = {vocab: TokenTexts(vocab, old) for vocab in set(vocabs.values())}
    encodings = [
        (
            texts[vocabs[size]],
            _encoding(measured.sizes[size], {id: vocabs[size].ids[t] for t, id in manifest.special_tokens.items()}),
        )
        for size, manifest in manifests.items()
    ]
    if old and measured.base:
        encodings.append((old, _encoding(measured.base, {})))

    meter, start = Meter(segmenter), 0
    found: list[dict[str, list[Usage]]] = [defaultdict(list) for _ in encodings]
    for passage in heldout:
        stop = start + len(passage.documents)
        for usages, (spelling, encoding) in zip(found, encodings, strict=True):
            usages[passage.source].append(meter.usage(spelling, encoding.documents(start, stop), passage.documents))
        start = stop
    by_source = [{source: total(usages) for source, usages in each.items()} for each in found]
    runs = [
        Measurement(*pair, {ALL: total(each.values())} | each) for pair, each in zip(encodings, by_source, strict=True)
    ]
    learned = [largest.ids[piece] for piece in pieces if piece in largest.ids and piece not in specials]
    return Sweep(manifests, runs[-1] if base else None, dict(zip(manifests, runs, strict=False)), learned)


def _encoding(stream: HeldoutIds, moved: dict[int, int]) -> Encoding:
    ids = np.frombuffer(stream.ids, np.uint32)
    table = np.arange(max([int(ids.max(initial=0)), *moved]) + 1)
    table[list(moved)] = list(moved.values())
    return Encoding(table[ids], np.concatenate([[0], np.cumsum(np.frombuffer(stream.lengths, np.uint32), dtype=int)]))

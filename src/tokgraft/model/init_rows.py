"""The rows of new tokens, before any training.

Each is a weighted mean of old rows. Its logit is then the same mean of old logits, and can't exceed the highest:
greedy decoding goes on as it did, whatever the model.
"""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import Row
from tokgraft.config.groups import CheckpointOptions, Rule
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.model.safetensors_io import Array
from tokgraft.util.spelling import is_whole

_LEAD = 15
"""By about so many nats, a likely token's logit lies above the mean logit."""
_MOST_DAMPING = 0.6
USUAL_SHARE = 0.05
"""Without a corpus: how often a token's first part begins that very token."""
_COUNTED = 1_000_000
"""Characters."""


@dataclass(frozen=True)
class Growth:
    """How a model's matrices grow: `first` rows stay, `rows` follow, and spare rows fill up to `size`."""

    first: int
    rows: Sequence[Row]
    size: int
    shares: Array
    """For each of `rows`: of all uses of its first part, the share that it takes over."""
    fragments: frozenset[int]
    """The parts that hold only some bytes of a character. First or last, they say little about a token."""

    @classmethod
    def of(cls, built: Artifact, held: int, multiple: int, texts: Sequence[str]) -> "Growth":
        """`held` is the number of rows that the model has now."""
        tokenizer, tokens = built.vocab, built.vocab.tokens
        first, rows = built.idmap.base_size, built.idmap.rows
        if not first:
            raise TokgraftError("This tokenizer was trained from scratch, so no model has rows for it. Use a `base`.")
        # A few bases, such as the small Gemma 3, have no row for their last special tokens.
        rowless = [Row(id, tokens[id], []) for id in range(held, first)]
        if any(row.token not in tokenizer.added for row in rowless) or (
            rowless and any(id >= held for row in rows for id in row.base_ids)
        ):
            raise TokgraftError(
                f"The base's tokenizer has {first:,} ids and the model only {held:,} rows. "
                "Use the model that this tokenizer belongs to."
            )
        rows = [*rowless, *rows]
        size = math.ceil(max(held, len(tokens)) / multiple) * multiple
        parts = {id for row in rows for id in row.base_ids}
        fragments = frozenset(id for id in parts if not is_whole(tokenizer.text(tokens[id])))
        return cls(min(first, held), rows, size, _shares(tokenizer, rows, texts), fragments)

    def tail(self, matrix: Array, rule: Rule) -> Array:
        """All that follows the old rows of a matrix or a bias. Spare rows are the mean row, which never wins."""
        old = matrix[: self.first]
        centre = old.mean(axis=0, dtype=np.float64).astype(np.float32)
        tail = np.empty((self.size - self.first, *centre.shape), matrix.dtype)
        tail[len(self.rows) :] = centre if centre.ndim else old.min()
        for at, (row, share) in enumerate(zip(self.rows, self.shares, strict=True)):
            if row.copy_of is not None:
                tail[at] = old[row.copy_of]
                continue
            # A token without parts gets some of its own, to set it apart from the others.
            parts = row.base_ids or random.Random(row.id).choices(range(self.first), k=4)
            broken = not self.fragments.isdisjoint(parts)
            weights = _weights(rule, len(parts), share, broken) if row.base_ids else np.full(4, 1 / 8)
            tail[at] = centre + weights @ (old[parts].astype(np.float32) - centre)
        return tail


def rules(options: CheckpointOptions, tied: bool, causal: bool) -> tuple[Rule, Rule]:
    """The rules for input rows and for output rows. The order of parts matters to a model that reads left to right."""
    usual: tuple[Rule, Rule] = ("mean", "mean") if not causal else ("ends", "ends") if tied else ("last", "first")
    if not tied:
        given = options.input, options.output
        return usual[0] if given[0] == "auto" else given[0], usual[1] if given[1] == "auto" else given[1]
    asked = {options.input, options.output} - {"auto"}
    if len(asked) > 1:
        raise TokgraftError(
            "The model ties its head to its embeddings, so `input` and `output` can't differ. "
            "Set one of them, or add `untie: true`."
        )
    rule = asked.pop() if asked else usual[0]
    return rule, rule


def _weights(rule: Rule, parts: int, share: float, broken: bool) -> Array:
    """The weight of each part. What they lack of 1 goes to the mean of all rows."""
    mean, first, last = np.full(parts, 1 / parts), np.eye(1, parts)[0], np.eye(1, parts, parts - 1)[0]
    # Where the first part is likely, this much of the mean row lowers its logit by about -log(share).
    damping = min(-math.log(share) / _LEAD, _MOST_DAMPING)
    if rule == "first":
        return np.asarray(first * (1 - damping))
    if rule == "last":
        doubling = np.exp2(np.arange(1 - parts, 1))
        return np.asarray(doubling / doubling.sum())
    if rule == "ends" and not broken:
        return np.asarray((0.35 * first + 0.55 * last + 0.1 * mean) * (1 - damping / 4))
    return mean


def _shares(tokenizer: Vocab, rows: Sequence[Row], texts: Sequence[str]) -> Array:
    if not texts:
        return np.full(len(rows), USUAL_SHARE)
    sample = texts[:: math.ceil((1 + sum(map(len, texts))) / _COUNTED)]
    ids = np.fromiter(itertools.chain.from_iterable(tokenizer.encode(sample)), np.int64)
    uses = np.bincount(ids, minlength=len(tokenizer.tokens)) + 0.5
    as_part = uses.copy()
    for row in rows:
        np.add.at(as_part, row.base_ids, uses[row.id])
    return np.array([uses[row.id] / as_part[row.base_ids[0]] if row.base_ids else 1 for row in rows])

"""The rows of new tokens, before any training.

Each is a weighted mean of old rows. Its logit is then the same mean of old logits, and can't exceed the highest:
greedy decoding goes on as it did, whatever the model.
"""

import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import NEW, IdMap, Row
from tokgraft.config.groups import CheckpointOptions, Rule
from tokgraft.errors import TokgraftError
from tokgraft.model.safetensors_io import Array
from tokgraft.util.spelling import is_whole

RowRule = Rule | Literal["never"]
"""The last is for the head of a model that is not to write the new tokens."""

_LEAD = 15
"""By about so many nats, a likely token's logit lies above the mean logit."""
_MOST_DAMPING = 0.6
USUAL_SHARE = 0.05
"""Without a corpus: how often a token's first part begins that very token."""
_COUNTED = 1_000_000
"""Characters."""


@dataclass(frozen=True)
class Growth:
    """Where each of the `size` rows of a model's matrices comes from, which had `held` rows."""

    idmap: IdMap
    held: int
    size: int
    rows: Sequence[Row]
    """The tokens that get a new row."""
    shares: Array
    """For each of `rows`: of all uses of its first part, the share that it takes over."""
    fragments: frozenset[int]
    """The parts that hold only some bytes of a character. First or last, they say little about a token."""
    spare: Mapping[int, int]
    """The old and the new place of each row that has no token and stays."""
    suppressed: frozenset[int] = frozenset()
    """Ids that generation bars. A mean of their rows could win where they would have, so they are left out."""

    @classmethod
    def of(cls, built: Artifact, held: int, multiple: int, texts: Sequence[str], used: Iterable[int]) -> Growth:
        """`used` are the ids that the model's settings name."""
        tokenizer, idmap, count = built.vocab, built.idmap, len(built.vocab.tokens)
        if not idmap.base_size:
            raise TokgraftError("This tokenizer was trained from scratch, so no model has rows for it. Use a `base`.")
        # A few bases, such as the small Gemma 3, have no row for their last special tokens.
        names = idmap.base_tokens(tokenizer.tokens)
        rowless = [Row(id, names[old], []) for id, old in enumerate(idmap.kept) if old >= held]
        parts = {id for row in idmap.rows for id in row.base_ids}
        if any(token not in tokenizer.added for token in names[held:]) or max(parts, default=0) >= held:
            raise TokgraftError(
                f"The base's tokenizer has {idmap.base_size:,} ids and the model only {held:,} rows. "
                "Use the model that this tokenizer belongs to."
            )
        spare = sorted(id for id in used if idmap.base_size <= id < held)
        if idmap.trims:
            places, size = {old: id for id, old in enumerate(spare, count)}, count + len(spare)
        elif count == idmap.base_size and idmap.removed:
            places, size = {id: id for id in range(count, held)}, held
        else:
            places, size = {id: id for id in spare if id >= count}, max(held, count)
        size = math.ceil(size / multiple) * multiple
        rows = [row for row in (*rowless, *idmap.rows) if row.id < size]
        fragments = frozenset(id for id in parts if not is_whole(tokenizer.text(names[id])))
        return cls(idmap, held, size, rows, _shares(built, rows, texts), fragments, places)

    def place(self, old: int) -> int | None:
        """Where an id of the base stays, if it does."""
        return self.spare.get(old, self.idmap.to_result(old))

    def sources(self, length: int) -> Array:
        """For each row of a matrix that had `length`, the old row that it copies, or `NEW`."""
        sources = np.full(self.size + length - self.held, NEW)
        kept = self.idmap.kept[: len(sources)]
        sources[: len(kept)] = kept
        spare = [old for old in self.spare if old < length]
        sources[[self.spare[old] for old in spare]] = spare
        return np.where(sources < length, sources, NEW)

    def kept_ids(self) -> Array:
        """The result's ids of the tokens that had a row and keep it."""
        return np.flatnonzero(self.sources(self.held)[: len(self.idmap.kept)] != NEW)

    def made(self, matrix: Array, rule: RowRule) -> Array:
        """The `NEW` rows of a matrix or a bias, in order. Spare ones are the mean row, which never wins."""
        if matrix.ndim > 2:  # A convolution's.
            return self.made(matrix.reshape(len(matrix), -1), rule).reshape(-1, *matrix.shape[1:])
        old = matrix[: min(self.idmap.base_size, self.held)]
        centre = old.mean(axis=0, dtype=np.float64).astype(np.float32)
        places = {id: at for at, id in enumerate(np.flatnonzero(self.sources(len(matrix)) == NEW).tolist())}
        made = np.empty((len(places), *centre.shape), matrix.dtype)
        made[:] = centre if centre.ndim else old.min()
        for row, share in zip(self.rows, self.shares, strict=True):
            if row.copy_of is not None:
                made[places[row.id]] = old[row.copy_of]
            elif row.id in places and not (rule == "never" and row.base_ids):
                # A token without parts gets some of its own, to set it apart from the others.
                parts = row.base_ids or random.Random(row.id).choices(range(len(old)), k=4)
                broken = not self.fragments.isdisjoint(parts)
                weights = _weights(rule, len(parts), share, broken) if row.base_ids else np.full(4, 1 / 8)
                weights = weights * [part not in self.suppressed for part in parts]
                made[places[row.id]] = centre + weights @ (old[parts].astype(np.float32) - centre)
        return made


def rules(options: CheckpointOptions, tied: bool, causal: bool) -> tuple[RowRule, RowRule]:
    """The rules for input rows and for output rows. The order of parts matters to a model that reads left to right."""
    usual: tuple[Rule, Rule] = ("mean", "mean") if not causal else ("ends", "ends") if tied else ("last", "first")
    if not tied:
        output = usual[1] if options.output == "auto" else options.output
        return usual[0] if options.input == "auto" else options.input, output if options.writes else "never"
    asked = {options.input, options.output} - {"auto"}
    if len(asked) > 1:
        raise TokgraftError(
            "The model ties its head to its embeddings, so `input` and `output` can't differ. "
            "Set one of them, or add `untie: true`."
        )
    rule = asked.pop() if asked else usual[0]
    return rule, rule


def _weights(rule: RowRule, parts: int, share: float, broken: bool) -> Array:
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


def _shares(built: Artifact, rows: Sequence[Row], texts: Sequence[str]) -> Array:
    if not texts:
        return np.full(len(rows), USUAL_SHARE)
    tokenizer, idmap = built.vocab, built.idmap
    sample = texts[:: math.ceil((1 + sum(map(len, texts))) / _COUNTED)]
    ids = np.fromiter(itertools.chain.from_iterable(tokenizer.encode(sample)), np.int64)
    uses, kept = np.bincount(ids, minlength=len(tokenizer.tokens)) + 0.5, np.array(idmap.kept)
    as_part = np.full(idmap.base_size, 0.5)
    as_part[kept[kept != NEW]] = uses[kept != NEW]
    for row in rows:
        np.add.at(as_part, row.base_ids, uses[row.id])
    return np.array([uses[row.id] / as_part[row.base_ids[0]] if row.base_ids else 1 for row in rows])

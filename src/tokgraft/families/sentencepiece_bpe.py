"""BPE with `▁` for spaces: Llama 2, Mistral, Gemma, and BPE from scratch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from tokgraft.families import spm
from tokgraft.families.learned import Learned
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.vocab import in_merge_order, substrings

_LAST = -1e8
"""Scores below this are no ranks: Llama gives its runs of spaces -1e9 to merge them last."""
_CHARACTER_STEP = 16
"""The nth character is about as common as the token at so many times n. In Mistral, the 100th first merges at 1,351."""


class SentencePieceBpe(SpaceMarked):
    merging = True

    def graft(self, learned: Sequence[Learned]) -> Self:
        ordered = in_merge_order(learned)
        scores = {piece.piece: piece.score for piece in self.proto.pieces} if self.proto else {}
        lowest = min((score for score in scores.values() if score > _LAST), default=0.0)
        new_scores = {piece: lowest - place for place, piece in enumerate(ordered, 1)}

        merges = self.merges
        at = len(merges)
        while at and scores.get("".join(merges[at - 1]), 0) < _LAST:
            at -= 1
        new_merges = self.merges_for(ordered)
        pieces = [(token.piece, new_scores[token.piece], spm.NORMAL) for token in learned]
        return self.extended(pieces, merges=merges[:at] + new_merges + merges[at:])

    def commonness(self) -> dict[str, int]:
        """SentencePiece lists the characters after all merges, commonest first, so their ids say too little."""
        places = super().commonness()
        characters = [token for token in self.tokens if len(token) == 1]
        return places | {each: min(places[each], _CHARACTER_STEP * rank) for rank, each in enumerate(characters)}

    @cached_property
    def taken(self) -> set[str]:
        """Also the parts of any piece that the base can't reach: with them it would appear, in place of old ids."""
        taken = set(self.tokens)
        if self.proto is None:
            return taken
        ordinary = [piece for piece in spm.pieces_of(self.proto) if piece[2] in (spm.NORMAL, spm.UNKNOWN)]
        names = [name for name, _, kind in ordinary if kind == spm.NORMAL]
        encoded = spm.processor(spm.new(spm.BPE, ordinary)).encode(names, num_threads=1)
        parts = substrings(name for name, ids in zip(names, encoded, strict=True) if len(ids) > 1)
        return taken | {part for part in parts if len(part) > 1}

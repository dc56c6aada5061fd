"""Unigram vocabularies: T5, XLM-R, DeBERTa, and whatever `method: unigram` makes."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from tokenizers import models

from tokgraft.families import spm
from tokgraft.families.byte_level import split_by
from tokgraft.families.learned import Learned
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.vocab import Json, steps, substrings

NEVER = -1e4
"""tokenizers can match every piece of a unigram model. With this score it doesn't."""
GUARD = "(?#control tokens)"
"""Starts the pattern of a pre-tokenizer step that cuts nothing but those."""


class Unigram(SpaceMarked):
    scoring = True

    @cached_property
    def tokens(self) -> list[str]:
        return [piece for piece, _ in self.spec["model"]["vocab"]]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: id for id, token in enumerate(self.tokens)}

    @cached_property
    def unknown(self) -> str | None:
        id = self.spec["model"]["unk_id"]
        return None if id is None else self.tokens[id]

    @cached_property
    def scores(self) -> dict[str, float]:
        """The scores of the ordinary pieces."""
        return {piece: score for piece, score in self.spec["model"]["vocab"] if piece not in self.reserved}

    @cached_property
    def rounds_apart(self) -> bool:
        """A pretrained model's scores are off the grid on which both libraries add exactly, and can't be moved."""
        return self.has_model and any(score != exact(score) for score in self.scores.values())

    def graft(self, learned: Sequence[Learned]) -> Self:
        floor = min(self.scores.values(), default=0.0)
        # A model of only the pieces that can be parts loads at once, however large the vocabulary.
        inside = substrings(token.piece for token in learned if token.score is None) & self.scores.keys()
        model = models.Unigram([("", floor), *((piece, self.scores[piece]) for piece in sorted(inside))], 0, False)
        return self.extended([(token.piece, exact(self._score(token, model, floor)), spm.NORMAL) for token in learned])

    def rescored(self, scores: dict[str, float]) -> Self:
        if not scores:
            return self
        scores = {piece: exact(score) for piece, score in scores.items()}
        vocab = [(piece, scores.get(piece, score)) for piece, score in self.spec["model"]["vocab"]]
        proto = self.proto and spm.with_pieces(
            self.proto, ((piece, scores.get(piece, score), kind) for piece, score, kind in spm.pieces_of(self.proto))
        )
        return type(self)(self.spec | {"model": self.spec["model"] | {"vocab": vocab}}, self.config, proto)

    def hidden(self, tokens: set[str]) -> Self:
        vocab = [(piece, NEVER if piece in tokens else score) for piece, score in self.spec["model"]["vocab"]]
        return self.edited(model=self.spec["model"] | {"vocab": vocab})

    def guarded(self, controls: set[str]) -> Self:
        """Cut the text of these control tokens in two, where tokenizers would otherwise match it.

        It scores an unknown character below every piece, so no score keeps it from a piece that holds one.
        """
        exposed = sorted(token for token in controls if len(token) > 1 and not set(token) <= self.ids.keys())
        if not exposed:
            return self
        ordinary = " ".join(self.scores)

        def cut(token: str) -> str:
            def harm(at: int) -> tuple[bool, bool]:
                """A cut changes other ids if a piece or a run of unknown characters spans it."""
                pair = token[at - 1 : at + 1]
                return pair in ordinary, self.ids.keys().isdisjoint(pair)

            at = min(range(1, len(token)), key=harm)
            before, after = ("".join(rf"\x{{{ord(each):X}}}" for each in part) for part in (token[:at], token[at:]))
            return f"{before}(?={after})"

        split = split_by(GUARD + "|".join(map(cut, exposed))) | {"behavior": "MergedWithPrevious"}
        sequence = {"type": "Sequence", "pretokenizers": [*steps(self.spec["pre_tokenizer"]), split]}
        return self.edited(pre_tokenizer=sequence)

    def ties(self, one: list[int], other: list[int]) -> bool:
        """Whether two encodings of a text score the same, as far as SentencePiece's 32-bit sums can tell."""
        vocab = self.spec["model"]["vocab"]
        first, second = (math.fsum(vocab[id][1] for id in ids) for ids in (one, other))
        texts = ["".join(vocab[id][0] for id in ids) for ids in (one, other)]
        return self.rounds_apart and texts[0] == texts[1] and math.isclose(first, second, rel_tol=2**-21)

    def _score(self, token: Learned, model: models.Unigram, floor: float) -> float:
        """Enough to beat the piece's parts.

        It is never below the base's lowest score, from which both libraries derive that of unknown text,
        and not far above it, so that two new pieces don't displace one of the base's.
        """
        if token.score is not None:
            return token.score
        parts = model.tokenize(token.piece)
        total = sum(self.scores.get(part.value, -math.inf) for part in parts)
        bonus = min(math.log1p(token.uses) / 16, 1)  # Overlapping pieces would tie without it.
        return max(total + (len(parts) - 1 + bonus / 2) / 8, floor + bonus)

    def _vocab_with(self, pieces: Sequence[spm.Piece]) -> Any:
        new = [(piece, NEVER if kind == spm.CONTROL else score) for piece, score, kind in pieces]
        return self.spec["model"]["vocab"] + new

    def _model_in(self, ids: dict[str, int]) -> Json:
        vocab = [self.spec["model"]["vocab"][self.ids[token]] for token in ids]
        return {**self.spec["model"], "vocab": vocab, "unk_id": self.unknown and ids[self.unknown]}


def exact(score: float) -> float:
    """Round up to a multiple of 1/128, whose sums are the same in SentencePiece's floats and tokenizers' doubles."""
    return math.ceil(score * 128) / 128

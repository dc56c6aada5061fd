"""WordPiece vocabularies: BERT and its kin.

BERT cuts text at every space, mark and Han character before WordPiece runs. A new token that spans such a cut
is therefore an added token, matched before the cutting.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.learned import Learned
from tokgraft.families.specials import added_token
from tokgraft.families.vocab import Vocab

_CONTINUATION, _HAN, _SPACE = 1, 2, 4


class WordPiece(Vocab):
    @cached_property
    def prefix(self) -> str:
        return str(self.spec["model"]["continuing_subword_prefix"])

    def continues(self, piece: str) -> bool:
        return piece.startswith(self.prefix) and piece != self.prefix

    def stands_alone(self, character: str) -> bool:
        """Whether the base cuts on both sides of this character."""
        if character not in self._alone:
            self._alone[character] = len(self.pre_tokens(f"a{character}a")) == 3
        return self._alone[character]

    @cached_property
    def _alone(self) -> dict[str, bool]:
        return {}

    def _is_han(self, piece: str) -> bool:
        return piece.isalpha() and all(map(self.stands_alone, piece))

    def spell(self, piece: str) -> bytes:
        if self.continues(piece):
            return piece.removeprefix(self.prefix).encode()
        return (piece if self.stands_alone(piece[0]) else " " + piece).encode()

    def piece(self, text: bytes) -> str:
        piece = text.decode()
        return piece.removeprefix(" ") if piece[0] == " " or self.stands_alone(piece[0]) else self.prefix + piece

    def join(self, pieces: Iterable[str]) -> str:
        return self.piece(b"".join(map(self.spell, pieces)))

    def joinable(self, piece: str, open: bool) -> tuple[int, int]:
        if self._is_han(piece):
            return _HAN, _HAN
        letters = _SPACE if open and piece.removeprefix(self.prefix).isalpha() else 0
        return _CONTINUATION if self.continues(piece) else letters, _CONTINUATION | letters

    def missing(self, characters: Iterable[str]) -> list[str]:
        printable = [each for each in characters if each.isprintable() and each != " "]
        continued = [self.prefix + each for each in printable if not self.stands_alone(each)]
        return sorted(piece for piece in printable + continued if piece not in self.ids)

    def forms(self, term: str) -> list[str]:
        words = self.pre_tokens(term)
        if len(words) == 1 and len(words[0]) > self.spec["model"]["max_input_chars_per_word"]:
            raise TokgraftError(f"The required term {term!r} is over the base's max_input_chars_per_word. Remove it.")
        return words if len(words) == 1 else [term]

    def parts(self, text: bytes) -> list[int]:
        words = self.pre_tokens(text.decode())
        if words and self.continues(self.piece(text)):
            words[0] = self.prefix + words[0]
        return [token.id for word in words for token in self.backend.model.tokenize(word)]

    def symbols(self, piece: str) -> list[str]:
        return list(piece) if self._is_han(piece) else super().symbols(piece)

    def is_spare(self, token: str) -> bool:
        return re.fullmatch(r"\[unused\d+\]", token) is not None

    def is_dead(self, token: str) -> bool:
        """Also continuations such as `##心`, of characters that always start a word."""
        return self.stands_alone(token[len(self.prefix)]) if self.continues(token) else self.is_spare(token)

    def _characters(self, token: str) -> list[str]:
        first = len(self.prefix) + 1 if self.continues(token) else 1
        return [token[:first], *(self.prefix + each for each in token[first:])]

    def graft(self, learned: Sequence[Learned]) -> Self:
        spanning = [
            added_token(
                id,
                token.piece,
                special=False,
                normalized=not self._is_han(token.piece),
                single_word=not (self.stands_alone(token.piece[0]) or self.stands_alone(token.piece[-1])),
            )
            for id, token in enumerate(learned, len(self.tokens))
            if not self.continues(token.piece) and len(self.pre_tokens(token.piece)) > 1
        ]
        grafted = self.extended([(token.piece, 0.0, spm.NORMAL) for token in learned])
        return grafted.edited(added_tokens=self.spec["added_tokens"] + spanning)

    def text(self, token: str) -> bytes:
        return token.encode() if self.kind(token) == "special" else self.spell(token)

"""Vocabularies that mark a space with `▁`, as SentencePiece does: Llama 2, Mistral, and BPE from scratch."""

import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.family import Family, all_merges, in_merge_order, steps, substrings
from tokgraft.families.spm import SPACE
from tokgraft.ranking import Learned

_LAST = -1e8
"""Scores below this are no ranks: Llama gives its runs of spaces -1e9 to merge them last."""


class Marked(Family):
    def spell(self, piece: str) -> bytes:
        return piece.replace(SPACE, " ").encode()

    def piece(self, text: bytes) -> str:
        return text.decode().replace(" ", SPACE)

    def missing(self, characters: Iterable[str]) -> list[str]:
        """Joiners can't be seen, but they are part of a word."""
        wanted = (each for each in characters if each.isprintable() or unicodedata.category(each) == "Cf")
        return sorted(each for each in wanted if each not in self.ids and each != " ")

    def joinable(self, piece: str, open: bool) -> tuple[int, int]:
        return int(not (self.cuts_at_spaces and piece.startswith(SPACE))), 1

    def forms(self, term: str) -> list[str]:
        bare = self._pre_token(term, term).removeprefix(SPACE)
        return [SPACE + bare, bare]

    def symbols(self, piece: str) -> list[str]:
        symbols = []
        for known, run in itertools.groupby(piece, self.ids.__contains__):
            text = "".join(run)
            symbols += super().symbols(text) if known else list(text)
        return symbols

    @cached_property
    def cuts_at_spaces(self) -> bool:
        return len(self.pre_tokens("a b")) > 1

    def for_phrases(self) -> Self:
        """The `Metaspace` decoder drops every space of a text's first token, not only the leading one."""
        decoder = self.spec["decoder"] or {}
        if self.cuts_at_spaces or decoder.get("type") != "Metaspace":
            return self
        return self.edited(decoder=spacing_decoder(strip=decoder["prepend_scheme"] != "never", byte_fallback=False))

    def opened(self) -> Self:
        if not self.cuts_at_spaces:
            return self
        kinds = [step["type"] for step in steps(self.spec["pre_tokenizer"])]
        spanning = [token for token in self.tokens if SPACE in token[1:] and token not in self.reserved]
        if spanning or kinds not in (["Metaspace"], ["WhitespaceSplit", "Metaspace"]):
            raise TokgraftError(
                "`boundaries: open` can't loosen this base's pre-tokenizer without changing its ids. "
                "Use `boundaries: phrases`."
            )
        folding = [replace(r"\s+", " "), replace(r"\A | \z", "")] if "WhitespaceSplit" in kinds else []
        return self.edited(
            normalizer={"type": "Sequence", "normalizers": steps(self.spec["normalizer"]) + folding},
            pre_tokenizer=steps(self.spec["pre_tokenizer"])[-1] | {"split": False},
        )


class MarkedBpe(Marked):
    merging = True

    def graft(self, learned: Sequence[Learned]) -> Self:
        ordered = in_merge_order(learned)
        scores = {piece.piece: piece.score for piece in self.proto.pieces} if self.proto else {}
        lowest = min((score for score in scores.values() if score > _LAST), default=0.0)
        new_scores = {piece: lowest - place for place, piece in enumerate(ordered, 1)}

        merges = self.spec["model"]["merges"]
        at = len(merges)
        while at and scores.get("".join(merges[at - 1]), 0) < _LAST:
            at -= 1
        new_merges = all_merges(ordered, (self.ids.keys() - self.reserved) | new_scores.keys())
        pieces = [(token.piece, new_scores[token.piece], spm.NORMAL) for token in learned]
        return self.extended(pieces, merges=merges[:at] + new_merges + merges[at:])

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


class WordLevel(Marked):
    """SentencePiece's `word` type, which exists only from scratch."""

    def graft(self, learned: Sequence[Learned]) -> Self:
        return self.extended([(token.piece, token.score or 0.0, spm.NORMAL) for token in learned])

    def opened(self) -> Self:
        return self

    def missing(self, characters: Iterable[str]) -> list[str]:
        return super().missing({*characters, SPACE})


def replace(pattern: str, content: str) -> dict[str, object]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def spacing_decoder(strip: bool, byte_fallback: bool) -> dict[str, object]:
    decoders: list[object] = [{"type": "Replace", "pattern": {"String": SPACE}, "content": " "}]
    decoders += [{"type": "ByteFallback"}] if byte_fallback else []
    decoders += [{"type": "Fuse"}]
    decoders += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] if strip else []
    return {"type": "Sequence", "decoders": decoders}

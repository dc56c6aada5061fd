"""Vocabularies that mark a space with `▁`, as SentencePiece does: Llama 2, Mistral, and BPE from scratch."""

import itertools
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from tokgraft.errors import TokgraftError
from tokgraft.families.spm import SPACE
from tokgraft.families.vocab import Vocab, steps


class SpaceMarked(Vocab):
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


def replace(pattern: str, content: str) -> dict[str, object]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def spacing_decoder(strip: bool, byte_fallback: bool) -> dict[str, object]:
    decoders: list[object] = [{"type": "Replace", "pattern": {"String": SPACE}, "content": " "}]
    decoders += [{"type": "ByteFallback"}] if byte_fallback else []
    decoders += [{"type": "Fuse"}]
    decoders += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] if strip else []
    return {"type": "Sequence", "decoders": decoders}

"""Byte-level BPE vocabularies: GPT-2, RoBERTa, SmolLM2, Qwen, Llama 3."""

import codecs
import itertools
import logging
import re
from collections.abc import Sequence
from typing import Any, Self

import msgspec

from tokgraft.families import classes, gluing, spm
from tokgraft.families.learned import Learned
from tokgraft.families.vocab import Json, Vocab, in_merge_order, steps

log = logging.getLogger("tokgraft")

_TAIL = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_LEAD, _SUFFIX = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}" + _TAIL,
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}" + _TAIL,
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}|\p{{N}}{{1,3}}"
    + _TAIL.replace(r"[\r\n]*", r"[\r\n/]*"),
    "tekken": rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}" + _TAIL.replace(r"[\r\n]*", r"[\r\n/]*"),
}
_PREFIX_SPACE = {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
"""A step that does what `add_prefix_space` does."""
BYTES_ONLY = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}

# A visible Latin-1 byte stands for itself, and the others take the code points from U+0100 up.
_HIDDEN = [byte for byte in range(256) if byte <= 0x20 or 0x7F <= byte <= 0xA0 or byte == 0xAD]
_SHOW = {byte: 0x100 + place for place, byte in enumerate(_HIDDEN)}
_HIDE = {byte: byte for byte in range(256)} | {shown: byte for byte, shown in _SHOW.items()}


def to_piece(text: bytes) -> str:
    return text.decode("latin-1").translate(_SHOW)


def split_by(pattern: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


class ByteLevelBpe(Vocab):
    merging = True

    def spell(self, piece: str) -> bytes:
        return codecs.charmap_encode(piece, "replace", _HIDE)[0]

    def spell_all(self, pieces: Sequence[str]) -> list[bytes]:
        whole, edges = self.spell("".join(pieces)), [0, *itertools.accumulate(map(len, pieces))]
        return [whole[start:end] for start, end in itertools.pairwise(edges)]

    def piece(self, text: bytes) -> str:
        return to_piece(text)

    def legible(self, token: str) -> bytes:
        return self.text(token)

    def graft(self, learned: Sequence[Learned]) -> Self:
        ordered = in_merge_order(learned)
        merges = self.merges_for(ordered)
        pieces = [(token.piece, 0.0, spm.NORMAL) for token in learned]
        # Joined as JSON, the base's merges needn't be decoded.
        inner = (msgspec.json.encode(each)[1:-1].strip() for each in (self.spec["model"]["merges"], merges))
        return self.extended(pieces, merges=msgspec.Raw(b"[%b]" % b",".join(filter(None, inner))))

    def extended(self, pieces: Sequence[spm.Piece], **model: Any) -> Self:
        """A model that looks pre-tokens up would find a new special token in a glued one."""
        result, sequence = super().extended(pieces, **model), steps(self.spec["pre_tokenizer"])
        old = _pattern_of(sequence[-2]) if len(sequence) > 1 else ""
        new = gluing.guarding(old, {piece for piece, _, kind in pieces if kind != spm.NORMAL})
        if new == old:
            return result
        return result._cutting_by([*sequence[:-2], sequence[-2] | {"pattern": {"Regex": new}}, sequence[-1]])

    @property
    def cost_of_opening(self) -> str | None:
        _, split, _ = self._last_split()
        if not _pattern_of(split) or gluing.is_glued(_pattern_of(split)):
            return None
        if classes.behaviour(self.config.get("tokenizer_class", "")):
            return None  # The class would ignore it, so it is refused.
        return "llama.cpp, Ollama, and transformers 5 beside a Qwen 2 config.json ignore a changed pre-tokenizer"

    def opened(self) -> Self:
        """Glue neighbouring matches of the base's pattern wherever that changes no id."""
        before, split, last = self._last_split()
        if not (pattern := _pattern_of(split)):
            log.warning("`boundaries: open` acts as `phrases` here: the base's pre-tokenizer ends in no pattern.")
        if not pattern or gluing.is_glued(pattern):
            return self
        spaced = last["add_prefix_space"]  # Then every pre-token gets a space, and only one that has it can be glued.
        edges = {(left[-4:], right[:4]) for left, right in self.merges}
        merges = ((self.spell(left), self.spell(right)) for left, right in edges)
        glued = gluing.glued(pattern, merges, self._looked_up(pattern, spaced), spaced)
        return self._cutting_by([*before, split | {"pattern": {"Regex": glued}}, last])

    def _cutting_by(self, sequence: list[Json]) -> Self:
        return self.edited(pre_tokenizer={"type": "Sequence", "pretokenizers": sequence})

    def _last_split(self) -> tuple[list[Json], Json, Json]:
        """The pre-tokenizer, as its first steps, the last that cuts, and the one that spells in bytes."""
        *before, last = steps(self.spec["pre_tokenizer"])
        if last["type"] != "ByteLevel":
            return before, {}, last
        if not last.get("use_regex", True):
            return before[:-1], before[-1] if before else {}, last
        before += [_PREFIX_SPACE] if last["add_prefix_space"] else []
        return before, split_by(PATTERNS["gpt2"]), last | {"use_regex": False, "add_prefix_space": False}

    def _looked_up(self, pattern: str, spaced: bool) -> str | None:
        """With `ignore_merges`, a pattern for the text of the tokens that only a look-up gives."""
        if not self.spec["model"].get("ignore_merges"):
            return None
        merge = self.edited(model=self.spec["model"] | {"ignore_merges": False}).backend.model.tokenize
        unmerged = (token for token in self.tokens if token not in self.reserved and len(merge(token)) > 1)
        # A pre-token holds whole characters, so the replacement character stands for itself or for nothing.
        texts = {self.spell(token).decode(errors="replace") for token in unmerged}
        texts |= {text.removeprefix(" ") for text in texts if spaced}
        # The known patterns end no word before a small or caseless letter, unless it is a contraction.
        words = {text for text in texts if pattern in PATTERNS.values() and text[-1:].isalpha() and "'" not in text}
        # Reserved tokens are in the vocabulary too. There may be thousands, numbered, and their starts are enough.
        others = texts - words | {re.sub(r"(?s)(?<=\d).*", "", token) for token in self.reserved}
        return rf"{gluing.one_of(words)}(?![\p{{Ll}}\p{{Lo}}])|{gluing.one_of(others)}"


def _pattern_of(step: Json) -> str:
    """The regular expression whose matches a step makes into pre-tokens, if it does."""
    keeps_matches = (step.get("behavior"), step.get("invert")) in (
        ("Isolated", False),
        ("Isolated", True),
        ("Removed", True),
    )
    return str(step.get("pattern", {}).get("Regex", "")) if keeps_matches else ""

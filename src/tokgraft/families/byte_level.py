"""Byte-level BPE vocabularies: GPT-2, RoBERTa, SmolLM2, Qwen, Llama 3."""

import codecs
import string
import unicodedata
from collections.abc import Sequence
from typing import Self

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.learned import Learned
from tokgraft.families.vocab import Json, Vocab, all_merges, in_merge_order, steps

_TAIL = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_LEAD, _SUFFIX = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}" + _TAIL,
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}" + _TAIL,
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}|\p{{N}}{{1,3}}"
    + _TAIL.replace(r"[\r\n]*", r"[\r\n/]*"),
}
BYTES_ONLY = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}

# A visible Latin-1 byte stands for itself, and the others take the code points from U+0100 up.
_HIDDEN = [byte for byte in range(256) if byte <= 0x20 or 0x7F <= byte <= 0xA0 or byte == 0xAD]
_SHOW = {byte: 0x100 + place for place, byte in enumerate(_HIDDEN)}
_HIDE = {byte: byte for byte in range(256)} | {shown: byte for byte, shown in _SHOW.items()}

_MARKS = string.punctuation + "，。、；：？！（）《》〈〉「」『』【】“”‘’—–…·«»،؛؟।"


def to_piece(text: bytes) -> str:
    return text.decode("latin-1").translate(_SHOW)


def split_by(pattern: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


class ByteLevelBpe(Vocab):
    merging = True

    def spell(self, piece: str) -> bytes:
        return codecs.charmap_encode(piece, "replace", _HIDE)[0]

    def piece(self, text: bytes) -> str:
        return to_piece(text)

    def legible(self, token: str) -> bytes:
        return self.text(token)

    def graft(self, learned: Sequence[Learned]) -> Self:
        ordered = in_merge_order(learned)
        merges = all_merges(ordered, (self.ids.keys() - self.reserved) | set(ordered))
        pieces = [(token.piece, 0.0, spm.NORMAL) for token in learned]
        return self.extended(pieces, merges=self.spec["model"]["merges"] + merges)

    def opened(self) -> Self:
        """Glue neighbouring matches of the base's pattern wherever no base token could span the joint."""
        *before, last = steps(self.spec["pre_tokenizer"])
        if last.get("use_regex"):
            pattern = PATTERNS["gpt2"]
        elif before and before[-1].get("behavior") == "Isolated" and "Regex" in before[-1]["pattern"]:
            pattern = before.pop()["pattern"]["Regex"]
        else:
            return self
        if pattern.startswith("(?>"):
            return self
        if last["type"] != "ByteLevel" or last["add_prefix_space"] or self._needs_whole_words():
            raise TokgraftError(
                "`boundaries: open` would change this base's ids, because it adds a prefix space to, or looks up, "
                "whole pre-tokens. Use `boundaries: phrases`."
            )
        glued = f"(?>{pattern})(?:(?:{self._free_joints()})(?>{pattern}))*"
        sequence = [*before, split_by(glued), last | {"use_regex": False}]
        return self.edited(pre_tokenizer={"type": "Sequence", "pretokenizers": sequence})

    def _needs_whole_words(self) -> bool:
        """Whether `ignore_merges` gives some token that merging alone doesn't."""
        if not self.spec["model"].get("ignore_merges"):
            return False
        model = self.edited(model=self.spec["model"] | {"ignore_merges": False}).backend.model
        return any(len(model.tokenize(token)) > 1 for token in self.tokens if token not in self.reserved)

    def _free_joints(self) -> str:
        """A pattern for the joints of letter, mark and space that lie inside no base token."""
        joints = {_joint(*map(self.spell, merge)) for merge in self.spec["model"]["merges"]} - {None}
        after_letters = {right for left, right in joints if _may_be_letter(left)}  # type: ignore[misc]
        before_letters = {left for left, right in joints if _may_be_letter(right)}  # type: ignore[misc]
        before_spaces = {left for left, right in joints if right == b" "}  # type: ignore[misc]

        def free(marks: str, spanned: set[bytes]) -> str:
            kept = [mark for mark in marks if not spanned & _fragments(mark.encode())]
            return "[" + "".join(rf"\u{ord(mark):04X}" for mark in kept) + "]" if kept else "(?!)"

        return (
            rf"(?<=\p{{L}})(?={free(' ' + _MARKS, after_letters)})"
            rf"|(?<={free(_MARKS, before_letters)})(?=\p{{L}})"
            rf"|(?<={free(_MARKS, before_spaces)})(?= )"
        )


def _joint(left: bytes, right: bytes) -> tuple[bytes, bytes] | None:
    """What a merge's halves hold of the characters that meet in it, unless it joins the bytes of one."""
    if _continues(right[0]):
        return None
    start, end = len(left) - 1, 1
    while start and _continues(left[start]):
        start -= 1
    while end < len(right) and _continues(right[end]):
        end += 1
    return left[start:], right[:end]


def _continues(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def _fragments(character: bytes) -> set[bytes]:
    return {part for at in range(len(character)) for part in (character[at:], character[: at + 1])}


def _may_be_letter(fragment: bytes) -> bool:
    try:
        # A character that Python doesn't know yet may be a letter to tokenizers.
        return fragment.decode().isalpha() or unicodedata.category(fragment.decode()) == "Cn"
    except UnicodeDecodeError:
        return True

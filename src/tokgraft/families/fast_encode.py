"""Encode a corpus for training, by the quickest library that gives the tokenizer's ids.

Only statistics rest on these ids. Every check runs on the real loaders.
"""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import regex
from numpy.typing import NDArray

from tokgraft.families import spm
from tokgraft.families.agreement import prepares_alike
from tokgraft.families.byte_level import PATTERNS, ByteLevelBpe
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.vocab import Vocab, steps
from tokgraft.families.wordpiece import WordPiece

CorpusEncoder = Callable[[list[str]], tuple[NDArray[np.int32], NDArray[np.int64]]]
"""From documents to their ids end to end, and how many each has. The id after the last ends each document and
stands between pre-tokens, unless `Vocab.joinable` shows where those meet."""

MARK = "\U0010fffd"
"""A private character that documents must not hold."""
_LONGEST = 256
_CHOP = re.compile(rf".{{1,{_LONGEST}}}(?= |\Z)|.{{{_LONGEST}}}", re.DOTALL)


def stream(tokenizer: Vocab) -> CorpusEncoder:
    if isinstance(tokenizer, ByteLevelBpe) and (pattern := _only_pattern(tokenizer)):
        return _by_tiktoken(tokenizer, pattern)
    if tokenizer.proto and isinstance(tokenizer, SpaceMarked) and prepares_alike(tokenizer):
        return _by_sentencepiece(tokenizer)
    return _by_tokenizers(tokenizer)


def _by_tokenizers(tokenizer: Vocab) -> CorpusEncoder:
    """A last pre-tokenizer step puts a mark before every pre-token. WordPiece's pieces show that by themselves."""
    marking = tokenizer.extended([(MARK, 0.0, spm.NORMAL)])
    if tokenizer.spec["pre_tokenizer"] and not isinstance(tokenizer, WordPiece):
        mark = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "always", "split": False}
        sequence = [*steps(tokenizer.spec["pre_tokenizer"]), mark]
        marking = marking.edited(pre_tokenizer={"type": "Sequence", "pretokenizers": sequence})
    cut, _ = [len(tokenizer.tokens)], marking.backend
    return lambda documents: _joined([np.array(ids + cut, np.int32) for ids in marking.encode(documents)])


def _by_sentencepiece(tokenizer: Vocab) -> CorpusEncoder:
    model = spm.extended(tokenizer.proto, [])
    if model.trainer_spec.model_type == spm.WORD:
        model.trainer_spec.model_type = spm.CHAR  # Training needs the text spelled out.
    processor, cut = spm.processor(model), np.array([len(tokenizer.tokens)], np.int32)

    def encode(documents: list[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        encoded = processor.encode(documents, return_type="numpy", num_threads=1)
        return np.concatenate([part for ids in encoded for part in (ids, cut)]), _sizes(encoded) + 1

    return encode


def _only_pattern(tokenizer: ByteLevelBpe) -> "regex.Pattern[str] | None":
    """The pre-tokenizer's pattern, if that is all it does besides setting digits apart."""
    every = steps(tokenizer.spec["pre_tokenizer"])
    *before, last = others = [step for step in every if step["type"] != "Digits"]
    normalizers = [step["type"] for step in steps(tokenizer.spec["normalizer"])]
    patterns = [
        step.get("pattern", {}).get("Regex", "") if step.get("behavior") == "Isolated" else "" for step in before
    ]
    patterns += [PATTERNS["gpt2"]] if last.get("use_regex") else []
    if last["type"] != "ByteLevel" or last["add_prefix_space"] or normalizers not in ([], ["NFC"]):
        return None
    if len(patterns) != 1 or not any(known in patterns[0] for known in PATTERNS.values()):
        return None
    if others != every:  # Each digit stands alone, and to the pattern the text ends before it.
        return regex.compile(patterns[0].replace(r" ?\p{N}+", r"\p{N}").replace(r"(?!\S)", r"(?![^\s\p{N}])"))
    return regex.compile(patterns[0])


def _by_tiktoken(tokenizer: ByteLevelBpe, pattern: "regex.Pattern[str]") -> CorpusEncoder:
    """A token's rank is the place of its first merge. NUL, and any byte that has no token, becomes the cut."""
    import tiktoken

    cut = len(tokenizer.tokens)
    singles = [bytes([byte]) for byte in range(1, 256)]
    ids = {b"\0": cut} | {byte: tokenizer.ids.get(tokenizer.piece(byte), cut) for byte in singles}
    model = tokenizer.spec["model"]
    looked_up = (
        [t for t in tokenizer.tokens if t not in tokenizer.reserved and len(t) > 1]
        if model.get("ignore_merges")
        else []
    )
    for piece in dict.fromkeys([*map("".join, model["merges"]), *looked_up]):
        ids[tokenizer.spell(piece)] = tokenizer.ids[piece]
    ranks = {text: rank for rank, text in enumerate(ids)}
    encoding = tiktoken.Encoding("", pat_str=r"[^\x00]+|\x00", mergeable_ranks=ranks, special_tokens={})
    by_rank = np.fromiter(ids.values(), np.int32)

    def encode(documents: list[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        if tokenizer.spec["normalizer"]:
            documents = [unicodedata.normalize("NFC", document) for document in documents]
        # By default `regex` lets go of the GIL at every match, and threads then spend their time handing it over.
        texts = ["\0".join(_chopped(pattern.findall(document, concurrent=False))) + "\0" for document in documents]
        found = encoding.encode_to_numpy("".join(texts), disallowed_special=())
        ends = np.flatnonzero(found == 0)[np.cumsum([text.count("\0") for text in texts]) - 1]
        return by_rank[found], np.diff(ends, prepend=-1)

    return encode


def _chopped(words: list[str]) -> list[str]:
    """Merging a long pre-token is slow, so it is cut, before a space if there is one."""
    if max(map(len, words), default=0) <= _LONGEST:
        return words
    return [part for word in words for part in (_CHOP.findall(word) if len(word) > _LONGEST else [word])]


def _joined(encoded: list[NDArray[np.int32]]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    return np.concatenate(encoded), _sizes(encoded)


def _sizes(encoded: list[NDArray[np.int32]]) -> NDArray[np.int64]:
    return np.fromiter(map(len, encoded), np.int64)

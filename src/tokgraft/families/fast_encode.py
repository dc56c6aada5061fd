"""Encode a corpus for training, by the quickest library that gives the tokenizer's ids.

Only statistics rest on these ids. Every check runs on the real loaders.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable

import numpy as np
import regex
from numpy.typing import NDArray

from tokgraft.families import spm
from tokgraft.families.agreement import prepares_alike
from tokgraft.families.byte_level import PATTERNS, ByteLevelBpe
from tokgraft.families.gluing import is_glued
from tokgraft.families.seams import Seams
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.vocab import Vocab, steps
from tokgraft.families.wordpiece import WordPiece
from tokgraft.util.ragged import spans, sums
from tokgraft.util.repeats import parts_of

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


def cuts_at_words(tokenizer: Vocab) -> bool:
    """Whether a text can be encoded in parts, cut before any space that follows no whitespace."""
    pattern = _only_pattern(tokenizer) if isinstance(tokenizer, ByteLevelBpe) else None
    return pattern is not None and not is_glued(pattern.pattern)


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


def _only_pattern(tokenizer: ByteLevelBpe) -> regex.Pattern[str] | None:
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


def _by_tiktoken(tokenizer: ByteLevelBpe, pattern: regex.Pattern[str]) -> CorpusEncoder:
    """A token's rank is the place of its first merge. NUL, and any byte that has no token, becomes the cut.

    Each distinct part of a call is encoded once.
    """
    import tiktoken

    made = [*tokenizer.piece(bytes(range(256))), *map("".join, tokenizer.merges)]
    if tokenizer.spec["model"].get("ignore_merges"):
        made += [token for token in tokenizer.tokens if token not in tokenizer.reserved]
    pieces = list(dict.fromkeys(made))
    spelled, cut = tokenizer.spell_all(pieces), len(tokenizer.tokens)
    ranks, seams = dict(zip([*spelled, MARK.encode()], itertools.count())), Seams(spelled)
    unused = {MARK + "<>": len(ranks)}  # Given none, tiktoken's search for special tokens stops at every character.
    encoding = tiktoken.Encoding("", pat_str=rf"[^\x00{MARK}]+|.", mergeable_ranks=ranks, special_tokens=unused)
    by_rank = np.array([cut, *map(tokenizer.ids.get, pieces[1:], itertools.repeat(cut))], np.int32)

    def encode(documents: list[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        if tokenizer.spec["normalizer"]:
            documents = [unicodedata.normalize("NFC", document) for document in documents]
        # By default `regex` lets go of the GIL at every match, which takes time.
        parts = parts_of([_apart(pattern.findall(each, concurrent=False)) for each in documents], seams.within)
        found = encoding.encode_to_numpy(MARK.join(parts.distinct) + MARK, disallowed_special=())
        ends = np.flatnonzero(found == len(spelled))
        sizes = (np.diff(ends, prepend=-1) - 1)[parts.uses]
        return by_rank[found[spans(ends[parts.uses], sizes)]], sums(sizes, parts.counts)

    return encode


def _apart(words: list[str]) -> str:
    """Put NUL after each pre-token. Merging a long one is slow, so it is cut, before a space if there is one."""
    text = "\0".join(words)
    if len(text) > _LONGEST and max(map(len, words)) > _LONGEST:
        text = "\0".join("\0".join(_CHOP.findall(word)) for word in words)
    return text + "\0"


def _joined(encoded: list[NDArray[np.int32]]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    return np.concatenate(encoded), _sizes(encoded)


def _sizes(encoded: list[NDArray[np.int32]]) -> NDArray[np.int64]:
    return np.fromiter(map(len, encoded), np.int64)

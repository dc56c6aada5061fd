"""On which texts SentencePiece gives the very ids of `tokenizer.json`, so that it can stand in at its higher speed."""

import itertools
import re
import unicodedata

import regex

from tokgraft.families import spm
from tokgraft.families.from_spm import APART
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.unigram import GUARD, Unigram, exact
from tokgraft.families.vocab import Json, Vocab, steps

_SPACING = ("a b", "a  b", "a ", " a", "  a  ", " ", "a\nb", "a\n", "\na", "a \n\tb", "\u200ba", "Aa, 1２ é心")
_JOINING = (
    r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=Prepend}\p{GCB=ZWJ}\p{GCB=L}\p{GCB=V}\p{GCB=T}"
    r"\u3131-\u318e\uffa0-\uffdc\0\r]"
)
"""tokenizers applies a SentencePiece rule to one grapheme at a time, and SentencePiece to the longest match."""
_OTHER_SPACES = "\x0b\x0c\r\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000▁"


def doubtful(tokenizer: Vocab) -> list[re.Pattern[str]] | None:
    """Patterns of the texts to which the two may give different ids. None if that is any text."""
    if tokenizer.proto is None or not isinstance(tokenizer, SpaceMarked) or not _same_model(tokenizer):
        return None
    kinds = {step["type"] for step in _pipeline(tokenizer)}
    rule = bool(tokenizer.proto.normalizer_spec.precompiled_charsmap)
    unspelled = "" if isinstance(tokenizer, Unigram) else _unspelled(tokenizer)
    if not prepares_alike(tokenizer) or rule != ("Precompiled" in kinds) or (rule and unspelled):
        return None

    inline = set() if rule else _inline(tokenizer)
    reserved = tokenizer.reserved - tokenizer.byte_tokens - inline
    if isinstance(tokenizer, Unigram) and tokenizer.byte_tokens:
        reserved.add("<0x")
    characters = re.escape(unspelled)
    if kinds & {"Metaspace", "Strip"} or tokenizer.proto.normalizer_spec.remove_extra_whitespaces:
        characters += _OTHER_SPACES
    if rule:
        characters += _rewritten({token[0] for token in reserved})
    sources = [any_of(reserved), characters and f"[{characters}]"]
    if inline:
        sources.append(rf"\A *(?:{any_of(inline)}) *\Z")  # Only SentencePiece puts a mark before one that stands alone.
    if "Metaspace" in kinds and not rule:
        sources.append(r"\A ")  # It puts no second mark before a leading space.
    patterns = [re.compile(source) for source in sources if source]

    assert tokenizer.processor is not None
    for text in _SPACING:
        alike = tokenizer.processor.normalize(text) == "".join(tokenizer.pre_tokens(text))
        if not alike and not any(pattern.search(text) for pattern in patterns):
            return None
    return patterns


def separators(tokenizer: Vocab) -> set[str]:
    """Tokens at which a text can be cut, and its parts encoded as texts of their own."""
    raw = {name: token for name, token in tokenizer.added.items() if not token["normalized"]}
    first_only = any(step.get("prepend_scheme") == "first" for step in steps(tokenizer.spec["pre_tokenizer"]))
    return set() if first_only or any(map(_is_flagged, raw.values())) else set(raw)


def _inline(tokenizer: Vocab) -> set[str]:
    """Tokens that both match in the normalised text. In a unigram model SentencePiece only favours them."""
    assert tokenizer.proto is not None
    if tokenizer.proto.trainer_spec.model_type != spm.BPE or tokenizer.spec["pre_tokenizer"]:
        return set()
    return {
        name
        for name, token in tokenizer.added.items()
        if token["normalized"] and not _is_flagged(token) and tokenizer.normalize(name) == name
        if tokenizer.proto.pieces[token["id"]].type == spm.USER_DEFINED
    }


def _is_flagged(token: Json) -> bool:
    return bool(token["lstrip"] or token["rstrip"] or token["single_word"])


def any_of(tokens: set[str]) -> str:
    """A pattern for the longest of these tokens."""
    return "|".join(map(re.escape, sorted(tokens, key=lambda token: (-len(token), token))))


def _same_model(tokenizer: SpaceMarked) -> bool:
    """Whether the two cut the same normalised text alike."""
    assert tokenizer.proto is not None
    model = tokenizer.spec["model"]
    scores = {piece.piece: piece.score for piece in tokenizer.proto.pieces if piece.type == spm.NORMAL}
    if tokenizer.cuts_at_spaces and any(spm.SPACE in piece[1:] for piece in scores):
        return False
    if bool(model.get("byte_fallback")) != tokenizer.proto.trainer_spec.byte_fallback:
        return False
    if isinstance(tokenizer, Unigram):
        # Other scores round apart in SentencePiece's floats and tokenizers' doubles: `B BB` against `BB B`.
        return tokenizer.scores.items() <= scores.items() and all(s == exact(s) for s in set(scores.values()))
    if model["type"] != "BPE" or model.get("ignore_merges") or not model.get("fuse_unk"):
        return False
    ranks = [scores.get("".join(merge)) for merge in tokenizer.merges]
    return None not in ranks and all(a >= b for a, b in itertools.pairwise(ranks))  # type: ignore[operator]


def prepares_alike(tokenizer: Vocab) -> bool:
    """Whether `tokenizer.json` does nothing to text that SentencePiece doesn't, such as ALBERT's lower-casing."""
    pipeline = _pipeline(tokenizer)
    if rule := [at for at, step in enumerate(pipeline) if APART in (step.get("content"), _regex(step))]:
        del pipeline[rule[0] : rule[-1] + 1]
    return all(map(_is_known, pipeline))


def _regex(step: Json) -> object:
    return step.get("pattern", {}).get("Regex")


def _pipeline(tokenizer: Vocab) -> list[Json]:
    return [*steps(tokenizer.spec["normalizer"]), *steps(tokenizer.spec["pre_tokenizer"])]


def _is_known(step: Json) -> bool:
    """Whether the step is SentencePiece's own rule, or deals only with spaces or the text of reserved tokens."""
    if step["type"] == "Replace":
        return step["content"] in ("", " ", spm.SPACE) and bool(re.search(r"[ ▁]|\\s", *step["pattern"].values()))
    if step["type"] == "Split":
        return any(mark in step["pattern"].get("Regex", "") for mark in (GUARD, "(?=x[0-9A-F]{2}>)"))
    return step["type"] in ("Precompiled", "Prepend", "Strip", "Metaspace", "WhitespaceSplit")


def _unspelled(tokenizer: Vocab) -> str:
    """Characters that are in a piece without being one. Only SentencePiece merges those."""
    ordinary = "".join(tokenizer.ids.keys() - tokenizer.reserved)
    return "".join(sorted(set(ordinary) - tokenizer.ids.keys()))


def _rewritten(openers: set[str]) -> str:
    """The inside of a character class: what a rule may treat in two ways, or make the start of a reserved token."""
    plane = "".join(map(chr, range(0x10000)))
    opening = [each for each in plane if not openers.isdisjoint(unicodedata.normalize("NFKC", each).lower() + each)]
    return re.escape("".join(regex.findall(_JOINING, plane) + opening)) + "\U00010000-\U0010ffff"

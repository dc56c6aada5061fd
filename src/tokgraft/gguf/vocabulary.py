"""A tokenizer as GGUF metadata, if llama.cpp can give its ids."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gguf import GGUFValueType, GGUFWriter, TokenType

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.byte_level import PATTERNS, ByteLevelBpe
from tokgraft.families.gluing import is_glued
from tokgraft.families.presegment import CONFIG_KEY
from tokgraft.families.sentencepiece_bpe import SentencePieceBpe
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.unigram import Unigram
from tokgraft.families.vocab import Json, Vocab, steps
from tokgraft.families.wordpiece import WordPiece
from tokgraft.model.config_ids import listed

_PRE_TOKENIZERS = {
    (PATTERNS["gpt2"],): "gpt-2",
    (r"\p{N}", PATTERNS["gpt2"]): "smollm",
    (PATTERNS["qwen2"],): "qwen2",
    (PATTERNS["qwen2"].replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}"),): "qwen35",
    (PATTERNS["llama3"],): "llama-bpe",
}
"""llama.cpp reads no patterns from the file. It has them built in, under these names."""
_BUT_FOR_MARKS = {(PATTERNS["o200k"],): "gpt-4o", (PATTERNS["tekken"],): "tekken"}
"""Its versions of these take no combining mark for part of a word."""
_LOOKS_UP_WORDS = ("llama-bpe", "tekken")
"""These take a pre-token that is in the vocabulary without merging, as `ignore_merges` does."""
_ROLE_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask", "sep": "seperator"}
ENDS = ("eot_token_id", "eom_token_id")
"""Beside EOS, the keys for ids that end a reply."""
_HANGUL = re.compile("[\u1100-\u11ff]{2}")
"""An uncased BERT has only single letters of it."""
_SCALARS = {str: GGUFValueType.STRING, bool: GGUFValueType.BOOL, int: GGUFValueType.UINT32}


@dataclass
class Vocabulary:
    model: str
    tokens: list[str]
    types: list[TokenType]
    settings: dict[str, Any] = field(default_factory=dict)
    """More keys under `tokenizer.ggml`."""
    chat_template: Any = None
    notes: list[str] = field(default_factory=list)
    """How llama.cpp differs from tokenizers on a few texts."""

    def keep_ends(self, theirs: Sequence[int]) -> None:
        """Let the converter's end tokens keep their places, if ours fit beside them."""
        ends = dict.fromkeys([*theirs, *(self.settings[key] for key in ENDS if key in self.settings)])
        if len(ends) <= len(ENDS):
            self.settings |= dict(zip(ENDS, ends, strict=False))

    def add_to(self, writer: GGUFWriter, size: int) -> None:
        """llama.cpp wants one token for each of the model's `size` rows."""
        spare = range(len(self.tokens), size)
        writer.add_tokenizer_model(self.model)
        writer.add_token_list([*self.tokens, *(f"[PAD{id}]" for id in spare)][:size])
        writer.add_token_types([*self.types, *[TokenType.UNUSED] * len(spare)][:size])
        for name, value in self.settings.items():
            key = f"tokenizer.ggml.{name}"
            if isinstance(value, list | bytes):
                writer.add_array(key, [*value, *[-1e9] * len(spare)][:size] if name == "scores" else value)
            else:
                writer.add_key_value(key, value, _SCALARS[type(value)])
        if self.chat_template:
            writer.add_chat_template(self.chat_template)


def vocabulary(
    tokenizer: Vocab, stops: Sequence[int] = (), inexact: bool = False, config: Json | None = None
) -> Vocabulary:
    """`stops` are the ids that end a reply. `inexact` accepts an extra space after a special token, and cuts at marks.

    The model's `config` gives the special ids that the tokenizer lacks.
    """
    if tokenizer.config.get(CONFIG_KEY):
        raise _refusal("it does not segment text at run time", "Build without `runtime`")
    match tokenizer:
        case ByteLevelBpe():
            result = _byte_level(tokenizer, inexact)
        case SentencePieceBpe() | Unigram():
            result = _sentencepiece(tokenizer, inexact)
        case WordPiece():
            result = _wordpiece(tokenizer)
        case _:
            raise _refusal("it has no word model", "Use `bpe` or `unigram`")
    for token, added in tokenizer.added.items():
        if added["single_word"]:
            raise _refusal(f"it would match {token!r} inside words too", "Use a base without `single_word` tokens")
        if added["lstrip"] or added["rstrip"]:
            result.notes.append(f"llama.cpp keeps the spaces around {token!r}, as it does with the base.")
    result.settings |= _special_ids(tokenizer, stops, config or {})
    result.chat_template = tokenizer.config.get("chat_template")
    return result


def _refusal(reason: str, remedy: str) -> TokgraftError:
    return TokgraftError(f"llama.cpp would give other ids than this tokenizer: {reason}. {remedy}.")


def _types(tokenizer: Vocab) -> list[TokenType]:
    kinds = {"special": TokenType.CONTROL, "control": TokenType.CONTROL, "user_defined": TokenType.USER_DEFINED}
    kinds |= {"byte": TokenType.BYTE, "ordinary": TokenType.NORMAL}
    return [TokenType.UNKNOWN if t == tokenizer.unknown else kinds[tokenizer.kind(t)] for t in tokenizer.tokens]


def _byte_level(tokenizer: ByteLevelBpe, inexact: bool) -> Vocabulary:
    patterns = tuple(pattern for step in steps(tokenizer.spec["pre_tokenizer"]) for pattern in _patterns(step))
    if patterns and is_glued(patterns[-1]):
        raise _refusal("it can't loosen its pre-tokenizer as `boundaries: open` does", "Use `boundaries: phrases`")
    if (name := (_PRE_TOKENIZERS | _BUT_FOR_MARKS).get(patterns)) is None:
        known = ", ".join((_PRE_TOKENIZERS | _BUT_FOR_MARKS).values())
        raise _refusal(f"the pre-tokenizer is none of {known}", "Use a base that has one of these")
    normalizers = [step["type"] for step in steps(tokenizer.spec["normalizer"])]
    if normalizers not in ([], ["NFC"]):
        raise _refusal(f"it does not normalise text, and this has {', '.join(normalizers)}", "Use another base")
    model = tokenizer.spec["model"]
    if bool(model.get("ignore_merges")) != (name in _LOOKS_UP_WORDS):
        merging = tokenizer.edited(model=model | {"ignore_merges": False})
        for token in (t for t in tokenizer.tokens if t not in tokenizer.reserved and len(merging.symbols(t)) > 1):
            raise _refusal(f"{name} has the other `ignore_merges`, which matters to {token!r}", "Use another base")
    notes = ["llama.cpp does not normalise text to NFC, as with the base. Do that first."] if normalizers else []
    if patterns in _BUT_FOR_MARKS:
        reason = "it cuts words at combining marks, as in Hindi or Thai, and does so with the base too"
        if not inexact:
            raise _refusal(reason, "Pass --inexact to accept that")
        notes.append(f"llama.cpp differs in one way: {reason}.")
    merges = [" ".join(pair) for pair in tokenizer.merges]
    return Vocabulary("gpt2", tokenizer.tokens, _types(tokenizer), {"pre": name, "merges": merges}, notes=notes)


def _patterns(step: Json) -> list[str]:
    """What a pre-tokenizer's step cuts by. An unknown step stands for itself, and so matches nothing."""
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return [PATTERNS["gpt2"]] if step.get("use_regex", True) else []
        case {"type": "Digits", "individual_digits": True}:
            return [r"\p{N}"]
        case {"type": "Split", "behavior": "Isolated", "invert": False, "pattern": {"Regex": pattern}}:
            return [pattern]
    return [str(step)]


def _sentencepiece(tokenizer: SpaceMarked, inexact: bool) -> Vocabulary:
    if (proto := tokenizer.proto) is None:
        raise _refusal("it needs the scores of a tokenizer.model", "Use a base that has that file")
    rule, unigram = proto.normalizer_spec, isinstance(tokenizer, Unigram)
    if proto.trainer_spec.model_type not in (spm.BPE, spm.UNIGRAM) or proto.trainer_spec.treat_whitespace_as_suffix:
        raise _refusal("it has neither a character model nor trailing space marks", "Train a plain `bpe` or `unigram`")
    if unigram and tokenizer.byte_tokens:
        raise _refusal("its unigram model has no byte fallback", "Use a BPE base with `method: native`")
    if not unigram and not tokenizer.byte_tokens:
        raise _refusal("its SentencePiece BPE always falls back to bytes", "Use a base with byte fallback")
    if not unigram and (rule.precompiled_charsmap or rule.remove_extra_whitespaces):
        raise _refusal("its SentencePiece BPE does not normalise text", "Use a base that takes text as it is")

    settings: dict[str, Any] = {
        "pre": "default",
        "scores": [piece.score for piece in proto.pieces],
        "add_space_prefix": rule.add_dummy_prefix,
        "remove_extra_whitespaces": rule.remove_extra_whitespaces,
    }
    settings |= {"precompiled_charsmap": rule.precompiled_charsmap} if rule.precompiled_charsmap else {}
    # SentencePiece and GGUF number their types alike.
    types = [
        own if own != TokenType.NORMAL else TokenType(piece.type)
        for own, piece in zip(_types(tokenizer), proto.pieces, strict=True)
    ]
    result = Vocabulary("t5" if unigram else "llama", tokenizer.tokens, types, settings)

    # llama.cpp starts the text anew after every added token.
    added, (fresh, *after) = list(tokenizer.added), tokenizer.encode(["a", *(f"{t}a" for t in tokenizer.added)])
    if spaced := [token for token, ids in zip(added, after, strict=True) if ids[-len(fresh) :] != fresh]:
        reason = f"it puts a space before the text that follows {', '.join(map(repr, spaced[:3]))}"
        if not inexact:
            raise _refusal(reason, "Pass --inexact to accept that, or build with `kind: control` and insert the ids")
        result.notes.append(f"llama.cpp differs in one way: {reason}.")
    return result


def _wordpiece(tokenizer: WordPiece) -> Vocabulary:
    if tokenizer.pre_tokens("Éa中文,") != ["ea", "中", "文", ","]:
        raise _refusal("its WordPiece always lower-cases text and strips accents", "Use an uncased BERT as the base")
    if spanning := [token for token, added in tokenizer.added.items() if added["normalized"] or token[0].isalnum()]:
        raise _refusal(
            f"it matches tokens that span words, such as {spanning[0]!r}, by length and not from the left",
            "Use a base that is not WordPiece",
        )
    tokens = [
        token if token in tokenizer.reserved else token.removeprefix(tokenizer.prefix) if tokenizer.continues(token)
        else spm.SPACE + token
        for token in tokenizer.tokens
    ]  # fmt: skip
    if any(_HANGUL.search(token) for token in tokens):
        raise _refusal("its WordPiece keeps only the first letter of a Hangul syllable", "Use another base for Korean")
    notes = ["llama.cpp's WordPiece differs on Hangul and on combining marks, as it does with the base."]
    return Vocabulary("bert", tokens, _types(tokenizer), {"pre": "default"}, notes=notes)


def _special_ids(tokenizer: Vocab, stops: Sequence[int], config: Json) -> dict[str, Any]:
    stated = {key: listed(config.get(f"{role}_token_id")) for role, key in _ROLE_KEYS.items()}
    ids = {key: each[0] for key, each in stated.items() if each and 0 <= each[0] < len(tokenizer.tokens)}
    ids |= {key: tokenizer.ids[token] for role, key in _ROLE_KEYS.items() if (token := tokenizer.role(role))}
    if tokenizer.unknown:
        ids["unknown"] = tokenizer.ids[tokenizer.unknown]
    before, after = tokenizer.frame()
    if len(before) > 1 or len(after) > 1:
        raise _refusal("it adds at most one token at each end of a text", "Use a simpler `template`")
    # What llama.cpp calls BOS and EOS is what it puts around a text.
    ids |= dict(zip(["bos"], before, strict=False))
    ids |= dict(zip(["seperator" if isinstance(tokenizer, WordPiece) else "eos"], after, strict=False))
    # Without a BOS, llama.cpp would take id 11 of a byte-level vocabulary, which is a comma.
    if isinstance(tokenizer, ByteLevelBpe) and (boundary := ids.get("padding", ids.get("eos"))) is not None:
        ids.setdefault("bos", boundary)
    others = [id for id in stops if id != ids.get("eos")]
    if len(others) > 2:
        raise TokgraftError("A GGUF file holds three ids that end a reply, and this has more. Use fewer copies of EOS.")
    ids |= dict(zip(("eot", "eom"), others, strict=False))
    return {f"{key}_token_id": id for key, id in ids.items()} | {
        "add_bos_token": bool(before),
        "add_eos_token": bool(after),
    }


def without_new_merges(tokenizer: Vocab, first: int) -> Vocab:
    """The converter knows a pre-tokenizer by the ids of one text, and refuses any but those of a known base."""
    if not isinstance(tokenizer, ByteLevelBpe):
        return tokenizer
    model = tokenizer.spec["model"]
    merges = [pair for pair in tokenizer.merges if tokenizer.ids["".join(pair)] < first]
    vocab = {token: id for token, id in model["vocab"].items() if id < first}
    added = [token for token in tokenizer.spec["added_tokens"] if token["id"] < first]
    return tokenizer.edited(model=model | {"merges": merges, "vocab": vocab}, added_tokens=added)

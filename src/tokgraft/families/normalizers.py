"""SentencePiece normalisers, by name or from what another tokenizer does to text."""

import base64
from typing import Any

from sentencepiece import SentencePieceNormalizer

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.vocab import Vocab, steps

RULES = ("identity", "nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")
_ASSIGNED = [*range(1, 0xD800), *range(0xE000, 0x32000)]


def named_normalizer(rule: str) -> Any:
    """One of SentencePiece's own rules. All but `identity` fold whitespace, as its trainer does by default."""
    if rule not in RULES:
        raise TokgraftError(f"{rule!r} is not a normalisation rule. Use one of {', '.join(RULES)}.")
    spec = spm.NormalizerSpec.FromString(SentencePieceNormalizer(rule_name=rule).serialized_normalizer_spec())
    spec.add_dummy_prefix = spec.escape_whitespaces = True
    spec.remove_extra_whitespaces = rule != "identity"
    return spec


def normalizer_like(tokenizer: Vocab) -> Any:
    """Treat characters, runs of spaces and the start of a text as `tokenizer` does."""
    if tokenizer.proto:
        return tokenizer.proto.normalizer_spec
    single, double = tokenizer.encode(["a a", "a  a"])
    folds = single == double
    first = tokenizer.tokens[tokenizer.encode(["a"])[0][0]]
    return spm.NormalizerSpec(
        name="base",
        precompiled_charsmap=_charsmap(tokenizer, folds),
        add_dummy_prefix=tokenizer.spell(first).startswith(b" "),
        remove_extra_whitespaces=folds,
    )


def _charsmap(tokenizer: Vocab, folds: bool) -> bytes:
    normalizers = steps(tokenizer.spec["normalizer"])
    for step in normalizers:
        if step["type"] == "Precompiled":
            return base64.b64decode(step["precompiled_charsmap"])
    kept = [
        step | {"handle_chinese_chars": False} if step["type"] == "BertNormalizer" else step
        for step in normalizers
        if step["type"] not in ("Prepend", "Replace", "Strip", "NFC")  # NFC composes, which no map of characters can.
    ]
    if not kept and not folds:
        return b""
    normalize = tokenizer.edited(normalizer={"type": "Sequence", "normalizers": kept}).normalize
    images = ((each, normalize(each)) for each in map(chr, _ASSIGNED))
    spaced = ((each, " " if folds and image.isspace() else image) for each, image in images)
    changed = [(each, image) for each, image in spaced if image != each]
    spec = spm.NormalizerSpec.FromString(SentencePieceNormalizer(norm_map=changed).serialized_normalizer_spec())
    return bytes(spec.precompiled_charsmap)

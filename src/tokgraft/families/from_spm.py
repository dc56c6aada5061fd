"""The `tokenizer.json` that encodes as a SentencePiece model does."""

import base64
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.families import classes, spm
from tokgraft.families.byte_level import split_by
from tokgraft.families.registry import recognise
from tokgraft.families.space_marked import replace, spacing_decoder
from tokgraft.families.specials import matching
from tokgraft.families.unigram import NEVER
from tokgraft.families.vocab import Json, Vocab, all_merges

APART = "\U000e0002"
"""An unassigned character that is a grapheme by itself."""
CONFIG = {
    "tokenizer_class": classes.PLAIN,
    "clean_up_tokenization_spaces": False,
    "model_input_names": ["input_ids", "attention_mask"],
}


def blank_spec(**parts: Any) -> Json:
    keys = ("truncation", "padding", "normalizer", "pre_tokenizer", "post_processor", "decoder")
    return {"version": "1.0", "added_tokens": [], **dict.fromkeys(keys), **parts}


def from_spm(proto: spm.Model) -> Vocab:
    if proto.trainer_spec.treat_whitespace_as_suffix:
        raise TokgraftError("tokenizer.json can't express `treat_whitespace_as_suffix`. Use a model without it.")
    pieces = spm.pieces_of(proto)
    spec = blank_spec(
        normalizer=_normalizer(proto.normalizer_spec),
        pre_tokenizer=_pre_tokenizer(proto.trainer_spec),
        decoder=spacing_decoder(proto.normalizer_spec.add_dummy_prefix, proto.trainer_spec.byte_fallback),
        model=_model(proto.trainer_spec, pieces),
    )
    special = {name: True for name, _, kind in pieces if kind in (spm.CONTROL, spm.UNKNOWN)}
    roles = {
        f"{role}_token": name for role in spm.ROLES if (name := getattr(proto.trainer_spec, f"{role}_piece")) in special
    }
    tokenizer = matching(recognise(spec, CONFIG | roles, proto), special, inline=False)
    return matching(tokenizer, {name: False for name, _, kind in pieces if kind == spm.USER_DEFINED}, inline=True)


def _normalizer(spec: Any) -> Json:
    normalizers: list[Json] = []
    if spec.precompiled_charsmap:
        normalizers += _rule(spec.precompiled_charsmap)
    if spec.remove_extra_whitespaces:
        normalizers += [replace(" {2,}", " "), replace(r"\A | \z", "")]
    if spec.add_dummy_prefix:
        normalizers.append({"type": "Prepend", "prepend": spm.SPACE})
    normalizers.append({"type": "Replace", "pattern": {"String": " "}, "content": spm.SPACE})
    return {"type": "Sequence", "normalizers": normalizers}


def _rule(charsmap: bytes) -> list[Json]:
    """SentencePiece's normalisation rule.

    tokenizers applies it to a grapheme at a time, and then drops marks or fails to compose them. So each character
    is set apart first. Composing is NFC's job, but the marks that it would only put in another order stay apart.
    """
    rule = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}
    apart = replace(r"(?<=.)(?=[\p{M}\n\x{200C}\x{200D}\x{E33}\x{EB3}\x{FF9E}\x{FF9F}])", APART)
    pieces = [("<unk>", 0.0, spm.UNKNOWN), ("a", 0.0, spm.NORMAL)]
    processor = spm.processor(spm.new(spm.UNIGRAM, pieces, spm.NormalizerSpec(precompiled_charsmap=charsmap)))
    if not processor.normalize("e\u0301").endswith("é"):
        return [apart, rule, replace(APART, "")]
    composing = replace(rf"(?<!\p{{M}}){APART}|{APART}(?=[\x{{300}}-\x{{36F}}\x{{DCA}}\p{{Mc}}])", "")
    return [apart, rule, composing, {"type": "NFC"}, replace(APART, "")]


def _pre_tokenizer(spec: Any) -> Json | None:
    if spec.model_type == spm.WORD:
        return {"type": "Metaspace", "replacement": spm.SPACE, "prepend_scheme": "never", "split": True}
    if spec.model_type == spm.UNIGRAM and spec.byte_fallback:
        # Otherwise tokenizers reads a literal `<0x41>` in the text as the byte piece.
        return split_by(r"(?<=<)0(?=x[0-9A-F]{2}>)")
    return None


def _model(spec: Any, pieces: list[spm.Piece]) -> Json:
    vocab = {name: id for id, (name, _, _) in enumerate(pieces)}
    unknown = next((name for name, _, kind in pieces if kind == spm.UNKNOWN), None)
    if unknown is None:
        raise TokgraftError("The SentencePiece model has no unknown piece, so SentencePiece itself can't load it.")
    if spec.model_type == spm.WORD:
        return {"type": "WordLevel", "vocab": vocab, "unk_token": unknown}
    if spec.model_type == spm.UNIGRAM:
        scores = [(name, NEVER if kind == spm.UNUSED else score) for name, score, kind in pieces]
        return {"type": "Unigram", "unk_id": vocab[unknown], "vocab": scores, "byte_fallback": spec.byte_fallback}
    return {
        "type": "BPE",
        "unk_token": unknown,
        "fuse_unk": True,
        "byte_fallback": spec.byte_fallback,
        "vocab": vocab,
        "merges": merges_of(pieces),
    }


def merges_of(pieces: list[spm.Piece]) -> list[tuple[str, str]]:
    ordinary = [name for name, _, kind in sorted(pieces, key=lambda piece: -piece[1]) if kind == spm.NORMAL]
    return all_merges(ordinary, set(ordinary))

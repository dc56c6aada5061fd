"""Special tokens and templates, written so that every format treats them alike."""

import re

from tokgraft.config.groups import Kind
from tokgraft.families import classes, spm
from tokgraft.families.space_marked import replace
from tokgraft.families.vocab import CONTROL_TOKENS, Json, Vocab, steps


def added_token(id: int, content: str, *, special: bool, normalized: bool = False, single_word: bool = False) -> Json:
    flags = {"single_word": single_word, "lstrip": False, "rstrip": False, "normalized": normalized}
    return {"id": id, "content": content, **flags, "special": special}


def with_specials[F: Vocab](tokenizer: F, kinds: dict[str, Kind], roles: dict[str, str]) -> F:
    """Append new special tokens of the given kinds, and give roles to new or existing ones."""
    if kinds:
        classes.check_resizable(tokenizer.config)
    tokenizer = tokenizer.extended(
        [(token, 0.0, spm.CONTROL if kind == "control" else spm.USER_DEFINED) for token, kind in kinds.items()]
    )
    # transformers matches every token with a role in text, so those can't be hidden from it.
    controls = [token for token, kind in kinds.items() if kind == "control"]
    hidden = [token for token in controls if token not in roles.values()]
    tokenizer = matching(tokenizer, {token: True for token in controls if token not in hidden}, inline=False)
    inline = {token: kind == "special" for token, kind in kinds.items() if kind != "control"}
    if tokenizer.pre_tokens("a  a") == tokenizer.pre_tokens("a a"):
        tokenizer = _as_words(tokenizer, [token for token, is_special in inline.items() if is_special])
    tokenizer = matching(tokenizer, {t: flag for t, flag in inline.items() if t not in tokenizer.added}, inline=True)

    config: Json = {f"{role}_token": token for role, token in roles.items()}
    if hidden:
        config[CONTROL_TOKENS] = sorted({*tokenizer.unmatched, *hidden})
    if extra := [token for token, kind in kinds.items() if kind == "special" and token not in roles.values()]:
        config["additional_special_tokens"] = tokenizer.config.get("additional_special_tokens", []) + extra
    if any(tokenizer.role(role) not in (None, token) for role, token in roles.items() if role != "pad"):
        tokenizer = tokenizer.without_class()  # A model's class builds its template from the roles.
    proto = tokenizer.proto
    if proto and roles:
        proto = spm.with_pieces(proto, spm.pieces_of(proto), roles)
    result = type(tokenizer)(tokenizer.spec, tokenizer.config | config, proto)
    # A matched control token needs no prohibitive score, which would lower that of unknown text.
    return result.rescored(dict.fromkeys(set(controls) - set(hidden), 0.0))


def matching[F: Vocab](tokenizer: F, special: dict[str, bool], *, inline: bool) -> F:
    """Have tokenizers match these vocabulary entries in text.

    SentencePiece matches its user-defined pieces once spaces are marks, and starts no new word after one. So where
    the normaliser marks the spaces, `inline` tokens are matched in the normalised text.
    """
    if not special:
        return tokenizer
    normalizers = steps(tokenizer.spec["normalizer"])
    prepend = next((at for at, step in enumerate(normalizers, 1) if step["type"] == "Prepend"), 0)
    marks = inline and any(step.get("content") == spm.SPACE for step in normalizers)
    bare = [token for token in special if marks and tokenizer.normalize(token) == spm.SPACE * bool(prepend) + token]
    if bare and prepend:
        # tokenizers normalises the token too, and must leave it without the mark that starts a text.
        choices = "|".join(re.sub(r"[!-/:-@\[-`{-~]", lambda mark: rf"\x{ord(mark[0]):02X}", token) for token in bare)
        normalizers.insert(prepend, replace(rf"\A{spm.SPACE}(?=(?:{choices})\z)", ""))
        tokenizer = tokenizer.edited(normalizer={"type": "Sequence", "normalizers": normalizers})
    normalized = set(bare)
    added = [
        added_token(tokenizer.ids[token], token, special=is_special, normalized=token in normalized)
        for token, is_special in special.items()
    ]
    return tokenizer.edited(added_tokens=sorted(tokenizer.spec["added_tokens"] + added, key=lambda token: token["id"]))


def _as_words[F: Vocab](tokenizer: F, tokens: list[str]) -> F:
    """Match these as words of their own: a base that folds whitespace makes no token of the space before one."""
    tokenizer = matching(tokenizer, dict.fromkeys(tokens, True), inline=False)
    if tokenizer.pre_tokens("a ") == tokenizer.pre_tokens("a"):
        return tokenizer
    stripping = set(tokens)
    added = [token | {"lstrip": True} if name in stripping else token for name, token in tokenizer.added.items()]
    return tokenizer.edited(added_tokens=added)

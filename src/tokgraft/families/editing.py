"""Changes to a finished tokenizer. None of them moves an id."""

from collections.abc import Iterable, Sequence
from typing import Any

from tokgraft.config.groups import Kind, Special
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.from_spm import from_spm
from tokgraft.families.presegment import AS_DEBERTA, CONFIG_KEY
from tokgraft.families.registry import recognise
from tokgraft.families.space_marked import replace
from tokgraft.families.specials import matching, with_specials
from tokgraft.families.vocab import CONTROL_TOKENS, ROLES, Vocab

MODEL_DECIDES = "tokgraft_sentencepiece_ids"
"""Set in the config of a tokenizer that began as a bare model: where the two files differ, the model is right."""


def from_model(proto: spm.Model) -> Vocab:
    """A bare model, whose control pieces stay out of text unless they have a role."""
    plain = spm.extended(proto, [])
    plain.trainer_spec.ClearField("treat_whitespace_as_suffix")
    made = from_spm(plain)
    tokenizer = recognise(made.spec, made.config | {MODEL_DECIDES: True}, proto)
    if proto.trainer_spec.treat_whitespace_as_suffix:
        decoders = [step for step in made.spec["decoder"]["decoders"] if step["type"] != "Strip"]
        decoders += [replace(r" \z", "")] if proto.normalizer_spec.add_dummy_prefix else []
        tokenizer = tokenizer.edited(decoder={"type": "Sequence", "decoders": decoders})
    controls = {piece.piece for piece in proto.pieces if piece.type == spm.CONTROL}
    return hiding(tokenizer, controls - {tokenizer.role(role) for role in ROLES})


def model_alone(tokenizer: Vocab) -> Vocab:
    """What SentencePiece makes of a tokenizer's model: no text gives a control piece. Run-time segmentation stays."""
    kept = {
        key: value for key, value in tokenizer.config.items() if key in (CONFIG_KEY, AS_DEBERTA, "whitespace_marks")
    }
    bare = from_model(tokenizer.proto).configured(**kept)
    return hiding(bare, {name for name, token in bare.added.items() if token["special"]})


def is_bare_model(tokenizer: Vocab) -> bool:
    """Whether the SentencePiece model alone holds all of the tokenizer's roles and settings."""
    return tokenizer.has_model and tokenizer.config == from_model(tokenizer.proto).config


def hiding(tokenizer: Vocab, tokens: set[str]) -> Vocab:
    """Keep these added tokens from matching in text."""
    if not tokens:
        return tokenizer
    tokenizer = tokenizer.hidden(tokens)
    spec = tokenizer.spec | {"added_tokens": [each for name, each in tokenizer.added.items() if name not in tokens]}
    proto = tokenizer.proto and spm.extended(tokenizer.proto, [])
    if proto:
        for token in tokens - {tokenizer.unknown}:
            proto.pieces[tokenizer.ids[token]].type = spm.CONTROL
    hidden = sorted(tokenizer.unmatched | tokens)
    return recognise(spec, tokenizer.config | {CONTROL_TOKENS: hidden}, proto).guarded(tokens)


def keeping_spaces(tokenizer: Vocab) -> Vocab:
    """The same model, without its folding of spaces."""
    if not (tokenizer.proto and tokenizer.proto.normalizer_spec.remove_extra_whitespaces):
        return tokenizer
    proto = spm.extended(tokenizer.proto, [])
    proto.normalizer_spec.remove_extra_whitespaces = False
    parts = {
        key: part for key, part in from_model(proto).spec.items() if key in ("normalizer", "pre_tokenizer", "decoder")
    }
    loose = {name for name, token in tokenizer.added.items() if token["lstrip"] or token["rstrip"]}
    result = recognise(tokenizer.spec | parts, tokenizer.config | {MODEL_DECIDES: True}, proto)
    return _flagged(result, {name: {"lstrip": False, "rstrip": False} for name in loose})


def with_added(tokenizer: Vocab, tokens: Sequence[Any], roles: Iterable[str]) -> Vocab:
    """Have these `AddedToken`s match in text, and append the new ones. `roles` are the tokens that have a role."""
    asked = {token.content: token for token in tokens}
    flags = {
        name: {flag: getattr(t, flag) for flag in ("lstrip", "rstrip", "single_word")} for name, t in asked.items()
    }
    # SentencePiece's user-defined pieces have no flags, and are matched only after spaces have become marks.
    apart = {*roles, *(name for name in asked if any(flags[name].values()) or " " in name)}
    new = [name for name in asked if name not in tokenizer.ids]
    kinds: dict[str, Kind] = {name: "control" if name in apart else "user_defined" for name in new}
    grown = with_specials(tokenizer, kinds, {}) if kinds else tokenizer
    unmatched = {name: token.special for name, token in asked.items() if name not in grown.added}
    grown = matching(grown, unmatched, inline=False)
    if grown.unmatched & asked.keys():
        grown = grown.configured(**{CONTROL_TOKENS: sorted(grown.unmatched - asked.keys())})
    changes = {name: flags[name] for name in asked if name not in tokenizer.added}
    return _flagged(
        grown, {name: changes.get(name, {}) | ({"special": True} if t.special else {}) for name, t in asked.items()}
    )


def _flagged(tokenizer: Vocab, flags: dict[str, dict[str, bool]]) -> Vocab:
    added = [token | flags.get(name, {}) for name, token in tokenizer.added.items()]
    return tokenizer if added == tokenizer.spec["added_tokens"] else tokenizer.edited(added_tokens=added)


def add_specials(tokenizer: Vocab, specials: Sequence[Special], fixed: int) -> Vocab:
    """Append the tokens that are new and reuse the others. No id below `fixed` moves."""
    kinds: dict[str, Kind] = {}
    for special in specials:
        if special.token in tokenizer.ids:
            _check_reuse(tokenizer, special)
        else:
            kinds.setdefault(special.token, special.kind or ("control" if special.role else "special"))
    roles: dict[str, str] = {special.role: special.token for special in specials if special.role}
    if tokenizer.unknown and roles.get("unk", tokenizer.unknown) != tokenizer.unknown:
        raise TokgraftError(
            f"The unknown token is {tokenizer.unknown!r} and can't become {roles['unk']!r}. Drop that role."
        )
    if not kinds and not roles and all(special.id is None for special in specials):
        return tokenizer
    grown = with_specials(tokenizer, kinds, roles)
    return _placed(grown.guarded(grown.unmatched - tokenizer.unmatched), specials, fixed)


def _check_reuse(tokenizer: Vocab, special: Special) -> None:
    kind = tokenizer.kind(special.token)
    kinds = {kind, "control"} if tokenizer.is_control(special.token) else {kind}
    needs_special = special.role is not None and kind != "special"
    if kind in ("ordinary", "byte") or needs_special or (special.kind and special.kind not in kinds):
        raise TokgraftError(
            f"{special.token!r} exists with id {tokenizer.ids[special.token]} and the kind `{kind}`. Changing that "
            "would change the ids of old text, and it can't have two ids. Choose another token, or leave it out."
        )


def _placed(tokenizer: Vocab, specials: Sequence[Special], fixed: int) -> Vocab:
    """Move tokens to the ids asked for. The other new tokens keep their order around them."""
    places = {special.id: special.token for special in specials if special.id is not None}
    size = len(tokenizer.tokens)
    for id, token in places.items():
        if tokenizer.ids[token] != id and min(id, tokenizer.ids[token]) < fixed:
            held = min(id, tokenizer.ids[token])
            raise TokgraftError(
                f"{token!r} can't have id {id}: the base gives id {held} to {tokenizer.tokens[held]!r}. "
                f"New ids start at {fixed}."
            )
        if id >= size:
            raise TokgraftError(
                f"{token!r} can't have id {id}: there are only {size} tokens, and ids have no gaps. "
                "Lower the id, raise the size or fill the gap with a reserved block."
            )
    if all(tokenizer.ids[token] == id for id, token in places.items()):
        return tokenizer
    moved = set(places.values())
    others = (token for token in tokenizer.tokens if token not in moved)
    return tokenizer.renumbered([places[id] if id in places else next(others) for id in range(size)])

"""Any base as a SentencePiece unigram model with the same ids: the ground for `method: unigram`."""

from tokgraft.families import spm
from tokgraft.families.byte_level import ByteLevelBpe
from tokgraft.families.from_spm import from_spm
from tokgraft.families.normalizers import normalizer_like
from tokgraft.families.registry import recognise
from tokgraft.families.unigram import exact
from tokgraft.families.vocab import Vocab


def to_unigram(base: Vocab, base_score: float) -> Vocab:
    """Respell the base's tokens as SentencePiece pieces, and append the few that SentencePiece can't do without."""
    types = {piece.piece: piece.type for piece in base.proto.pieces} if base.proto else {}
    pieces: dict[str, int] = {}
    for token in base.tokens:
        name, kind = (token, types[token]) if token in types else _respelled(base, token)
        if name in pieces or (name != token and name in base.reserved):
            name, kind = f"<unused:{token}>", spm.UNUSED
        pieces[name] = kind
    if spm.UNKNOWN not in pieces.values():
        pieces["<unk>" if "<unk>" not in pieces else "<unused:unk>"] = spm.UNKNOWN
    if spm.BYTE in pieces.values():
        pieces |= dict.fromkeys(spm.BYTES, spm.BYTE)
    pieces.setdefault(spm.SPACE, spm.NORMAL)

    scored = [
        (name, exact(base_score * (len(name) + 1) / len(name)) if kind == spm.NORMAL else 0.0, kind)
        for name, kind in pieces.items()
    ]
    roles = {role: held for role in spm.ROLES if (held := base.role(role))}
    roles["unk"] = next(name for name, kind in pieces.items() if kind == spm.UNKNOWN)
    unigram = from_spm(spm.with_pieces(spm.new(spm.UNIGRAM, scored, normalizer_like(base)), scored, roles))
    added = [
        base.added[name] if token["special"] and name in base.added else token
        for name, token in unigram.added.items()
        if name not in base.unmatched and (name in base.ids or not token["special"])
    ]
    carried = {key: base.spec[key] for key in ("post_processor", "truncation", "padding")}
    config = base.without_class().config | {"clean_up_tokenization_spaces": False}
    return recognise(unigram.spec | carried | {"added_tokens": added}, config, unigram.proto)


def _respelled(base: Vocab, token: str) -> tuple[str, int]:
    if token == (base.unknown or base.role("unk")):
        return token, spm.UNKNOWN
    kinds = {"special": spm.CONTROL, "control": spm.CONTROL, "user_defined": spm.USER_DEFINED, "byte": spm.BYTE}
    if base.kind(token) in kinds:
        return token, kinds[base.kind(token)]
    text = base.spell(token)
    if isinstance(base, ByteLevelBpe) and len(text) == 1 and text[0] >= 0x80:
        return spm.BYTES[text[0]], spm.BYTE
    if base.is_dead(token):
        return token, spm.UNUSED
    name = text.decode(errors="ignore")
    if name.encode() != text or spm.SPACE in name or "\0" in name:
        return "<" + text.hex("_") + ">", spm.UNUSED
    return name.replace(" ", spm.SPACE), spm.NORMAL

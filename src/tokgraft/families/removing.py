"""Take tokens out of a vocabulary, and say which must never go."""

from collections.abc import Iterable, Mapping, Sequence

from tokgraft.errors import TokgraftError
from tokgraft.families import classes
from tokgraft.families.chat import chat_templates, template_texts
from tokgraft.families.vocab import Vocab


def without[F: Vocab](tokenizer: F, gone: Iterable[str]) -> F:
    """The other tokens close up, in order."""
    removed = set(gone)
    return tokenizer.renumbered([token for token in tokenizer.tokens if token not in removed]) if removed else tokenizer


def in_place_of[F: Vocab](tokenizer: F, heirs: Mapping[str, str]) -> F:
    """Each key goes, and its value, a token that was appended, takes its id."""
    if any(token.startswith("<extra_id_") for token in heirs) or (
        classes.behaviour(tokenizer.config.get("tokenizer_class", "")) and not tokenizer.reserved.isdisjoint(heirs)
    ):
        tokenizer = tokenizer.without_class()  # The class would put its sentinels and tags back.
    moved = set(heirs.values())
    return tokenizer.renumbered([heirs.get(t, t) for t in tokenizer.tokens if t not in moved]) if heirs else tokenizer


def with_blank_last[F: Vocab](tokenizer: F, blank: str | None) -> F:
    """A speech model's runtimes take its last output for the blank, so new tokens go before the base's `blank`."""
    if tokenizer.blank != blank:
        raise TokgraftError(f"The base's padding token, {blank!r}, is its model's blank. Remove the `pad` role.")
    if blank is None or blank == tokenizer.tokens[-1]:
        return tokenizer
    return tokenizer.renumbered([*(token for token in tokenizer.tokens if token != blank), blank])


def check_replaceable(tokenizer: Vocab, token: str) -> None:
    """Only a slot that nothing uses may be named."""
    if token not in tokenizer.ids:
        reason = "is no token of the base"
    elif token in tokenizer.named or token in (tokenizer.unknown, tokenizer.blank):
        reason = "has a role, or the template uses it"
    elif any(token in template for template in chat_templates(tokenizer.config).values()):
        reason = "is written by the chat template"
    elif token in tokenizer.byte_tokens or not (token in tokenizer.reserved or tokenizer.is_spare(token)):
        reason = "spells ordinary text"
    else:
        return
    raise TokgraftError(f"`replaces`: {token!r} {reason}. Name a reserved or unused token.")


def staying(tokenizer: Vocab, texts: Sequence[str], lossless: bool, tokens: Iterable[str] = ()) -> set[str]:
    """What no count can remove: `tokens`, what `texts` and the chat template need, and all of their parts.

    So do special tokens, bytes and ASCII. With `lossless`, so do spare slots and every character that would become
    unknown.
    """
    stay = {*tokens, *tokenizer.reserved, *tokenizer.named}
    stay.update(
        tokenizer.tokens[id] for ids in tokenizer.encode([*texts, *template_texts(tokenizer.config)]) for id in ids
    )
    ordinary = [token for token in tokenizer.ids.keys() - stay if not tokenizer.is_dead(token)]
    singles = [token for token in ordinary if len(token) <= 3 and not tokenizer.needs(token)]
    stay.update(token for token in singles if len(tokenizer.spell(token).strip()) <= 1)
    if lossless:
        stay.update(filter(tokenizer.is_spare, tokenizer.tokens))
    if lossless and not tokenizer.byte_tokens:
        only_inside = {piece[-1] for piece in tokenizer.missing(set("".join(ordinary)))}
        stay.update(singles, (token for token in ordinary if not only_inside.isdisjoint(token)))
    if tokenizer.scoring:  # Both libraries derive the score of unknown text from the lowest one.
        stay.add(min(tokenizer.scores, key=tokenizer.scores.__getitem__))
    pending = list(stay - tokenizer.reserved)
    while pending:
        parts = set(tokenizer.needs(pending.pop())) - stay
        stay |= parts
        pending += parts
    return stay & tokenizer.ids.keys()

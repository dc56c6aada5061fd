"""The promises of a build that takes tokens out."""

from collections.abc import Collection, Iterator

from tokgraft.artifact.idmap import NEW, IdMap
from tokgraft.artifact.manifest import Check, Finding
from tokgraft.config.groups import Mode
from tokgraft.families.chat import template_texts
from tokgraft.families.reach import displaced
from tokgraft.families.vocab import Vocab


def rightly_removed(result: Vocab, base: Vocab, idmap: IdMap, mode: Mode, named: Collection[str]) -> Finding:
    """Promise 1. The id map is checked against both vocabularies. `named` tokens were asked to be replaced."""
    check = Check("removed", 1, "Only ordinary tokens went, and the others kept their ids or their order")
    return check.found(len(idmap.removed), "removed tokens", _wrongly_removed(result, base, idmap, mode, named))


def _wrongly_removed(result: Vocab, base: Vocab, idmap: IdMap, mode: Mode, named: Collection[str]) -> Iterator[str]:
    gone = [(id, token) for id, token in enumerate(base.tokens) if token not in result.ids]
    if [(each.id, each.token) for each in idmap.removed] != gone:
        yield "`removed` in mapping.json is not the tokens that are gone"
        return
    needed = {base.tokens[id] for ids in base.encode(template_texts(result.config)) for id in ids}
    unknown = result.ids.get(result.unknown or "")
    for each in (each for each in idmap.removed if each.token not in named):
        if mode == "add" or each.token in base.reserved or each.token in needed:
            yield f"{each.token!r} had to stay"
        spelled = b"".join([result.text(result.tokens[id]) for id in each.ids])
        if spelled != base.text(each.token) and unknown not in each.ids and not base.is_dead(each.token):
            yield f"the ids of the removed {each.token!r} spell something else"
    kept = [(id, old) for id, old in enumerate(idmap.kept) if old != NEW]
    if mode == "trim" and [old for _, old in kept] != sorted(old for _, old in kept):
        yield "the tokens that stay are not in the base's order"
    if mode != "trim":
        moved = [(id, old) for id, old in kept if id != old and base.tokens[old] != base.blank]
        yield from (f"{base.tokens[old]!r} moved from id {old} to {id}" for id, old in moved)
    if base.blank and result.tokens[-1] != base.blank:
        yield f"the blank, {base.blank!r}, is not the last token"
    if mode == "replace" and len(result.tokens) != len(base.tokens):
        yield f"the size was {len(base.tokens)} and is {len(result.tokens)}"


def still_reachable(result: Vocab, base: Vocab) -> Finding:
    """Promise 3 for the base's tokens."""
    failures = [f"{token!r} is now cut into {parts}" for token, parts in displaced(result, base).items()]
    count = len((result.ids.keys() & base.ids.keys()) - base.reserved)
    return Check("still_reachable", 3, "The base's tokens that stay can still be reached").found(
        count, "tokens", failures
    )


def dropped_characters(result: Vocab, base: Vocab, idmap: IdMap) -> list[str]:
    """Those that a trim has made unknown."""
    unknown = [result.ids.get(result.unknown or "")]
    texts = (base.text(each.token).decode(errors="replace").strip() for each in idmap.removed if each.ids == unknown)
    return [text for text in texts if len(text) == 1]

"""Work out which of the base's ids spell each new token."""

from dataclasses import replace

from tokgraft.artifact.idmap import IdMap, Removed, Row
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab


def map_ids(result: Vocab, base: Vocab | None, copies: dict[str, str], respelled: bool = False) -> IdMap:
    """`copies` gives for a special token the base token or role that it copies.

    With `respelled`, the base's tokens have other names in the result, and all keep their ids.
    """
    if base is None or respelled or result.continues_from(base):
        idmap = IdMap.appending(len(base.tokens) if base else 0, len(result.tokens))
    else:
        gone = [(id, token) for id, token in enumerate(base.tokens) if token not in result.ids]
        removed = [Removed(id, t, [] if t in base.reserved else result.parts(base.text(t))) for id, t in gone]
        idmap = replace(IdMap.between(result, base), removed=removed)
    spelled = _spellings(result, base, [result.tokens[id] for id in idmap.new_ids]) if base else {}
    return replace(idmap, rows=[_row(id, result.tokens[id], spelled, base, copies) for id in idmap.new_ids])


def map_added(grown: Vocab, before: Vocab, idmap: IdMap) -> IdMap:
    """The map once tokens are appended to a built tokenizer. One stands for the tokens that spelled it before."""
    parts = {row.id: row.base_ids for row in idmap.rows}
    parts[before.ids.get(before.unknown or "", -1)] = []
    rows = []
    for id, token in list(enumerate(grown.tokens))[len(idmap.kept) :]:
        spelling = before.parts(token.encode()) if grown.kind(token) == "user_defined" else []
        rows.append(Row(id, token, [old for part in spelling for old in parts.get(part, idmap.to_base([part]))]))
    return idmap.with_rows(rows)


def _row(id: int, token: str, spelled: dict[str, list[int]], base: Vocab | None, copies: dict[str, str]) -> Row:
    if base and token in copies:
        copied = base.ids.get(base.role(copies[token]) or copies[token])
        if copied is None:
            raise TokgraftError(f"{token!r} can't copy {copies[token]!r}, which is no token or role of the base.")
        return Row(id, token, [copied], copied)
    return Row(id, token, spelled.get(token, []))


def _spellings(result: Vocab, base: Vocab, tokens: list[str]) -> dict[str, list[int]]:
    """The base's ids for each of the result's tokens that stands for text."""
    texts = {t: result.text(t) for t in tokens if result.kind(t) not in ("special", "control") and t != result.unknown}
    unknown = base.ids.get(base.unknown or "")

    def known(parts: list[int]) -> list[int]:
        """The unknown token says nothing about the text, and neither does the space before it."""
        return [id for id in parts if id != unknown and base.text(base.tokens[id]).strip()]

    spelled = zip(texts, base.parts_of_all(list(texts.values())), strict=True)
    return {token: known(parts) if unknown in parts else parts for token, parts in spelled}

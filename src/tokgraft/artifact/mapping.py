"""Work out which of the base's ids spell each new token."""

from dataclasses import replace

from tokgraft.artifact.idmap import IdMap, Removed, Row
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab


def map_ids(result: Vocab, base: Vocab | None, copies: dict[str, str], respelled: bool = False) -> IdMap:
    """`copies` gives for a special token the base token or role that it copies.

    With `respelled`, the base's tokens have other names in the result, and all keep their ids.
    """
    if base is None or respelled:
        idmap = IdMap.appending(len(base.tokens) if base else 0, len(result.tokens))
    else:
        gone = [(id, token) for id, token in enumerate(base.tokens) if token not in result.ids]
        removed = [Removed(id, t, [] if t in base.reserved else result.parts(base.text(t))) for id, t in gone]
        idmap = replace(IdMap.between(result, base), removed=removed)
    return replace(idmap, rows=[_row(id, result.tokens[id], result, base, copies) for id in idmap.new_ids])


def map_added(grown: Vocab, before: Vocab, idmap: IdMap) -> IdMap:
    """The map once tokens are appended to a built tokenizer. One stands for the tokens that spelled it before."""
    parts = {row.id: row.base_ids for row in idmap.rows}
    parts[before.ids.get(before.unknown or "", -1)] = []
    rows = []
    for id, token in list(enumerate(grown.tokens))[len(idmap.kept) :]:
        spelling = before.parts(token.encode()) if grown.kind(token) == "user_defined" else []
        rows.append(Row(id, token, [old for part in spelling for old in parts.get(part, idmap.to_base([part]))]))
    return idmap.with_rows(rows)


def _row(id: int, token: str, result: Vocab, base: Vocab | None, copies: dict[str, str]) -> Row:
    if base and token in copies:
        copied = base.ids.get(base.role(copies[token]) or copies[token])
        if copied is None:
            raise TokgraftError(f"{token!r} can't copy {copies[token]!r}, which is no token or role of the base.")
        return Row(id, token, [copied], copied)
    if base is None or result.kind(token) in ("special", "control") or token == result.unknown:
        return Row(id, token, [])
    parts = base.parts(result.text(token))
    unknown = base.ids.get(base.unknown or "")
    if unknown in parts:
        # The unknown token says nothing about the text, and neither does the space before it.
        parts = [part for part in parts if part != unknown and base.text(base.tokens[part]).strip()]
    return Row(id, token, parts)

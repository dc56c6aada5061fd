"""Say which base ids each new id stands for, and write the lists that go beside the tokenizer."""

import logging
from pathlib import Path

from tokgraft.artifact.idmap import FORMAT, Mapping, Row
from tokgraft.errors import TokgraftError
from tokgraft.families.scratch import nemo_vocabulary
from tokgraft.families.vocab import Vocab
from tokgraft.formats import stored
from tokgraft.learn.ranking import Ranking
from tokgraft.util.files import read_folder, read_json, to_json, write_folder

log = logging.getLogger("tokgraft")


def map(
    tokenizer: Path,
    original: Path,
    ranking: Path,
    folder: Path,
    copies: dict[str, str],
    dense_length: int | None = None,
) -> None:
    """Complete the folder. `copies` gives for a special token the base token or role that it copies."""
    result, base = stored.load(tokenizer), stored.load_base(original)
    first = len(base.tokens) if base else 0
    rows = [_row(id, token, result, base, copies) for id, token in enumerate(result.tokens[first:], first)]
    files = read_folder(tokenizer) | result.listings() | {"mapping.json": to_json(Mapping(FORMAT, rows), indent=0)}
    if dense_length:
        files["mapping.dense.json"] = dense_mapping(rows, result, dense_length)
    if base is None:
        files["vocab.txt"] = nemo_vocabulary(result)
    if result.unknown and not result.byte_tokens and (unknown := _unknown(result, read_json(ranking, Ranking))):
        log.warning(
            "Size %s has no token for %d characters of the corpus: unknown.tsv lists them.", folder.name, len(unknown)
        )
        lines = [f"U+{ord(piece[-1]):04X}\t{piece!r}\t{count}\n" for piece, count in unknown]
        files["unknown.tsv"] = "".join(["code_point\tcharacter\tcount\n", *lines]).encode()
    write_folder(folder, files)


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


def dense_mapping(rows: list[Row], result: Vocab, length: int) -> bytes:
    pad = result.ids[result.role("pad") or result.role("eos") or result.unknown or ""]
    return to_json([(row.base_ids + [pad] * length)[:length] for row in rows], indent=-1)


def _unknown(result: Vocab, ranking: Ranking) -> list[tuple[str, int]]:
    absent = [(piece, count) for piece, count in ranking.missing.items() if piece not in result.ids]
    return sorted(absent, key=lambda entry: (-entry[1], entry[0]))

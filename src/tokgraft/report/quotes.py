"""The text that the page shows: sample passages cut into tokens, and the list of new tokens."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokgraft.artifact.idmap import IdMap
from tokgraft.report.sweep import ALL, Measurement, Sweep
from tokgraft.util.spelling import is_whole, readable

_PASSAGES = 4
_LENGTH = 220
"""Bytes in a passage, roughly."""

Chip = tuple[str, int, str]
"""Some whole characters, how many tokens they take, and whether those are `new`, `unknown`, `split` or plain."""


def choose_passages(sweep: Sweep) -> list[int]:
    """Documents of a fair length, evenly spread over the held-out text and not picked by how well they do."""
    run = sweep.largest
    sizes = np.diff(run.encoding.edges) * run.usage[ALL].bytes / max(run.usage[ALL].tokens, 1)
    fair = np.flatnonzero(sizes >= min(_LENGTH / 2, np.median(sizes)))
    return sorted({int(fair[(2 * n + 1) * len(fair) // (2 * _PASSAGES)]) for n in range(_PASSAGES)})


def passage(run: Measurement, document: int, new: set[int]) -> tuple[list[Chip], int, bool]:
    """The start of a document, the number of tokens in all of it, and whether it was cut short."""
    ids, length = run.encoding.documents(document, document + 1).ids.tolist(), 0
    chips: list[Chip] = []
    for group, text in _whole_characters(run, ids):
        if length >= _LENGTH:
            return chips, len(ids), True
        length += len(text)
        kind = "split" if len(group) > 1 else "new" if group[0] in new else ""
        chips.append((readable(text), len(group), "unknown" if group == run.vocabulary.unknown else kind))
    return chips, len(ids), False


def _whole_characters(run: Measurement, ids: list[int]) -> Iterator[tuple[list[int], bytes]]:
    group, text = [], b""
    for id in ids:
        group.append(id)
        text += run.vocabulary.texts[id]
        if is_whole(text) or len(text) > _LENGTH:
            yield group, text
            group, text = [], b""
    if group:
        yield group, text


def token_table(sweep: Sweep, idmap: IdMap) -> dict[str, Any]:
    """The learned tokens by rank, in columns. `parts` are keys of `names`, and `uses` has a column for each size."""
    texts = sweep.largest.vocabulary.texts
    base_ids = {row.id: row.base_ids for row in idmap.rows}
    parts = [base_ids[id] for id in sweep.learned]
    return {
        "ids": sweep.learned,
        "texts": [readable(texts[id]) for id in sweep.learned],
        "parts": parts,
        "names": {
            id: readable((sweep.base or sweep.largest).vocabulary.texts[id])
            for id in sorted({id for each in parts for id in each})
        },
        "uses": {size: sweep.uses(size).tolist() for size in sweep.sizes},
    }

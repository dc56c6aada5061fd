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
    """The learned tokens by rank and then the special ones, in columns. `parts` are keys of `names`.

    Each size has the `ranks` of its tokens, with their `ids` and held-out `uses`.
    """
    largest, base = sweep.largest.vocabulary, (sweep.base or sweep.largest).vocabulary
    specials = [token for token, id in sweep.manifests[max(sweep.manifests)].special_tokens.items() if idmap.is_new(id)]
    listed = [*sweep.learned, *(largest.tokenizer.ids[token] for token in specials)]
    base_ids = {row.id: row.base_ids for row in idmap.rows}
    parts = [base_ids[id] for id in listed]
    if sweep.base and base.unknown and not base.tokenizer.byte_tokens:  # The mapping leaves the unknown token out.
        parts[: len(sweep.learned)] = base.tokenizer.parts_of_all([largest.texts[id] for id in sweep.learned])

    def columns(size: int) -> dict[str, list[int]]:
        manifest = sweep.manifests[size]
        ids = [*sweep.learned_in(size), *(manifest.special_tokens[token] for token in specials)]
        counted = [*sweep.learned_in(size), *(sweep.sizes[size].vocabulary.tokenizer.ids[token] for token in specials)]
        ranks = [*range(manifest.obtained), *range(len(sweep.learned), len(listed))]
        return {"ranks": ranks, "ids": ids, "uses": sweep.sizes[size].usage[ALL].counts[counted].tolist()}

    return {
        "texts": [readable(largest.texts[id]) for id in listed],
        "fragments": [rank for rank, id in enumerate(listed) if not is_whole(largest.texts[id])],
        "learned": len(sweep.learned),
        "parts": parts,
        "names": {id: None if id in base.unknown else readable(base.texts[id]) for id in sorted(set().union(*parts))},
        "sizes": {size: columns(size) for size in sweep.sizes},
    }

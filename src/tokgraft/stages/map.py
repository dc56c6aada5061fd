"""Say which base ids each new id stands for, and write the lists that go beside the tokenizer."""

import logging
from pathlib import Path

from tokgraft.artifact.folder import Artifact, unknown_lines
from tokgraft.artifact.mapping import map_ids
from tokgraft.formats import stored
from tokgraft.learn.ranking import Ranking
from tokgraft.util.files import read_json, write_folder

log = logging.getLogger("tokgraft")


def map(
    tokenizer: Path,
    original: Path,
    ranking: Path,
    folder: Path,
    copies: dict[str, str],
    dense_length: int | None = None,
    respelled: bool = False,
) -> None:
    """Complete the folder. `copies` gives for a special token the base token or role that it copies."""
    base, result = stored.load_base(original), stored.load(tokenizer)
    if unknown := unknown_lines(result, read_json(ranking, Ranking).missing):
        log.warning(
            "Size %s has no token for %d characters of the corpus: unknown.tsv lists them.", folder.name, len(unknown)
        )
    idmap = map_ids(result, base, copies, respelled)
    write_folder(folder, Artifact(result, idmap, dense_length, unknown).files())

"""Give a verified folder its manifest, keep it under its content hash, and put it in its place."""

import logging
from pathlib import Path
from typing import Any

from tokgraft import versions
from tokgraft.files import read_folder, read_json, to_json
from tokgraft.planning.fingerprint import libraries

log = logging.getLogger("tokgraft")


def publish(
    folder: Path, verdicts: Path, statistics: Path, manifest: Path, size: int, provenance: dict[str, Any]
) -> None:
    """`provenance` holds the resolved settings, the inputs, the base's revision and tokgraft's version."""
    files = read_folder(folder)
    content = {
        "format": versions.MANIFEST_FORMAT,
        "version": versions.version_of(files),
        "size": size,
        **read_json(verdicts)[str(size)],
        **provenance,
        "libraries": libraries(),
        "corpus": read_json(statistics),
        "outputs": versions.digests(files),
    }
    files[versions.MANIFEST] = to_json(content)
    kept = manifest.parent.parent / "versions"
    versions.keep(files, kept)
    if moved := versions.install(files, manifest.parent, kept):
        log.warning(
            "%s held files of yours or a model for the old tokenizer. They are now in %s.", manifest.parent, moved
        )

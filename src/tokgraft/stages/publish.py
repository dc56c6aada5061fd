"""Give a verified folder its manifest, keep it under its content hash, and put it in its place."""

import logging
from pathlib import Path
from typing import Any

from tokgraft.artifact import names, recipes, versions
from tokgraft.artifact.idmap import IdMap
from tokgraft.errors import TokgraftError
from tokgraft.util.files import read_folder, read_json, to_json, write
from tokgraft.util.libraries import libraries

log = logging.getLogger("tokgraft")


def publish(
    folder: Path, verdicts: Path, statistics: Path, manifest: Path, size: int, provenance: dict[str, Any]
) -> None:
    """`provenance` holds the resolved settings, the inputs, the base's revision and tokgraft's version."""
    files, target, root = read_folder(folder), manifest.parent, manifest.parent.parent
    recipe = {
        "format": recipes.FORMAT,
        "version": versions.version_of(files),
        "size": size,
        **read_json(verdicts)[str(size)],
        **provenance,
        "libraries": libraries(),
        "corpus": read_json(statistics),
        "outputs": versions.digests(files),
    }
    write(recipes.recipe_path(root, recipe), to_json(recipe))
    files[names.MANIFEST] = to_json(recipes.manifest_of(recipe))
    versions.keep(files, root / "versions")
    if earlier := versions.install(files, target, root / "versions"):
        _say_what_changed(target, earlier)


def _say_what_changed(folder: Path, earlier: Path) -> None:
    if earlier.name.startswith("replaced-"):
        log.warning("%s held files of yours or a model for the old tokenizer. They are now in %s.", folder, earlier)
    old, new = _meanings(earlier), _meanings(folder)
    if changed := sum(new.get(id) != meaning for id, meaning in old.items()):
        log.warning(
            "%s: %s ids of the previous build now stand for other tokens, so a model that was trained "
            "with it can't use this one. It is kept in %s. To extend it instead, name that folder as `base`.",
            *(folder, f"{changed:,}", earlier),
        )


def _meanings(folder: Path) -> dict[int, int | str]:
    """For each id, its id in the base or its new token."""
    try:
        size = read_json(folder / names.MANIFEST)["vocab_size"]
        idmap = IdMap.parse((folder / names.MAPPING).read_bytes(), size)
    except FileNotFoundError, TokgraftError:
        return {}
    return {**dict(enumerate(idmap.kept)), **{row.id: row.token for row in idmap.rows}}

"""A build's recipe has all that is known of it. Its manifest, which people upload, is the part that is not private."""

from pathlib import Path
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.util.text import read_object

Json = dict[str, Any]

FORMAT = 2
"""In format 1 the manifest was the whole recipe."""

_PUBLIC_SETTINGS = (
    *("sample", "revision", "mode", "new_tokens", "vocab_size", "boundaries", "method", "min_documents", "max_words"),
    *("segmenter", "scripts", "unigram", "trainer", "special_tokens", "template", "dense_length", "runtime"),
    "checkpoint",
)
"""A key that is not listed stays private."""


def recipe_path(root: Path, manifest: Json) -> Path:
    return root / "recipes" / f"{manifest['size']}-{manifest['version']}.json"


def public_settings(settings: Json) -> Json:
    """Only a base on the hub has a revision, and a name that is no path."""
    base = {"base": settings["base"]} if settings["revision"] else {}
    return base | {key: settings[key] for key in _PUBLIC_SETTINGS}


def manifest_of(recipe: Json) -> Json:
    """Without the user's paths, file names and sentences."""
    sources = {f"source {number}": counts for number, counts in enumerate(recipe["corpus"]["sources"].values(), 1)}
    numbers = {key: value for key, value in recipe["corpus"].items() if isinstance(value, int | float)}
    return {key: value for key, value in recipe.items() if key != "inputs"} | {
        "findings": [finding | {"examples": []} for finding in recipe["findings"]],
        "settings": public_settings(recipe["settings"]),
        "corpus": {"sources": sources} | numbers,
    }


def find_recipe(file: Path) -> Json | None:
    """The recipe of a manifest, if it still lies in its results. A recipe itself will do too."""
    content = read_object(file)
    if not isinstance(content, dict) or content.get("format") not in (1, FORMAT) or "settings" not in content:
        raise TokgraftError(f"{file} is not a manifest of format 1 or {FORMAT}. Name a manifest.json.")
    if content["format"] == 1:
        return content | {"settings": _migrated(content["settings"])}
    if "inputs" in content:
        return content
    places = (recipe_path(root, content) for root in file.resolve().parents[1:3])
    return next((read_object(place) for place in places if place.is_file()), None)


def _migrated(settings: Json) -> Json:
    """Format 1 had no limits on what is learned, read glossaries line by line, and kept keys that had no effect."""
    migrated = settings | {"min_documents": 1, "max_words": None}
    for key in ("heldout", "protect"):
        migrated[key] = [entry | {"weight": 1} for entry in settings[key]]
    for key, extra in (("dictionary", {}), ("required_terms", {"format": "text"})):
        migrated[key] = [{"path": entry["path"], "encoding": entry["encoding"]} | extra for entry in settings[key]]
    if settings["heldout"]:
        migrated["sample"] = {key: value for key, value in settings["sample"].items() if key != "heldout_share"}
    return migrated

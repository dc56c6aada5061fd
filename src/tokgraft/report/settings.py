"""How the page says what was built from what, without saying where the user keeps things."""

from pathlib import Path
from typing import Any

import yaml

from tokgraft.artifact.manifest import Manifest
from tokgraft.artifact.recipes import public_settings


def without_folders(value: Any) -> Any:
    """A path that leaves the working directory is shown by its last name."""
    if isinstance(value, dict):
        return {key: without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return f"…/{Path(value).name}" if isinstance(value, str) and value.startswith(("/", "~", "../")) else value


def config_text(config: dict[str, Any], recipe: Manifest, private: bool) -> str:
    """The keys that differ from their defaults, to paste into a file. Without `private`, none that names a file."""
    given = config | ({"revision": recipe.settings["revision"]} if recipe.settings["revision"] else {})
    given = (
        without_folders(given)
        if private
        else {key: given[key] for key in given if key in public_settings(recipe.settings)}
    )
    for key, value in given.items():
        if isinstance(value, list):
            given[key] = [_shortest(entry) for entry in value]
    return yaml.safe_dump(given, allow_unicode=True, sort_keys=False, width=100)


def _shortest(entry: Any) -> Any:
    return next(iter(entry.values())) if isinstance(entry, dict) and entry.keys() in ({"path"}, {"token"}) else entry


def input_hashes(recipe: Manifest, config: str) -> list[tuple[str, str]]:
    """A file is named only if the config that is shown names it."""
    named = ((without_folders(path), digest) for path, digest in recipe.inputs.items())
    return [(path if path in config else f"File {number}", digest) for number, (path, digest) in enumerate(named, 1)]

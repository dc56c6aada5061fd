"""Finished tokenizers, each kept under its content hash and never overwritten."""

import datetime
import hashlib
import itertools
from collections.abc import Mapping
from pathlib import Path

from tokgraft.artifact.names import MANIFEST, MAPPING, VERSIONED
from tokgraft.util.files import digest, remove, write, write_folder

RESULTS = Path("results")
DATE = "built.txt"
"""The date stands apart so that the manifest is reproducible."""


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {
        name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items()) if name not in (MANIFEST, DATE)
    }


def digests_in(folder: Path) -> dict[str, str]:
    """Of the tokenizer's own files. Whatever else a user keeps there is never read."""
    return {name: digest(folder / name) for name in sorted(VERSIONED) if (folder / name).is_file()}


def version_of(digests: Mapping[str, str]) -> str:
    listing = "".join(f"{digest}  {name}\n" for name, digest in digests.items())
    return hashlib.sha256(listing.encode()).hexdigest()[:16]


def keep(files: dict[str, bytes], versions: Path) -> None:
    folder = versions / version_of(digests(files))
    if not folder.exists():
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        write_folder(folder, files | {DATE: f"{now}\n".encode()})


def install(files: dict[str, bytes], folder: Path, versions: Path) -> Path | None:
    """Make `folder` hold these files. If it held another tokenizer, return where that is now."""
    old = digests_in(folder)
    if old.items() <= digests(files).items() and old.keys() & {"tokenizer.json", MAPPING}:
        for name in [*(digests(files).keys() - old.keys()), MANIFEST]:
            write(folder / name, files[name])
        return None
    earlier = None
    if folder.is_dir() and any(folder.iterdir()):
        only_ours = {path.name for path in folder.iterdir()} <= {*old, MANIFEST}
        earlier, kept = set_aside(folder, versions, folder.name), versions / version_of(old)
        if only_ours and digests_in(kept) == old:
            remove(earlier)
            earlier = kept
    write_folder(folder, files)
    return earlier


def set_aside(folder: Path, versions: Path, name: str) -> Path:
    """Move a folder that is being replaced to the first free `replaced-<name>-<n>`."""
    places = (versions / f"replaced-{name}-{number}" for number in itertools.count(1))
    return folder.rename(next(place for place in places if not place.exists()))

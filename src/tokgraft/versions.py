"""Finished tokenizers, each kept under its content hash and never overwritten."""

import datetime
import hashlib
import itertools
from pathlib import Path

from tokgraft.files import read_folder, remove, write, write_folder

RESULTS = Path("results")
MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1
DATE = "built.txt"
"""The date stands apart so that the manifest is reproducible."""


def digests(files: dict[str, bytes]) -> dict[str, str]:
    return {
        name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items()) if name not in (MANIFEST, DATE)
    }


def version_of(files: dict[str, bytes]) -> str:
    listing = "".join(f"{digest}  {name}\n" for name, digest in digests(files).items())
    return hashlib.sha256(listing.encode()).hexdigest()[:16]


def keep(files: dict[str, bytes], versions: Path) -> None:
    folder = versions / version_of(files)
    if not folder.exists():
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        write_folder(folder, files | {DATE: f"{now}\n".encode()})


def install(files: dict[str, bytes], folder: Path, versions: Path) -> Path | None:
    """Make `folder` hold these files. If it held anything that no kept version has, return where that went."""
    old = read_folder(folder) if folder.is_dir() else {}
    if digests(files).items() <= digests(old).items() and _only_users_files(old.keys() - files.keys()):
        write(folder / MANIFEST, files[MANIFEST])
        return None
    moved = None
    if folder.is_dir() and any(folder.iterdir()):
        moved = set_aside(folder, versions, folder.name)
        if _is_kept(moved, versions / version_of(old)):
            remove(moved)
            moved = None
    write_folder(folder, files)
    return moved


def set_aside(folder: Path, versions: Path, name: str) -> Path:
    """Move a folder that is being replaced to the first free `replaced-<name>-<n>`."""
    places = (versions / f"replaced-{name}-{number}" for number in itertools.count(1))
    return folder.rename(next(place for place in places if not place.exists()))


def _only_users_files(names: set[str]) -> bool:
    """Whether none of these is left over from another tokenizer."""
    return not names & {"tokenizer.model", "tokenizer.vocab", "mapping.dense.json", "vocab.txt", "unknown.tsv"}


def _is_kept(folder: Path, version: Path) -> bool:
    files = read_folder(folder)
    plain = len(files) == len(list(folder.iterdir()))
    return plain and version.is_dir() and digests(read_folder(version)) == digests(files)

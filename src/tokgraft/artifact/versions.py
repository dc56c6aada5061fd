"""Finished tokenizers, each kept under its content hash and never overwritten."""

import datetime
import hashlib
import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from tokgraft.artifact.names import MANIFEST, MAPPING, NEMO_PIECES, VERSIONED
from tokgraft.util.files import digest, remove, write, write_folder

RESULTS = Path("results")
DATE = "built.txt"
"""The date stands apart so that the manifest is reproducible."""
_FROM_SCRATCH = re.compile(rb'\{\s*"format": ?1,\s*"rows": ?\[\s*\{\s*"id": ?0,')


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {
        name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items()) if name not in (MANIFEST, DATE)
    }


def digests_in(folder: Path) -> dict[str, str]:
    """Of the tokenizer's own files. Whatever else a user keeps there is never read."""
    return {name: digest(folder / name) for name in sorted(VERSIONED) if (folder / name).is_file()}


def version_of(files: Mapping[str, bytes]) -> str:
    return _version(digests(files), files[MAPPING])


def version_in(folder: Path) -> str:
    return _version(digests_in(folder), (folder / MAPPING).read_bytes() if (folder / MAPPING).is_file() else b"")


def _version(digests: Mapping[str, str], mapping: bytes) -> str:
    """NeMo's list only repeats the model. It counts from scratch alone, as in every version that was ever stored."""
    counted = digests.keys() - ([] if _FROM_SCRATCH.match(mapping) else [NEMO_PIECES])
    listing = "".join(f"{digests[name]}  {name}\n" for name in sorted(counted))
    return hashlib.sha256(listing.encode()).hexdigest()[:16]


def keep(files: dict[str, bytes], versions: Path) -> None:
    folder = versions / version_of(files)
    if not folder.exists():
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        write_folder(folder, files | {DATE: f"{now}\n".encode()})
    elif NEMO_PIECES in files and not (folder / NEMO_PIECES).exists():
        write(folder / NEMO_PIECES, files[NEMO_PIECES])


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
        kept = versions / version_in(folder)
        earlier = set_aside(folder, versions, folder.name)
        if only_ours and digests_in(kept) == old:
            remove(earlier)
            earlier = kept
    write_folder(folder, files)
    return earlier


def set_aside(folder: Path, versions: Path, name: str) -> Path:
    """Move a folder that is being replaced to the first free `replaced-<name>-<n>`."""
    places = (versions / f"replaced-{name}-{number}" for number in itertools.count(1))
    return folder.rename(next(place for place in places if not place.exists()))

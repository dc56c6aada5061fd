"""What becomes of an earlier build's `model/`, which the user may have trained."""

import logging
from pathlib import Path

import msgspec

from tokgraft.artifact.versions import set_aside
from tokgraft.errors import TokgraftError
from tokgraft.model.on_disk import write_files
from tokgraft.model.record import FILE, Record
from tokgraft.model.safetensors_io import read_tensors
from tokgraft.util.files import digest, to_json, write

log = logging.getLogger("tokgraft")


def has_weights(target: Path, record: Record) -> bool:
    """Those that were written, or whole others: saving a trained model may replace the shards."""
    if all((target / name).exists() for name in record.outputs if name.startswith("model")):
        return True
    try:
        return bool(read_tensors(target))
    except TokgraftError:
        return False


def restore(target: Path, files: dict[str, bytes], record: Record) -> None:
    """Write the missing files alone, and stop listing shards that the user has replaced."""
    write_files({name: data for name, data in files.items() if not (target / name).exists()}, target)
    outputs = {name: each for name, each in record.outputs.items() if (target / name).exists()}
    write(target / FILE, to_json(msgspec.structs.replace(record, outputs=outputs)))


def digests_under(folder: Path) -> dict[str, str]:
    """A link has none, so it counts as a change."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    held = {name: path for name, path in paths.items() if path.is_symlink() or not path.is_dir()}
    return {
        name: "" if path.is_symlink() else digest(path) for name, path in held.items() if name not in (FILE, ".done")
    }


def spare(target: Path, record: Record | None) -> None:
    """Only a model that is as it was written, and that its settings would give again, may be overwritten."""
    held = digests_under(target)
    if not held or (record and not record.calibration and held.items() <= record.outputs.items()):
        return
    size, kept = target.parent.name, target.parent.parent / "versions"
    moved = set_aside(target, kept, f"{size}-model")
    log.warning("%s was calibrated or changed after it was written. It is now in %s.", target, moved)

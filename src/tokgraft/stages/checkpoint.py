"""Write a model that runs with the new tokenizer."""

import hashlib
import logging
from pathlib import Path

import msgspec

from tokgraft import families
from tokgraft.checkpoint.companions import CARD
from tokgraft.checkpoint.folder import files_beside_weights, plan_edit, write_checkpoint, write_files
from tokgraft.checkpoint.options import CheckpointOptions
from tokgraft.checkpoint.record import FILE, RUNNING, Calibration, Record
from tokgraft.checkpoint.source import read_source
from tokgraft.checkpoint.verification import verify
from tokgraft.checkpoint.weights import read_tensors
from tokgraft.corpus import shards as store
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.shards import Passage
from tokgraft.errors import TokgraftError
from tokgraft.files import digest, read_json, replacing, to_json, write
from tokgraft.runtime import prepare
from tokgraft.settings import InputFile, Runtime
from tokgraft.versions import set_aside

log = logging.getLogger("tokgraft")

_FORMAT = 2
"""Part of the recipe. Raise it when the same inputs are to give another folder."""


def checkpoint(
    manifest: Path,
    folder: Path,
    original: Path,
    shards: list[Path],
    heldout: Path,
    done: Path,
    weights: Path,
    options: CheckpointOptions,
    digests: list[str],
    protect: tuple[InputFile, ...] = (),
    runtime: Runtime | None = None,
    threads: int = 1,
    public: bool = False,
) -> None:
    """Make the folder of `done` a checkpoint of the model in `weights` with the tokenizer in `folder`.

    `digests` identify the model, which is `public` if it is from the hub.
    What was made from the same inputs is left alone, even if it was trained since.
    """
    target, version = done.parent, read_json(manifest)["version"]
    passages = [passage for shard in shards for passage in store.load(shard, list[Passage])]
    aside = store.load(heldout, list[Passage])
    texts, measured = _documents(passages, runtime), {"heldout": _documents(aside, runtime)}
    measured["protected"] = read_all(protect)
    recipe = hashlib.sha256(to_json([_FORMAT, version, options, digests, texts, measured], -1)).hexdigest()
    previous = _record(target)
    source = read_source(weights)
    if previous and previous.recipe == recipe and _has_weights(target, previous):
        if not all((target / name).exists() for name in previous.outputs):
            files = files_beside_weights(source, plan_edit(source, folder, options, texts), folder, public)
            _restore(target, files, previous)
        log.info("%s is up to date. Delete it to make it again.", target)
        write(done, b"")
        return

    with replacing(target) as temporary:
        edit = write_checkpoint(source, folder, temporary, options, texts, public)
        growth, calibration = edit.growth, None
        checks = verify(temporary, source, folder, growth, measured["heldout"])
        if options.calibrate:
            from tokgraft.checkpoint.calibration import calibrate_folder

            tokenizer, base = families.load(folder), families.load(original)
            calibration = calibrate_folder(temporary, tokenizer, base, growth, options, texts, measured, threads)
            _report(calibration, target)
        outputs = _digests(temporary)
        record = Record(version, recipe, growth.size, edit.tied, edit.input, edit.output, calibration, outputs, checks)
        (temporary / FILE).write_bytes(to_json(record))
        (temporary / done.name).touch()
        _set_aside(target, previous)
    log.info("%s has %s rows, %s of them new", target, f"{growth.size:,}", f"{len(growth.rows):,}")
    if not (calibration and calibration.kept):
        log.warning(
            "The checkpoint is not yet trained on its new tokens, so text that uses them fares worse than with the "
            "base. Fine-tune it before use%s.",
            "" if calibration else "; `checkpoint: {calibrate: true}` makes a start",
        )
    if reason := checks.not_run.get(RUNNING[0]):
        log.warning("The checkpoint was not run, since %s.", reason)
    if (weights / CARD).is_file() and CARD not in outputs:
        log.warning("The base's %s was left out: a trainer wrote it or it holds a path, so it may be private.", CARD)


def _documents(passages: list[Passage], runtime: Runtime | None) -> list[str]:
    return [prepare(text, runtime) if runtime else text for passage in passages for text in passage.documents]


def _has_weights(target: Path, record: Record) -> bool:
    """Those that were written, or whole others: saving a trained model may replace the shards."""
    if all((target / name).exists() for name in record.outputs if name.startswith("model")):
        return True
    try:
        return bool(read_tensors(target))
    except TokgraftError:
        return False


def _restore(target: Path, files: dict[str, bytes], record: Record) -> None:
    """Write the missing files alone, and stop listing shards that the user has replaced."""
    write_files({name: data for name, data in files.items() if not (target / name).exists()}, target)
    outputs = {name: each for name, each in record.outputs.items() if (target / name).exists()}
    write(target / FILE, to_json(msgspec.structs.replace(record, outputs=outputs)))


def _report(calibration: Calibration, target: Path) -> None:
    for name, scores in calibration.bits_per_byte.items():
        figures = f"{scores.before:.3f} before calibration, {scores.after:.3f} after; the base has {scores.base:.3f}"
        log.info("%s, bits per byte on %s text: %s", target, name, figures)


def _record(folder: Path) -> Record | None:
    try:
        record: Record = read_json(folder / FILE, Record)
    except (FileNotFoundError, TokgraftError):
        return None
    return record


def _digests(folder: Path) -> dict[str, str]:
    """A link has none, so it counts as a change."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    held = {name: path for name, path in paths.items() if path.is_symlink() or not path.is_dir()}
    return {
        name: "" if path.is_symlink() else digest(path) for name, path in held.items() if name not in (FILE, ".done")
    }


def _set_aside(target: Path, record: Record | None) -> None:
    """Only a model that is as it was written, and that its settings would give again, may be overwritten."""
    held = _digests(target)
    if not held or (record and not record.calibration and held.items() <= record.outputs.items()):
        return
    size, kept = target.parent.name, target.parent.parent / "versions"
    moved = set_aside(target, kept, f"{size}-model")
    log.warning("%s was calibrated or changed after it was written. It is now in %s.", target, moved)

"""Write a model that runs with the new tokenizer."""

import hashlib
import logging
from pathlib import Path

from tokgraft import checks, families
from tokgraft.checkpoint.folder import layout, write_checkpoint
from tokgraft.checkpoint.options import CheckpointOptions
from tokgraft.checkpoint.record import FILE, Calibration, Record
from tokgraft.checkpoint.source import read_source
from tokgraft.corpus import shards as store
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.shards import Passage
from tokgraft.errors import TokgraftError
from tokgraft.families import Family
from tokgraft.families.formats import auto_tokenizer
from tokgraft.files import digest, read_json, replacing, to_json, write
from tokgraft.probes import PROBES
from tokgraft.runtime import prepare
from tokgraft.settings import InputFile, Runtime
from tokgraft.versions import set_aside

log = logging.getLogger("tokgraft")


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
) -> None:
    """Make the folder of `done` a checkpoint of the model in `weights` with the tokenizer in `folder`.

    `digests` identify the model. What was made from the same inputs is left alone, even if it was trained since.
    """
    target, version = done.parent, read_json(manifest)["version"]
    passages = [passage for shard in shards for passage in store.load(shard, list[Passage])]
    aside = store.load(heldout, list[Passage])
    texts, measured = _documents(passages, runtime), {"heldout": _documents(aside, runtime)}
    measured["protected"] = read_all(protect)
    recipe = hashlib.sha256(to_json([version, options, digests, texts, measured], -1)).hexdigest()
    previous = _record(target)
    if previous and previous.recipe == recipe:
        log.info("%s is up to date. Delete it to make it again.", target)
        write(done, b"")
        return

    source, tokenizer = read_source(weights), families.load(folder)
    with replacing(target) as temporary:
        growth = write_checkpoint(source, folder, temporary, options, texts)
        _verify(temporary, tokenizer, measured["heldout"])
        calibration = None
        if options.calibrate:
            from tokgraft.checkpoint.calibration import calibrate_folder

            base = families.load(original)
            calibration = calibrate_folder(temporary, tokenizer, base, growth, options, texts, measured, threads)
            _report(calibration, target)
        record = Record(version, recipe, growth.size, *layout(source, options), calibration, _digests(temporary))
        (temporary / FILE).write_bytes(to_json(record))
        (temporary / done.name).touch()
        _set_aside(target, previous)
    log.info("%s has %s rows, %s of them new", target, f"{growth.size:,}", f"{len(growth.rows):,}")


def _documents(passages: list[Passage], runtime: Runtime | None) -> list[str]:
    return [prepare(text, runtime) if runtime else text for passage in passages for text in passage.documents]


def _verify(folder: Path, tokenizer: Family, documents: list[str]) -> None:
    """A model's config.json can make transformers choose a class that rebuilds the tokenizer."""
    auto = auto_tokenizer(folder)
    finding = checks.transformers_agrees(checks.Encoded(tokenizer, [*documents, *PROBES]), auto, PROBES)
    if finding.broken:
        raise TokgraftError(
            f"Beside this model's config.json, transformers loads the tokenizer as {type(auto).__name__}, which "
            f"gives other ids: {finding.examples[0]}. No model was written. "
            "Use `boundaries: phrases` and `method: native`."
        )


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
    """A folder inside has none, so it counts as a change."""
    paths = (path for path in sorted(folder.iterdir()) if path.name not in (FILE, ".done"))
    return {path.name: digest(path) if path.is_file() else "" for path in paths}


def _set_aside(target: Path, record: Record | None) -> None:
    """Only a model that is as it was written, and that its settings would give again, may be overwritten."""
    if not target.is_dir() or not any(target.iterdir()):
        return
    if record and not record.calibration and _digests(target) == record.outputs:
        return
    size, kept = target.parent.name, target.parent.parent / "versions"
    moved = set_aside(target, kept, f"{size}-model")
    log.warning("%s was calibrated or changed after it was written. It is now in %s.", target, moved)

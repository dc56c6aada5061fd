"""Write a model that runs with the new tokenizer."""

import hashlib
import logging
from pathlib import Path

from tokgraft.config.groups import CheckpointOptions, Runtime
from tokgraft.config.sources import InputFile
from tokgraft.corpus import shards as store
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.shards import Passage
from tokgraft.families.presegment import prepare
from tokgraft.formats import stored
from tokgraft.model.companions import CARD
from tokgraft.model.on_disk import files_beside_weights, plan_edit, write_checkpoint
from tokgraft.model.rebuilds import digests_under, has_weights, read_record, restore, spare
from tokgraft.model.record import FILE, RUNNING, Calibration, Record
from tokgraft.model.source import read_source
from tokgraft.model.verification import verify
from tokgraft.util.files import read_json, replacing, to_json, write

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
    previous = read_record(target)
    base = stored.load(original)
    source = read_source(weights, base.tokens)
    if previous and previous.recipe == recipe and has_weights(target, previous):
        if not all((target / name).exists() for name in previous.outputs):
            files = files_beside_weights(source, plan_edit(source, folder, options, texts), folder, public)
            restore(target, files, previous)
        log.info("%s is up to date. Delete it to make it again.", target)
        write(done, b"")
        return

    with replacing(target) as temporary:
        edit = write_checkpoint(source, folder, temporary, options, texts, public)
        growth, calibration = edit.growth, None
        checks = verify(temporary, source, folder, growth, measured["heldout"])
        if options.calibrate:
            from tokgraft.model.calibration import calibrate_folder, score_folder

            tokenizer, scores = stored.load(folder), score_folder(weights, base, measured, threads)
            calibration = calibrate_folder(temporary, tokenizer, scores, growth, options, texts, measured, threads)
            _report(calibration, target)
        outputs = digests_under(temporary)
        record = Record(version, recipe, growth.size, edit.tied, edit.input, edit.output, calibration, outputs, checks)
        (temporary / FILE).write_bytes(to_json(record))
        (temporary / done.name).touch()
        spare(target, previous)
    log.info("%s has %s rows, %s of them new", target, f"{growth.size:,}", f"{len(growth.rows):,}")
    if growth.idmap.rows and not (calibration and calibration.kept):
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


def _report(calibration: Calibration, target: Path) -> None:
    for name, scores in calibration.bits_per_byte.items():
        figures = f"{scores.before:.3f} before calibration, {scores.after:.3f} after; the base has {scores.base:.3f}"
        log.info("%s, bits per byte on %s text: %s", target, name, figures)

"""Write a model that runs with the new tokenizer."""

import logging
from pathlib import Path

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions, Runtime
from tokgraft.config.sources import InputFile
from tokgraft.errors import TokgraftError, first_line
from tokgraft.families.vocab import Vocab
from tokgraft.formats import stored
from tokgraft.model.architecture import HEAD, traits
from tokgraft.model.companions import CARD
from tokgraft.model.handover import training_of
from tokgraft.model.judgement import TEXTS, describe, dropped, verdict
from tokgraft.model.material import Material
from tokgraft.model.on_disk import files_beside_weights, plan_edit, write_checkpoint
from tokgraft.model.patch import PATCH, apply_patch
from tokgraft.model.rebuilds import digests_under, has_weights, restore, spare
from tokgraft.model.record import FILE, RUNNING, Quality, Record, Reply, read_record
from tokgraft.model.safetensors_io import read_tensors
from tokgraft.model.source import ModelFiles, read_source
from tokgraft.model.verification import verify
from tokgraft.util.files import read_json, replacing, to_json, write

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
    public: bool = False,
    calibrated: Path | None = None,
    replies: Path | None = None,
) -> None:
    """Make the folder of `done` a checkpoint of the model in `weights` with the tokenizer in `folder`.

    `digests` identify the model, which is `public` if it is from the hub. `calibrated` is the `done` of the stage
    `calibrate`, and the file `replies` gets some of the model's.
    What was made from the same inputs is left alone, even if it was trained since.
    """
    if options.calibrate != (calibrated is not None):
        raise TokgraftError("With `calibrate`, run the stage of that name first, and pass its `done` as `calibrated`.")
    target, version = done.parent, read_json(manifest)["version"]
    material = Material.load(shards, heldout, protect, runtime)
    texts, recipe = material.documents, material.recipe(version, options, digests)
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
        growth = edit.growth
        checks = verify(temporary, source, folder, growth, list(material.measured["heldout"]))
        calibration = apply_patch(calibrated.with_name(PATCH), temporary) if calibrated else None
        measures = options.measure and RUNNING[0] in checks.passed
        quality, written = _measure(source, base, temporary, folder, material, threads) if measures else ({}, [])
        record = Record(
            tokenizer_version=version,
            recipe=recipe,
            rows=growth.size,
            tied=edit.tied,
            input=edit.input,
            output=edit.output,
            calibration=calibration.beside_base(quality) if calibration else None,
            outputs=digests_under(temporary),
            checks=checks,
            quality=quality,
            training=training_of(edit, source.model.layout),
        )
        (temporary / FILE).write_bytes(to_json(record))
        (temporary / done.name).touch()
        if replies:
            write(replies, to_json(written))
        spare(target, previous)
    log.info("%s has %s rows, %s of them new", target, f"{growth.size:,}", f"{len(growth.rows):,}")
    if edit.untie:
        log.info("%s, its own head adds %.0f MB", target, read_tensors(target)[HEAD].size / 1e6)
    _report(record, target, bool(growth.idmap.rows), traits(source.model.config).listens)
    if reason := checks.not_run.get(RUNNING[0]):
        log.warning("The checkpoint was not run, since %s.", reason)
    if (weights / CARD).is_file() and CARD not in record.outputs:
        log.warning("The base's %s was left out: a trainer wrote it or it holds a path, so it may be private.", CARD)


def _measure(
    source: ModelFiles, base: Vocab, model: Path, folder: Path, material: Material, threads: int
) -> tuple[dict[str, Quality], list[Reply]]:
    if traits(source.model.config).listens:
        return {}, []
    from tokgraft.model.quality import measure

    try:
        return measure(source, base, model, Artifact.load(folder), material, threads)
    except Exception as error:  # transformers raises every kind, and the model has passed its checks.
        log.warning("The checkpoint could not be measured (%s).", first_line(error) or repr(error))
        log.debug("Its cause:", exc_info=error)
        return {}, []


def _report(record: Record, target: Path, has_new_tokens: bool, listens: bool) -> None:
    calibration = record.calibration
    if calibration and calibration.kept:
        log.info("%s, calibrated in %s steps", target, f"{calibration.steps:,}")
        if calibration.read_only:
            log.info("%s, %s new tokens are read and never written", target, f"{len(calibration.read_only):,}")
    elif calibration:
        log.warning("%s", dropped(calibration))
    for name, quality in record.quality.items():
        log.info("%s, on %s text %s", target, TEXTS[name], describe(quality))
    if poor := verdict(record):
        log.warning("%s: %s", target, poor)
    elif has_new_tokens and not (calibration and calibration.kept):
        log.warning(
            "The checkpoint is not yet trained on its new tokens, so text that uses them fares worse than with the "
            "base. Fine-tune it before use%s.",
            "" if calibration or listens else "; `checkpoint: {calibrate: true}` makes a start",
        )

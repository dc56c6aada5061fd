"""Teach a model its new tokens. The result is a patch, which the next stage writes into the checkpoint."""

from dataclasses import replace
from pathlib import Path

import torch

from tokgraft.config.groups import CheckpointOptions, Runtime
from tokgraft.config.sources import InputFile
from tokgraft.formats import stored
from tokgraft.model.calibration.stored import calibrate_files
from tokgraft.model.material import Material
from tokgraft.model.patch import PATCH, save_patch
from tokgraft.model.source import read_source
from tokgraft.util.files import read_json, remove, write


def calibrate(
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
    """Calibrate the model in `weights` for the tokenizer in `folder`.

    The folder of `done` gets the patch, and the state from which the same call goes on if it was stopped.
    """
    material, work = Material.load(shards, heldout, protect, runtime), done.parent
    recipe = work / material.recipe(read_json(manifest)["version"], replace(options, measure=True), digests)
    if not recipe.exists():
        remove(work)
        write(recipe, b"")
    if not (work / PATCH).exists():
        torch.set_num_threads(threads)
        source = read_source(weights, stored.load(original).tokens)
        record, changes = calibrate_files(source, folder, options, material, work / "state.pt")
        save_patch(work / PATCH, changes, record)
    remove(work / "state.pt")
    write(done, b"")

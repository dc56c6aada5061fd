"""Calibrate a model that is given as files, and name the changes as its files name their tensors."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.model.architecture import HEAD
from tokgraft.model.calibration.calibrate import calibrate
from tokgraft.model.generation import renderer
from tokgraft.model.material import Material
from tokgraft.model.memory import fit
from tokgraft.model.patch import Change
from tokgraft.model.record import Calibration
from tokgraft.model.running import enough_memory, load
from tokgraft.model.safetensors_io import FLOATS
from tokgraft.model.source import ModelFiles


def calibrate_files(
    source: ModelFiles, folder: Path, options: CheckpointOptions, material: Material, state: Path
) -> tuple[Calibration, dict[str, Change]]:
    """`source` is the base, and `folder` the built tokenizer."""
    model, built = load(source.folder), Artifact.load(folder)
    names, layout = _stored_names(model, source), source.model.layout
    with enough_memory():
        edit = fit(model, built, options, material.documents, source.model.tokens)
    if not edit.tied:  # Two tensors may have been equal so far.
        ends = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        equal = [names.get(id(ends[0]), []), names.get(id(ends[1])) or [HEAD]]
        names[id(ends[0])] = [name for name in equal[0] if name in layout.inputs]
        names[id(ends[1])] = [name for name in equal[1] if name not in layout.inputs]
    record, changes = calibrate(
        model,
        built,
        edit.growth,
        options,
        material,
        renderer(folder),
        state,
        lambda weight: len(names[id(weight)]) == 1,
    )
    if not all(names[id(tensor)] for tensor, _ in changes):
        raise TokgraftError(
            f"transformers changes the embeddings or the head of {source.folder} as it loads them, so trained rows "
            "can't be written back. Remove `calibrate`, and calibrate with `tokgraft.checkpoint.extend`."
        )
    arrays = [
        (tensor, {key: each.detach().cpu().numpy() for key, each in change.items()}) for tensor, change in changes
    ]
    return record, {name: change for tensor, change in arrays for name in names[id(tensor)]}


def _stored_names(model: torch.nn.Module, source: ModelFiles) -> dict[int, list[str]]:
    """For the `id` of each parameter, the stored tensors that equal it. transformers renames some, and joins others."""
    stored, rows = defaultdict(list), source.model.layout.names
    for name, tensor in source.tensors.items():
        if tensor.dtype in FLOATS and (len(tensor.shape) == 2 or name in rows):
            stored[tensor.shape].append((name, torch.from_numpy(_some(tensor.open()).astype(np.float32))))
    return {
        id(each): [name for name, values in stored[tuple(each.shape)] if torch.equal(values.to(each), _some(each))]
        for each in model.parameters()
    }


def _some(values: Any) -> Any:
    """Enough rows to tell one tensor from another."""
    return values[:: 1 + len(values) // 16]

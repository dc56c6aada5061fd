"""What calibration changes in a model's tensors. It is small, and is written into a checkpoint without torch."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from tokgraft.model.record import Calibration
from tokgraft.model.safetensors_io import Array, read_tensors
from tokgraft.util.files import write

PATCH = "patch.safetensors"

Change = dict[str, Array]
"""Either `rows` for the `ids`, or `left` and `right`, whose product is added to the tensor."""


def save_patch(path: Path, changes: Mapping[str, Change], calibration: Calibration) -> None:
    """`changes` go by the names of the tensors in the checkpoint's files."""
    arrays = {f"{name}/{key}": each.copy("C") for name, change in changes.items() for key, each in change.items()}
    write(path, save(arrays, {"calibration": msgspec.json.encode(calibration).decode()}))


def apply_patch(path: Path, folder: Path) -> Calibration:
    """Change the checkpoint in `folder`, and return the record of the calibration."""
    arrays, tensors = load_file(path), read_tensors(folder)
    for name in {key.rpartition("/")[0] for key in arrays}:
        values = tensors[name].open("r+")
        if f"{name}/ids" in arrays:
            values[arrays[f"{name}/ids"]] = arrays[f"{name}/rows"]
        else:
            values[:] = values.astype(np.float32) + arrays[f"{name}/left"] @ arrays[f"{name}/right"]
    with safe_open(path, "numpy") as file:
        return msgspec.json.decode(file.metadata()["calibration"], type=Calibration)

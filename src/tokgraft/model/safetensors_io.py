"""A checkpoint's safetensors files. The library writes only whole shards from memory, so they are streamed here."""

import json
import math
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from tokgraft.errors import TokgraftError
from tokgraft.util.files import to_json
from tokgraft.util.text import read_object

Array = NDArray[Any]

SINGLE = "model.safetensors"
INDEX = "model.safetensors.index.json"
FLOATS: dict[str, Any] = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}

_CHUNK = 1 << 22


@dataclass(frozen=True)
class Tensor:
    """Where a tensor's bytes lie."""

    file: Path
    dtype: str
    shape: tuple[int, ...]
    start: int
    size: int

    def open(self, mode: Literal["r", "r+"] = "r") -> Array:
        """The values, of which only those that are used are read. A bias of shape (1, n) loses its first axis."""
        shape = self.shape[1:] if self.shape[0] == 1 else self.shape
        return np.memmap(self.file, FLOATS[self.dtype], mode, self.start, shape).view(np.ndarray)


@dataclass(frozen=True)
class Gathered:
    """The rows of `source` that `picks` names, with the next row of `made` wherever it is negative."""

    source: Tensor
    picks: Array
    made: Array

    def write(self, file: BinaryIO) -> None:
        old, done = self.source.open(), 0
        for picks in np.array_split(self.picks, 1 + self.source.size // _CHUNK):
            rows, new = old[picks], np.flatnonzero(picks < 0)
            rows[new] = self.made[done : done + len(new)]
            done += len(new)
            file.write(rows.tobytes())


def shard_names(folder: Path) -> list[str]:
    """The files that transformers would load. As there, a single file comes before an index."""
    if (folder / SINGLE).is_file() or not (folder / INDEX).is_file():
        return [SINGLE]
    index = read_object(folder / INDEX)
    places = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(places, dict) or not all(isinstance(n, str) and Path(n).name == n for n in places.values()):
        raise TokgraftError(f"{folder / INDEX} does not list files of its own folder. Fetch it again.")
    return sorted(set(places.values()))


def read_tensors(folder: Path) -> dict[str, Tensor]:
    tensors = {}
    for file in (folder / name for name in shard_names(folder)):
        if not file.is_file():
            raise TokgraftError(
                f"`checkpoint` needs the base's weights as safetensors, and {file} is missing. Name a whole model as "
                "`base`. Pickled `.bin` weights are never loaded: convert them with `save_pretrained`."
            )
        start, header = _header(file)
        for name, entry in header.items():
            if name != "__metadata__":
                first, last = entry["data_offsets"]
                tensors[name] = Tensor(file, entry["dtype"], tuple(entry["shape"]), start + first, last - first)
    return tensors


def write_tensors(tensors: Mapping[str, Tensor], changed: Mapping[str, Gathered], folder: Path) -> None:
    """Copy the shards into `folder`, with the tensors of `changed` replaced or added beside their source."""
    everything = dict(tensors) | {name: each.source for name, each in changed.items()}
    files = sorted({tensor.file for tensor in everything.values()})
    for file in files:
        inside = {name: tensor for name, tensor in everything.items() if tensor.file == file}
        if inside.keys() & changed.keys() or set(_header(file)[1].get("__metadata__") or ()) - {"format"}:
            _rewrite(file, inside, changed, folder / file.name)
        else:
            shutil.copyfile(file, folder / file.name)
    if [file.name for file in files] != [SINGLE]:
        places = {name: tensor.file.name for name, tensor in sorted(everything.items())}
        total = sum(_resized(tensor, changed.get(name))[1] for name, tensor in everything.items())
        (folder / INDEX).write_bytes(to_json({"metadata": {"total_size": total}, "weight_map": places}))


def _header(file: Path) -> tuple[int, dict[str, Any]]:
    """Where the data starts, and what it holds."""
    try:
        with safe_open(file, "numpy"), file.open("rb") as stream:  # Opening it checks every offset.
            length = int.from_bytes(stream.read(8), "little")
            return 8 + length, json.loads(stream.read(length))
    except SafetensorError as error:
        raise TokgraftError(
            f"{file} is not a whole safetensors file ({error}). Fetch it again, or run `git lfs pull`."
        ) from None


def _resized(tensor: Tensor, changed: Gathered | None) -> tuple[list[int], int]:
    """The shape and the bytes of a tensor once its rows are gathered."""
    shape = list(tensor.shape)
    if changed is None:
        return shape, tensor.size
    shape[shape[0] == 1] = len(changed.picks)
    return shape, math.prod(shape) * np.dtype(FLOATS[tensor.dtype]).itemsize


def _rewrite(file: Path, tensors: Mapping[str, Tensor], changed: Mapping[str, Gathered], target: Path) -> None:
    order = sorted(tensors, key=lambda name: tensors[name].start)  # The old order keeps wide types aligned.
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}  # Trainers may have noted more, such as paths.
    end = 0
    for name in order:
        shape, size = _resized(tensors[name], changed.get(name))
        header[name] = {"dtype": tensors[name].dtype, "shape": shape, "data_offsets": [end, end + size]}
        end += size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with file.open("rb") as old, target.open("wb") as new:
        new.write(len(text).to_bytes(8, "little") + text)
        for name in order:
            if name in changed:
                changed[name].write(new)
            else:
                old.seek(tensors[name].start)
                _copy(old, new, tensors[name].size)


def _copy(old: BinaryIO, new: BinaryIO, size: int) -> None:
    for start in range(0, size, _CHUNK):
        new.write(old.read(min(_CHUNK, size - start)))

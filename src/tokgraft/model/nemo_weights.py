"""Read a `.nemo` as a model, and write it again through an `Edit`. Needs torch, and not NeMo."""

import io
import pickle
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import torch

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import NEW
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.formats import nemo_archive
from tokgraft.formats.nemo_archive import WEIGHTS, Archive, damaged
from tokgraft.model import nemo_config
from tokgraft.model.architecture import NEMO, Layout, quantised
from tokgraft.model.edit import Edit, Model
from tokgraft.model.record import RUNNING, Checks

FILE = "model.nemo"


def read_archive(path: Path) -> Model:
    """Of the weights only the shapes are kept. The config is one in transformers' words, which an `Edit` takes."""
    with nemo_archive.opened(path) as archive:
        config, tokens = archive.config(), [piece.piece for piece in spm.parse(path, archive.tokenizer_model()).pieces]
        nemo_config.check_decoders(config, str(path))
        for name in nemo_config.named_files(config | {"tokenizer": None}):
            archive.stream(name)
        tensors = _load(archive, "meta")
        _check_sums(archive)
    described = {"model_type": NEMO, "vocab_size": len(tokens), "num_extra_outputs": nemo_config.extra_outputs(config)}
    shapes = {name: tuple(each.shape) for name, each in tensors.items() if isinstance(each, torch.Tensor)}
    layout = Layout.of(described, shapes, str(path))
    if not all(tensors[name].is_floating_point() for name in layout.names):
        raise quantised(str(path))
    return Model(str(path), str(config.get("target")).rpartition(".")[2], described, None, layout, False, tokens=tokens)


def write_archive(path: Path, base: Model, edit: Edit, built: Artifact, target: Path) -> None:
    """Write `FILE` into the folder `target`."""
    files, growth = built.files(), edit.growth
    with nemo_archive.opened(path) as archive, tempfile.TemporaryFile(dir=target) as weights:
        config = nemo_config.with_tokens(archive.config(), base.tokens, built.vocab.tokens)
        tensors = _load(archive, "cpu")
        for name, rule in edit.tensors.items():
            old = tensors[name].detach()
            sources = torch.from_numpy(growth.sources(len(old)))
            tensors[name] = old[sources]
            tensors[name][sources == NEW] = torch.from_numpy(growth.made(old.float().numpy(), rule)).to(old)
        torch.save(tensors, weights)
        own = {name: io.BytesIO(files[name]) for name in nemo_config.TOKENIZER.values()}
        others = {name: archive.stream(name) for name in sorted(nemo_config.named_files(config) - own.keys())}
        nemo_archive.write_archive(target / FILE, config, {WEIGHTS: weights} | own | others)


def check_archive(target: Path, tokens: list[str]) -> Checks:
    """Reading it checks every tensor's rows against its tokenizer."""
    if read_archive(target / FILE).tokens != tokens:
        raise TokgraftError("The archive has other tokens than were built. No model was written.")
    return Checks(["archive_reads"], dict.fromkeys(RUNNING, "only NeMo can run it"))


def _load(archive: Archive, device: str) -> dict[str, Any]:
    stream = archive.stream(WEIGHTS)
    try:
        tensors = torch.load(stream, map_location=device, weights_only=True)
    except pickle.UnpicklingError:
        raise TokgraftError(
            f"The weights in {archive.path} are damaged, or hold more than tensors. Loading such a file could run its "
            "code, so tokgraft doesn't. If you trust it, restore it in NeMo and save it again with `save_to`."
        ) from None
    except MemoryError:
        raise
    except Exception:  # torch raises every kind.
        raise damaged(archive.path, f"its {WEIGHTS} can't be read") from None
    if not isinstance(tensors, dict) or not all(isinstance(name, str) for name in tensors):
        raise damaged(archive.path, f"its {WEIGHTS} holds no named tensors")
    return tensors


def _check_sums(archive: Archive) -> None:
    """torch stores a checksum for each tensor, and never looks at it. Its first format is no zip and has none."""
    if not zipfile.is_zipfile(archive.stream(WEIGHTS)):
        return
    with zipfile.ZipFile(archive.stream(WEIGHTS)) as weights:
        if any(each.CRC for each in weights.infolist()) and weights.testzip():
            raise damaged(archive.path, f"a tensor in its {WEIGHTS} does not match its checksum")

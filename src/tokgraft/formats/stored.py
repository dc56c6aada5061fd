"""Open a tokenizer that tokgraft wrote, which needs no checking."""

from pathlib import Path

from tokgraft.families import spm
from tokgraft.families.registry import recognise
from tokgraft.families.vocab import Vocab
from tokgraft.util.files import read_json


def load(folder: Path) -> Vocab:
    """Open a folder that tokgraft wrote. `formats.read` opens anyone's tokenizer."""
    model = folder / "tokenizer.model"
    return recognise(
        read_json(folder / "tokenizer.json"),
        read_json(folder / "tokenizer_config.json"),
        spm.parse(model) if model.exists() else None,
    )


def load_base(folder: Path) -> Vocab | None:
    """Like `load`, for the base's folder, which is empty in a build from scratch."""
    return load(folder) if (folder / "tokenizer.json").exists() else None

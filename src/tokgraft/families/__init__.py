"""Tokenizer families behind one interface. Only this package knows the file formats."""

from pathlib import Path

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.byte_level import ByteLevelBpe
from tokgraft.families.family import Family, Json, steps
from tokgraft.families.marked import MarkedBpe, WordLevel
from tokgraft.families.unigram import Unigram
from tokgraft.families.wordpiece import WordPiece
from tokgraft.files import read_json

__all__ = ["Family", "load", "load_base", "recognise"]


def load(folder: Path) -> Family:
    """Open a folder that tokgraft wrote. `formats.read` opens anyone's tokenizer."""
    model = folder / "tokenizer.model"
    return recognise(
        read_json(folder / "tokenizer.json"),
        read_json(folder / "tokenizer_config.json"),
        spm.parse(model) if model.exists() else None,
    )


def load_base(folder: Path) -> Family | None:
    """Like `load`, for the base's folder, which is empty in a build from scratch."""
    return load(folder) if (folder / "tokenizer.json").exists() else None


def recognise(spec: Json, config: Json, proto: spm.Model | None = None) -> Family:
    """Wrap the contents of `tokenizer.json`, `tokenizer_config.json` and `tokenizer.model` in their family."""
    model = spec["model"]
    byte_level = any(step["type"] == "ByteLevel" for step in steps(spec["pre_tokenizer"]))
    affixed = model.get("end_of_word_suffix") or model.get("continuing_subword_prefix")
    match model["type"]:
        case "BPE" if not affixed:
            return (ByteLevelBpe if byte_level else MarkedBpe)(spec, config, proto)
        case "Unigram" if not byte_level:
            return Unigram(spec, config, proto)
        case "WordPiece":
            return WordPiece(spec, config, proto)
        case "WordLevel" if proto:
            return WordLevel(spec, config, proto)
    raise TokgraftError(
        f"This kind of {model['type']} tokenizer is not supported. Use a byte-level or SentencePiece BPE "
        "without word suffixes, a SentencePiece unigram or a WordPiece tokenizer."
    )

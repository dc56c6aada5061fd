"""The files of a base that still hold for the extended model.

They are chosen by name, since a folder may be a user's own training output: whatever is not known to belong to a
model stays behind, and so do other formats of the weights, the old tokenizer and remote code.
"""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.model.safetensors_io import SINGLE
from tokgraft.util.files import to_json
from tokgraft.util.text import read_object

CARD = "README.md"
_MODULES = "modules.json"
_SETTINGS = (
    "processor_config.json",
    "preprocessor_config.json",
    "video_preprocessor_config.json",
    "audio_tokenizer_config.json",
    "normalizer.json",
    "chat_template.json",
    "chat_template.jinja",
    "additional_chat_templates/*.jinja",
    _MODULES,
    "config_sentence_transformers.json",
    "sentence_*_config.json",
)
_TERMS = ("licence", "license", "notice", "copying", "use_policy", "use-policy", "usage_policy", "terms_of_use")
_LEGAL = re.compile(rf"([A-Z0-9]+[-_])*(?i:({'|'.join(_TERMS)})s?)([-_.][A-Z0-9]+)*(\.(md|txt|pdf|rst))?")
_ANY_CASE = ["".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in _TERMS]
HUB_PATTERNS = (*_SETTINGS, CARD, *(f"*{word}*" for word in _ANY_CASE))
"""What to fetch first. `module_files` names the rest."""

_AFTER_THE_MODEL = re.compile(
    r"(sentence_transformers|pylate)\.(.*\.)?"
    r"(Transformer|Pooling|WeightedLayerPooling|Normalize|Dense|LayerNorm|Dropout|LSTM|CNN|LogitScore)"
)
"""The modules of an embedder that don't depend on the vocabulary."""
_PICKLE = "pytorch_model.bin"
_DROPPED_KEYS = ("_name_or_path", "name_or_path", "auto_map")
_PATH = re.compile(r"(~|\.\.?)?/[^/\n]+/.*|(~|\.\.?)/.+|[A-Z]:\\.+")


def companions(folder: Path, public: bool = False) -> list[str]:
    """Their names within `folder`. Nothing in a `public` one is the user's. An archive has none."""
    if not folder.is_dir():
        return []
    files = [file for pattern in (*_SETTINGS, *module_files(folder)) for file in folder.glob(pattern)]
    files += [file for file in folder.iterdir() if _LEGAL.fullmatch(file.name)]
    files += [folder / CARD] if public or not has_private_card(folder) else []
    twice = {file.with_name(_PICKLE) for file in files if file.name == SINGLE}
    return sorted({file.relative_to(folder).as_posix() for file in files if file.is_file() and file not in twice})


def has_private_card(folder: Path) -> bool:
    """Trainers write the names of the data into the card, and sentence-transformers quotes its sentences."""
    card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
    places = "|".join(re.escape(f"{place}/") for place in (folder.resolve().parent, Path.home()))
    return bool(re.search(rf"generated_from_trainer|(?<![\w.:/])({places})", card))


def module_files(folder: Path) -> list[str]:
    """The files that the modules of a sentence-transformers model may have."""
    modules = read_object(folder / _MODULES) if (folder / _MODULES).is_file() else []
    if not isinstance(modules, list) or not all(isinstance(module, dict) for module in modules):
        raise TokgraftError(f"{folder / _MODULES} is no list of modules. Fetch it again.")
    names = []
    for module in modules:
        kind, path = str(module.get("type")), PurePosixPath(str(module.get("path", "")))
        if not _AFTER_THE_MODEL.fullmatch(kind) or (path.parts and kind.endswith("Transformer")):
            raise TokgraftError(
                f"{folder / _MODULES} lists {kind}, which may depend on the vocabulary, and tokgraft can't extend it. "
                "Remove `checkpoint`, and use mapping.json."
            )
        if path.is_absolute() or ".." in path.parts:
            raise TokgraftError(f"{folder / _MODULES} names {path}, outside its own folder. Save the model again.")
        names += [str(path / name) for name in ("config.json", "*_config.json", SINGLE, _PICKLE) if path.parts]
    return names


def read_companion(file: Path) -> bytes:
    if file.suffix == ".json" and (clean := publishable(content := read_object(file))) != content:
        return to_json(clean)
    return file.read_bytes()


def is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text))


def publishable(value: Any) -> Any:
    """Settings without the paths that libraries note in them, and without pointers to remote code."""
    if isinstance(value, list):
        return [publishable(each) for each in value]
    if not isinstance(value, dict):
        return value
    paths = [key for key, each in value.items() if isinstance(each, str) and is_path(each) and not key.isdigit()]
    return {key: publishable(each) for key, each in value.items() if key not in (*_DROPPED_KEYS, *paths)}

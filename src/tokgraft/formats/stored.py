"""Open a tokenizer that tokgraft wrote, which needs no checking."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw, json

from tokgraft.families import spm
from tokgraft.families.registry import recognise
from tokgraft.families.vocab import Json, Vocab
from tokgraft.util.files import read_folder, read_json


class _Stock(NamedTuple):
    files: dict[str, bytes]
    vocab: Vocab
    entries: Raw
    """Its vocabulary, as JSON."""


_stock: _Stock | None = None
"""The last that `load_stock` opened. Local jobs inherit it from the process that starts them."""


def load(folder: Path) -> Vocab:
    """Open a folder that an earlier stage wrote. `loading.read` opens anyone's tokenizer.

    After `load_stock`, a tokenizer that only adds to that stock opens sooner.
    """
    return _open(folder)[0]


def load_stock(folder: Path) -> Vocab:
    """Like `load`, but the same files give the same object again. The base and the stock are most often alike."""
    global _stock
    files = read_folder(folder)
    if _stock is None or _stock.files != files:
        _stock = _Stock(files, *_open(folder))
    return _stock.vocab


def load_base(folder: Path) -> Vocab | None:
    """The base's folder is empty in a build from scratch."""
    return load_stock(folder) if (folder / "tokenizer.json").exists() else None


def _open(folder: Path) -> tuple[Vocab, Raw]:
    """The merges take most of the time and memory, so they stay JSON until `Vocab.merges` is asked."""
    parts, proto = read_json(folder / "tokenizer.json", dict[str, Raw]), folder / "tokenizer.model"
    raw = json.decode(parts["model"], type=dict[str, Raw])
    readers: dict[str, Callable[[Raw], Any]] = {"merges": lambda merges: merges, "vocab": _entries}
    model = {key: readers.get(key, json.decode)(value) for key, value in raw.items()}
    spec = {key: model if key == "model" else json.decode(value) for key, value in parts.items()}
    config = read_json(folder / "tokenizer_config.json")
    return recognise(spec, config, spm.parse(proto) if proto.exists() else None), raw["vocab"]


def _entries(raw: Raw) -> Any:
    """Most results begin with the stock's entries, byte for byte, and then only the rest is parsed."""
    if _stock and (text := bytes(raw)).startswith(b"{") and text.startswith(known := bytes(_stock.entries)[:-1] + b","):
        return _stock.vocab.ids | json.decode(b"{" + text[len(known) :])
    return json.decode(raw)


OVERRIDING = ("special_tokens_map.json", "added_tokens.json")
"""transformers lets these override `tokenizer_config.json`, which holds all their content once we have saved it."""
SAVED = "tokgraft_saved"
"""Set in the config of a folder that has no mapping to tell it from another tool's."""


def is_ours(path: Path, config: Json) -> bool:
    """Whether tokgraft was the last to write the folder, so that its files mean just what they say."""
    if not (path / "tokenizer.json").is_file() or overriding(path) or "model_input_names" not in config:
        return False
    if config.keys() & {"added_tokens_decoder", "backend"}:
        return False
    # The generic class changes nothing as it loads.
    return SAVED in config or config.get("tokenizer_class") == "PreTrainedTokenizerFast" or is_built(path)


def is_built(folder: Path) -> bool:
    mapping = folder / "mapping.json"
    return mapping.is_file() and bool(re.match(rb'\{\s*"format": ?\d+,\s*"rows":', mapping.read_bytes()))


def overriding(folder: Path) -> list[str]:
    return [name for name in OVERRIDING if (folder / name).exists()]


def template_files(folder: Path) -> dict[str, Path]:
    """If there are any, transformers takes them in place of the config's templates."""
    files = {file.stem: file for file in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    return files | ({"default": file} if (file := folder / "chat_template.jinja").is_file() else {})


def with_template_files(tokenizer: Vocab, folder: Path) -> Vocab:
    texts = {name: file.read_text("utf-8") for name, file in template_files(folder).items()}
    named = [{"name": name, "template": text} for name, text in texts.items()]
    return (
        tokenizer.configured(chat_template=texts["default"] if texts.keys() == {"default"} else named)
        if texts
        else tokenizer
    )

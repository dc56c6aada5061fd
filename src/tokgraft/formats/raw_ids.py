"""The ids that a tokenizer's files declare, before any library mends, moves or refuses them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.formats.layout import MODEL_FILES, is_hub_folder, main_file
from tokgraft.formats.nemo_archive import model_bytes
from tokgraft.formats.sniffing import kind_of
from tokgraft.formats.tekken import is_tekken
from tokgraft.util.text import read_lines, read_object, read_text

Entry = tuple[str, int]


@dataclass(frozen=True)
class Listing:
    """One file's tokens with their ids, repeats included."""

    name: str
    vocabulary: list[Entry]
    added: list[Entry]
    refusal: str | None = None
    """Why the file's library won't load it."""
    loaded: dict[str, int] | None = None
    """The ids that the library gives, where it may choose its own."""


@dataclass(frozen=True)
class Declared:
    main: Listing | None
    """`tokenizer.json`, or else `vocab.json` or `vocab.txt`."""
    model: Listing | None
    """SentencePiece's."""
    others: list[Listing]
    """Files that list only added tokens."""

    @property
    def listings(self) -> list[Listing]:
        return [listing for listing in (self.main, self.model, *self.others) if listing]


def model_file(path: Path) -> Path | None:
    """The SentencePiece model of a folder, or the file itself if it is one or holds one."""
    files = [path / name for name in MODEL_FILES] if is_hub_folder(path) else [main_file(path)]
    return next((file for file in files if file.is_file() and kind_of(file) in ("sentencepiece", "nemo")), None)


def declared(path: Path) -> Declared:
    names = ("tokenizer.json", "vocab.json", "vocab.txt")
    files = [path / name for name in names] if is_hub_folder(path) else [main_file(path)]
    model = model_file(path)
    main = next((file for file in files if file.is_file() and kind_of(file) in ("json", "lines")), None)
    if model and main and main.name != "tokenizer.json":
        main = None  # Beside a model, as in NeMo's folders, a list of tokens is only for reading.
    try:
        return Declared(_main(main) if main else None, _model(model) if model else None, list(_others(path)))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TokgraftError(
            f"The files at {path} are not laid out as a tokenizer's ({error!r}). Check the path, or fetch them again."
        ) from None


def _model(file: Path) -> Listing:
    proto, refusal = spm.parse(file, model_bytes(file)), None
    try:
        spm.processor(proto)
    except TokgraftError as error:
        refusal = str(error)
    return Listing(file.name, _numbered([piece.piece for piece in proto.pieces]), [], refusal)


def _main(file: Path) -> Listing | None:
    if kind_of(file) == "lines":
        return Listing(file.name, _numbered("\n".join(read_lines(file)).rstrip("\n").split("\n")), [])
    text = "".join(read_text(file))
    try:
        content = json.loads(text, object_pairs_hook=_Object)
    except json.JSONDecodeError:
        content = read_object(file)  # It fails too, and says where.
    if is_tekken(content):
        return None
    if isinstance(content, list):
        return Listing(file.name, _numbered(content), [])
    if not isinstance(content.get("model"), dict):
        return Listing(file.name, _entries(content), [])
    vocabulary = _entries(content["model"]["vocab"])
    added = [(token["content"], int(token["id"])) for token in content.get("added_tokens") or ()]
    try:
        loaded = Tokenizer.from_str(text).get_vocab(with_added_tokens=True)
    except Exception as error:  # tokenizers raises a bare Exception.
        return Listing(file.name, vocabulary, added, f"tokenizers can't load it: {error}")
    return Listing(file.name, vocabulary, added, loaded=loaded)


def _others(path: Path) -> Iterator[Listing]:
    if (file := path / "tokenizer_config.json").is_file():
        added = read_object(file).get("added_tokens_decoder") or {}
        yield Listing(file.name, [], [(token["content"], int(id)) for id, token in added.items()])
    if (file := path / "added_tokens.json").is_file():
        yield Listing(file.name, [], [(token, int(id)) for token, id in read_object(file).items()])


class _Object(dict[str, Any]):
    """A JSON object that remembers repeated keys."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _entries(vocab: _Object | list[Any]) -> list[Entry]:
    if isinstance(vocab, list):
        return _numbered([piece for piece, _ in vocab])
    return [(token, int(id)) for token, id in vocab.pairs]


def _numbered(tokens: list[str]) -> list[Entry]:
    return [(str(token), id) for id, token in enumerate(tokens)]

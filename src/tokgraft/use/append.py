"""Append tokens to a finished tokenizer on disk."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from tokgraft.artifact.folder import lineage
from tokgraft.config.groups import Kind, Special
from tokgraft.errors import TokgraftError
from tokgraft.families.codec import Codec
from tokgraft.families.editing import add_specials
from tokgraft.families.vocab import Vocab
from tokgraft.formats import loading
from tokgraft.formats.layout import VOCABULARY_FILES, is_hub_folder, whole
from tokgraft.formats.sniffing import MODEL_SUFFIXES
from tokgraft.use import folders
from tokgraft.util.files import write

_WEIGHTS = ("*.safetensors", "*model*.bin", "*.pth", "*.h5", "*.msgpack", "*.onnx", "*.gguf", "*.nemo")


def append(source: Path, tokens: Sequence[str], output: Path, kind: Kind, overwrite: bool = False) -> dict[str, int]:
    """Write `source` with these tokens to `output`, a `.model` file or a folder, and return their ids."""
    output = whole(output)
    bare = output.suffix.lower() in MODEL_SUFFIXES and not output.is_dir()
    _check_output(source, output, bare, overwrite)
    _check_no_weights(source, output)
    original = loading.read(source, to_run=True)
    _check_new(original, tokens)
    grown = add_specials(original, [Special(token, kind=kind) for token in tokens], fixed=len(original.tokens))
    if not bare:
        files = folders.files_of(grown, original, lineage(source))
    elif not (files := grown.model_files()):
        raise TokgraftError(f"{source} has no SentencePiece model to write to {output}. Name a folder as the output.")
    _check_loads(files, grown, tokens, kind)

    if bare:
        in_place = output.exists() and output.samefile(source)
        write(output.resolve(), files["tokenizer.model"])
        if in_place and (listing := output.with_suffix(".vocab")).is_file():
            write(listing.resolve(), grown.listings()["tokenizer.vocab"])
    else:
        folders.save(files, output)
    return {token: grown.ids[token] for token in tokens}


def _check_output(source: Path, output: Path, bare: bool, overwrite: bool) -> None:
    folders.check_writable(output)
    if not bare and (output.is_file() or output.suffix.lower() == ".json"):
        raise TokgraftError(f"The output {output} must be a .model file or a folder.")
    if _is_cached(output):
        raise TokgraftError(f"{output} is in the Hugging Face cache, which other programs trust. Name another place.")
    taken = output.exists() if bare else any((output / name).exists() for name in VOCABULARY_FILES)
    if taken and not overwrite and not output.samefile(source):
        raise TokgraftError(f"{output} holds another tokenizer. Name another place, or pass --overwrite.")


def _is_cached(path: Path) -> bool:
    return any(folder.name.startswith("models--") for folder in path.resolve().parents)


def _check_no_weights(source: Path, output: Path) -> None:
    """A hub id stands for its tokenizer alone, whatever else the cache holds."""
    for folder in (source, output):
        if is_hub_folder(folder) and not _is_cached(folder) and any(any(folder.glob(each)) for each in _WEIGHTS):
            raise TokgraftError(
                f"{folder} holds a model, which would have no row for a new id. Build with it as `base`, with "
                "`special_tokens`, `new_tokens: 0` and `checkpoint: true`. To change only a tokenizer, "
                "keep its files in a folder without weights."
            )


def _check_new(tokenizer: Vocab, tokens: Sequence[str]) -> None:
    for at, token in enumerate(tokens):
        if token in tokenizer.ids:
            raise TokgraftError(f"{token!r} exists already, with id {tokenizer.ids[token]}. Leave it out.")
        if token in tokens[:at]:
            raise TokgraftError(f"{token!r} is given twice. Give it once.")
        if " " in token or not Special(token).is_plain:  # A SentencePiece model would never find it.
            raise TokgraftError(
                f"{token!r} can't be a token: one can't be empty, or hold ▁ or whitespace but line ends and tabs."
            )


def _check_loads(files: dict[str, bytes], grown: Vocab, tokens: Sequence[str], kind: Kind) -> None:
    """Load the files from a scratch folder, before anything is replaced."""
    with tempfile.TemporaryDirectory() as scratch:
        folders.save(files, Path(scratch))
        loaded = loading.read(Path(scratch), to_run=True)
    _ = loaded.processor
    if loaded.backend.get_vocab() != grown.ids:
        raise TokgraftError("The result loads with other ids than it was saved with. Nothing was written.")
    for token, ids in zip(tokens, Codec(loaded).encode([f"a{token}b" for token in tokens]), strict=True):
        if kind == "user_defined" and grown.ids[token] not in ids:
            raise TokgraftError(f"No text would produce {token!r}, so nothing was written. Spell it another way.")
        if kind == "control" and grown.ids[token] in ids:
            raise TokgraftError(
                f"This tokenizer can't keep {token!r} out of text. Pass --user-defined, or choose a longer token."
            )

"""Save a tokenizer so that nothing beside it is out of date."""

import logging
from collections.abc import Collection
from pathlib import Path

import msgspec

from tokgraft.artifact import versions
from tokgraft.artifact.folder import Artifact, lineage
from tokgraft.artifact.names import MAPPING, NEMO_PIECES, PIECES
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.chat import chat_templates
from tokgraft.families.editing import is_bare_model
from tokgraft.families.vocab import Json, Vocab
from tokgraft.formats.layout import VOCABULARY_FILES
from tokgraft.formats.stored import (
    OVERRIDING,
    SAVED,
    overriding,
    template_files,
)
from tokgraft.util.files import write

log = logging.getLogger("tokgraft")


def files_of(tokenizer: Vocab, original: Vocab, lineage: dict[str, bytes]) -> dict[str, bytes]:
    """The whole folder of `tokenizer`, which is `original` or has grown from it."""
    if tokenizer.marks_word_ends:
        if not is_bare_model(tokenizer):
            raise TokgraftError(
                "tokenizer.json can't express `treat_whitespace_as_suffix`, so only the bare model can be saved, "
                "without new roles or settings. Add tokens with `tokgraft add-tokens MODEL ... --output NEW.model`."
            )
        return tokenizer.model_files()
    tokenizer = tokenizer.with_merges_decoded()  # Or they would be saved as the user's file had laid them out.
    if lineage:
        return Artifact.of(original, lineage).grown(tokenizer).files()
    return tokenizer.configured(**{SAVED: True}).files() | tokenizer.listings()


def save(files: dict[str, bytes], folder: Path, replaced_templates: Collection[str] = ()) -> None:
    """Write the files that differ, and remove those of an earlier tokenizer. Others, such as weights, stay.

    A file with a chat template stays too, unless it holds one that the caller has replaced.
    So does a `vocab.txt` of the user's, since NeMo only asks that there is one.
    """
    earlier = _earlier(folder)
    if (folder / NEMO_PIECES).exists() and NEMO_PIECES not in earlier:
        files = {name: data for name, data in files.items() if name != NEMO_PIECES}
    changed = [name for name, data in files.items() if not _holds(folder / name, data)]
    if not changed and not overriding(folder):
        return
    check_writable(folder)
    for name in (*changed, *overriding(folder)):
        if (folder / name).exists() and name not in earlier:
            raise TokgraftError(
                f"{folder / name} is no part of a tokenizer there, and saving would replace it. "
                "Move it, or save to another folder."
            )
    for name in changed:
        write(folder / name, files[name])
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    _settle_templates(msgspec.json.decode(files.get("tokenizer_config.json", b"{}")), folder, replaced_templates)


def _earlier(folder: Path) -> set[str]:
    """The names that belong to the tokenizer that is in the folder now."""
    names = set(lineage(folder))
    if any((folder / name).is_file() for name in VOCABULARY_FILES):
        names |= {"tokenizer.json", "tokenizer_config.json", "tokenizer.model", *OVERRIDING}
    if (folder / "tokenizer.model").is_file():
        names |= {PIECES, NEMO_PIECES} if MAPPING in names or _lists_the_model(folder) else {PIECES}
    return names


def _lists_the_model(folder: Path) -> bool:
    try:
        return _holds(folder / NEMO_PIECES, spm.nemo_file(spm.parse(folder / "tokenizer.model")))
    except TokgraftError:
        return False


def _settle_templates(config: Json, folder: Path, replaced: Collection[str]) -> None:
    templates, files = chat_templates(config), template_files(folder)
    held = {name: file.read_text("utf-8") for name, file in files.items()}
    if not held or held == templates:
        return
    if all(text in replaced for text in held.values()):
        for file in files.values():
            file.unlink()
    else:
        names = ", ".join(map(str, files.values()))
        log.warning(
            "%s stays as it was, and sets the saved tokenizer's chat template. Move it if that is wrong.", names
        )


def check_writable(path: Path) -> None:
    real = path.resolve()
    for folder in (real, *real.parents):
        if folder.name == "versions" and any(folder.glob(f"*/{versions.DATE}")):
            raise TokgraftError(f"{path} is among the kept versions, which never change. Save to another place.")


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data

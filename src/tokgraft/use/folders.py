"""Open any tokenizer quickly, and save one so that nothing beside it is out of date."""

import re
from pathlib import Path

import msgspec

from tokgraft import families, versions
from tokgraft.errors import TokgraftError
from tokgraft.families import Family, formats, spm
from tokgraft.families.declared import model_file
from tokgraft.families.editing import from_model
from tokgraft.families.from_spm import CONFIG
from tokgraft.families.scratch import nemo_vocabulary
from tokgraft.files import to_json, write
from tokgraft.layout import is_hub_folder
from tokgraft.mapping import FORMAT, Mapping, Row
from tokgraft.stages.map import dense_mapping, listings
from tokgraft.text import read_object

_OVERRIDING = (
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "additional_chat_templates/*.jinja",
)
"""transformers lets these override `tokenizer_config.json`, which holds all their content once we have saved it."""


def load(path: Path) -> Family:
    """Open a folder or a file. Only another tool's folder needs transformers."""
    if _is_ours(path) and (built := families.load(path)).added.keys() <= built.ids.keys():
        return built
    if not is_hub_folder(path) and (file := model_file(path)):
        return from_model(spm.parse(file))
    return formats.read(path)


def _is_ours(path: Path) -> bool:
    file = path / "tokenizer_config.json"
    if not (file.is_file() and (path / "tokenizer.json").is_file()) or _overriding(path):
        return False
    config = read_object(file)
    written_by_transformers = config.keys() & {"added_tokens_decoder", "backend"}
    return (
        config.get("tokenizer_class") == CONFIG["tokenizer_class"]
        and "model_input_names" in config
        and not written_by_transformers
    )


def _overriding(folder: Path) -> list[Path]:
    return [file for pattern in _OVERRIDING for file in folder.glob(pattern)]


def lineage(path: Path) -> dict[str, bytes]:
    """The files of a built folder that say where its tokens came from."""
    mapping = path / "mapping.json"
    if not (mapping.is_file() and re.match(rb'\{\s*"format": ?\d+,\s*"rows":', mapping.read_bytes())):
        return {}
    names = ("mapping.json", "mapping.dense.json", "vocab.txt", "unknown.tsv", versions.MANIFEST)
    return {name: (path / name).read_bytes() for name in names if (path / name).is_file()}


def files_of(tokenizer: Family, original: Family, lineage: dict[str, bytes]) -> dict[str, bytes]:
    """The whole folder of `tokenizer`, which is `original` or has grown from it."""
    if tokenizer.proto and tokenizer.proto.trainer_spec.treat_whitespace_as_suffix:
        if tokenizer.config != from_model(tokenizer.proto).config:
            raise TokgraftError(
                "tokenizer.json can't express `treat_whitespace_as_suffix`, so only the bare model can be saved, "
                "without new roles or settings. Add tokens with `tokgraft add-tokens MODEL ... --output NEW.model`."
            )
        return {"tokenizer.model": tokenizer.proto.SerializeToString()}
    files = lineage | tokenizer.files() | listings(tokenizer)
    if lineage and len(tokenizer.tokens) > len(original.tokens):
        rows = _rows(tokenizer, original, msgspec.json.decode(lineage["mapping.json"], type=Mapping).rows)
        files["mapping.json"] = to_json(Mapping(FORMAT, rows), indent=0)
        if dense := msgspec.json.decode(lineage.get("mapping.dense.json", b"[]")):
            files["mapping.dense.json"] = dense_mapping(rows, tokenizer, len(dense[0]))
        if "unknown.tsv" in lineage:
            known = tuple(f"U+{ord(row.token):04X}\t".encode() for row in rows if len(row.token) == 1)
            lines = lineage["unknown.tsv"].splitlines(keepends=True)
            files["unknown.tsv"] = b"".join(line for line in lines if not line.startswith(known))
        if "vocab.txt" in lineage:
            files["vocab.txt"] = nemo_vocabulary(tokenizer)
    manifest = files.get(versions.MANIFEST)
    if manifest and msgspec.json.decode(manifest)["version"] != versions.version_of(files):
        del files[versions.MANIFEST]  # It vouches for other bytes.
    return files


def _rows(tokenizer: Family, original: Family, rows: list[Row]) -> list[Row]:
    """A user-defined token stands for the base ids of the tokens that spelled it before."""
    base_ids: dict[int, list[int]] = {row.id: row.base_ids for row in rows} | {
        original.ids.get(original.unknown or "", -1): []
    }
    new = []
    for id, token in enumerate(tokenizer.tokens[len(original.tokens) :], len(original.tokens)):
        parts = original.parts(token.encode()) if tokenizer.kind(token) == "user_defined" else []
        new.append(Row(id, token, [each for part in parts for each in base_ids.get(part, [part])]))
    return rows + new


def save(files: dict[str, bytes], folder: Path) -> None:
    """Write the files that differ, and remove those of an earlier tokenizer. Others, such as weights, stay."""
    changed = [name for name, data in files.items() if not _holds(folder / name, data)]
    if not changed and not _overriding(folder):
        return
    check_writable(folder)
    stale = {"tokenizer.json", "tokenizer_config.json", "tokenizer.model", "tokenizer.vocab", *lineage(folder)}
    stale -= files.keys()
    for name in changed:
        write(folder / name, files[name])
    for file in (*(folder / name for name in stale), *_overriding(folder)):
        file.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    real = path.resolve()
    for folder in (real, *real.parents):
        if folder.name == "versions" and any(folder.glob(f"*/{versions.DATE}")):
            raise TokgraftError(f"{path} is among the kept versions, which never change. Save to another place.")


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data

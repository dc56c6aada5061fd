"""Write a GGUF file: the vocabulary alone, or with the weights from llama.cpp's own converter."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from gguf import GGUFReader, GGUFValueType, GGUFWriter
from tokenizers import Tokenizer

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import NEW, IdMap
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json, Vocab
from tokgraft.gguf.vocabulary import ENDS, Vocabulary, vocabulary, without_new_merges
from tokgraft.model.architecture import parts, text_config
from tokgraft.model.companions import companions
from tokgraft.model.config_ids import CONFIG, GENERATION, rewritten
from tokgraft.model.source import read_source
from tokgraft.model.token_ids import stamp, stop_ids
from tokgraft.util.files import replacing, to_json
from tokgraft.util.text import read_settings

_STALE = ("GGUF.", "tokenizer.ggml.scores", "tokenizer.ggml.merges", "tokenizer.huggingface.")
"""The converter's keys that describe its own file or the base's tokens. All others stay, unless ours replace them."""


def export(
    folder: Path,
    target: Path,
    converter: Path | None = None,
    model: Path | None = None,
    flags: Sequence[str] = (),
    inexact: bool = False,
    base: Callable[[], Vocab | None] = lambda: None,
) -> Vocabulary:
    """With a `converter`, which gets `flags`, the weights come from `model`, or else from the folder's checkpoint.

    `base` is asked for only if the converter needs it.
    """
    built = Artifact.load(folder)
    model = model or (folder if (folder / "config.json").is_file() else folder / "model")
    config, generation = read_settings(model / CONFIG), read_settings(model / GENERATION)
    config = text_config(config) | {key: value for key, value in config.items() if value is not None}
    words = vocabulary(built.vocab, stop_ids(built, generation or config), inexact, generation | config)
    with replacing(target) as temporary:
        if converter is None:
            _write(temporary, words)
        else:
            rows, (stand_in, idmap) = _check_model(model, built), _stand_in(built, base)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
                staged = _staged(model, rows, stand_in, idmap, Path(scratch))
                _write(temporary, words, _convert(converter, flags, staged), rows, idmap)
    return words


def _stand_in(built: Artifact, base: Callable[[], Vocab | None]) -> tuple[Vocab, IdMap | None]:
    """A tokenizer that the converter recognises, with the map from its ids if those are not the result's."""
    if built.idmap.appends_only or built.vocab.has_model:
        return without_new_merges(built.vocab, built.idmap.base_size), None
    if (found := base()) is None or found.tokens != built.idmap.base_tokens(built.vocab.tokens):
        raise TokgraftError("The converter knows only the base that this tokenizer was built on. Name it with --base.")
    return found, built.idmap


def _check_model(model: Path, built: Artifact) -> int:
    """Return its number of rows."""
    if not (model / "config.json").is_file():
        raise TokgraftError(f"{model} holds no model. Build with `checkpoint: true`, or name yours with --model.")
    tokenizer, found = built.vocab, read_source(model).model
    held, rowless = found.layout.rows, tokenizer.tokens[found.layout.rows :]
    if max(built.idmap.new_ids, default=0) >= held or not tokenizer.added.keys() >= set(rowless):
        raise TokgraftError(f"{model} has {held:,} rows for {len(tokenizer.tokens):,} tokens. Name the extended model.")
    if not built.idmap.appends_only and not stamp(found.config, built).items() <= found.config.items():
        raise TokgraftError(f"The rows of {model} belong to other tokens. Name the model that has this tokenizer's.")
    own = model / "tokenizer.json"
    if own.is_file() and Tokenizer.from_file(str(own)).get_vocab() != tokenizer.ids:
        raise TokgraftError(f"{model} has another tokenizer. Name the folder that this model was extended with.")
    return held


def _staged(model: Path, rows: int, tokenizer: Vocab, idmap: IdMap | None, scratch: Path) -> Path:
    """The model's weights beside `tokenizer`."""
    staged = scratch / "staged" / model.resolve().name
    names = tokenizer.ids.keys()
    settings = {key: tokenizer.config[key] for key in tokenizer.config if not key.endswith(("_token", "_tokens"))}
    roles = {key: token for key, token in tokenizer.config.items() if key.endswith("_token") and token in names}
    tokenizer.with_config(settings | roles).save(staged)
    if tokenizer.has_model:
        (staged / "spiece.model").symlink_to("tokenizer.model")  # The name under which it looks for a T5's.
    for file in model.glob("model*.safetensors*"):
        (staged / file.name).symlink_to(file.resolve())
    for name in (name for name in (CONFIG, GENERATION) if (model / name).is_file()):
        config = read_settings(model / name)
        (staged / name).write_bytes(to_json(_as_base(config, rows, idmap) if idmap else config))
    for name in companions(model, public=True):  # It reads an embedder's pooling, and the licence from the card.
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).unlink(missing_ok=True)
        (staged / name).symlink_to((model / name).resolve())
    return staged


def _as_base(config: Json, rows: int, idmap: IdMap) -> Json:
    """The converter compares a config's ids and size with the tokenizer beside it."""
    old = {id: old for id, old in enumerate(idmap.kept) if old != NEW}
    config = rewritten(config, lambda _, id: old.get(id), rows)
    for part in parts(config):
        part |= {"vocab_size": max(rows, idmap.base_size)} if part.get("vocab_size") == rows else {}
    return config


def _convert(converter: Path, flags: Sequence[str], staged: Path) -> Path:
    if not converter.is_file():
        raise TokgraftError(f"{converter} is no file. Name convert_hf_to_gguf.py in a checkout of llama.cpp.")
    converted = staged.parent.with_name("converted.gguf")
    command = [sys.executable, str(converter), str(staged), "--outfile", str(converted), *flags]
    if subprocess.run(command, check=False).returncode or not converted.is_file():
        raise TokgraftError(f"{converter} failed, for the reason above. It needs torch: install tokgraft[calibrate].")
    return converted


def _write(
    path: Path, words: Vocabulary, weights: Path | None = None, rows: int = 0, idmap: IdMap | None = None
) -> None:
    """Tensors are copied from a memory map, one at a time. With an `idmap`, the converter's ids are the base's."""
    reader = GGUFReader(weights) if weights else None
    fields = reader.fields if reader else {}
    values = {name: field.contents() for name, field in fields.items() if not name.startswith(_STALE)}
    size = min(len(values["tokenizer.ggml.tokens"]), rows) if reader else len(words.tokens)
    architecture = values.get("general.architecture", "llama")
    if idmap:
        values |= {name: idmap.to_result(id) for name, id in values.items() if name.endswith("_token_id")}
        values |= {name: size for name in values if name == f"{architecture}.vocab_size"}
    writer = GGUFWriter(path, architecture)
    words.keep_ends([end for name in ENDS if (end := values.get(f"tokenizer.ggml.{name}")) is not None])
    words.add_to(writer, size)
    for name, value in values.items():
        if value is not None and name not in writer.kv_data[0]:
            types = fields[name].types
            writer.add_key_value(name, value, types[0], types[-1] if types[0] == GGUFValueType.ARRAY else None)
    tensors = reader.tensors if reader else []
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.data.shape, tensor.data.dtype, tensor.n_bytes, tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in tensors:
        writer.write_tensor_data(tensor.data)
    writer.close()

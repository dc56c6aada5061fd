"""Write a GGUF file: the vocabulary alone, or with the weights from llama.cpp's own converter."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gguf import GGUFReader, GGUFValueType, GGUFWriter
from tokenizers import Tokenizer

from tokgraft.artifact.folder import Artifact
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.gguf.vocabulary import ENDS, Vocabulary, vocabulary, without_new_merges
from tokgraft.model.architecture import text_config
from tokgraft.model.companions import companions
from tokgraft.model.config_ids import CONFIG, GENERATION
from tokgraft.model.source import read_source
from tokgraft.model.token_ids import stop_ids
from tokgraft.util.files import replacing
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
) -> Vocabulary:
    """With a `converter`, which gets `flags`, the weights come from `model`, or else from the folder's checkpoint."""
    built = Artifact.load(folder)
    tokenizer = built.vocab
    model = model or (folder if (folder / "config.json").is_file() else folder / "model")
    config, generation = read_settings(model / CONFIG), read_settings(model / GENERATION)
    config = text_config(config) | {key: value for key, value in config.items() if value is not None}
    words = vocabulary(tokenizer, stop_ids(built, generation or config), inexact, generation | config)
    with replacing(target) as temporary:
        if converter is None:
            _write(temporary, words, None)
        else:
            _check_model(model, tokenizer)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
                stand_in = without_new_merges(tokenizer, built.idmap.base_size)
                _write(temporary, words, _convert(converter, flags, model, stand_in, Path(scratch)))
    return words


def _check_model(model: Path, tokenizer: Vocab) -> None:
    if not (model / "config.json").is_file():
        raise TokgraftError(f"{model} holds no model. Build with `checkpoint: true`, or name yours with --model.")
    if (held := read_source(model).model.layout.rows) < len(tokenizer.tokens):
        raise TokgraftError(f"{model} has {held:,} rows for {len(tokenizer.tokens):,} tokens. Name the extended model.")
    own = model / "tokenizer.json"
    if own.is_file() and Tokenizer.from_file(str(own)).get_vocab() != tokenizer.ids:
        raise TokgraftError(f"{model} has another tokenizer. Name the folder that this model was extended with.")


def _convert(converter: Path, flags: Sequence[str], model: Path, tokenizer: Vocab, scratch: Path) -> Path:
    if not converter.is_file():
        raise TokgraftError(f"{converter} is no file. Name convert_hf_to_gguf.py in a checkout of llama.cpp.")
    staged, converted = scratch / model.resolve().name, scratch / "converted.gguf"
    names = tokenizer.ids.keys()
    settings = {key: tokenizer.config[key] for key in tokenizer.config if not key.endswith(("_token", "_tokens"))}
    roles = {key: token for key, token in tokenizer.config.items() if key.endswith("_token") and token in names}
    tokenizer.with_config(settings | roles).save(staged)
    if tokenizer.has_model:
        (staged / "spiece.model").symlink_to("tokenizer.model")  # The name under which it looks for a T5's.
    for pattern in ("config.json", GENERATION, "model*.safetensors*"):
        for file in model.glob(pattern):
            (staged / file.name).symlink_to(file.resolve())
    for name in companions(model, public=True):  # It reads an embedder's pooling, and the licence from the card.
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).unlink(missing_ok=True)
        (staged / name).symlink_to((model / name).resolve())
    command = [sys.executable, str(converter), str(staged), "--outfile", str(converted), *flags]
    if subprocess.run(command, check=False).returncode or not converted.is_file():
        raise TokgraftError(f"{converter} failed, for the reason above. It needs torch: install tokgraft[calibrate].")
    return converted


def _write(path: Path, words: Vocabulary, weights: Path | None) -> None:
    """Tensors are copied from a memory map, one at a time."""
    reader = GGUFReader(weights) if weights else None
    fields = reader.fields if reader else {}
    writer = GGUFWriter(path, fields["general.architecture"].contents() if reader else "llama")
    words.keep_ends([end.contents() for name in ENDS if (end := fields.get(f"tokenizer.ggml.{name}"))])
    words.add_to(writer, len(fields["tokenizer.ggml.tokens"].data) if reader else len(words.tokens))
    for name, field in fields.items():
        if not (name in writer.kv_data[0] or name.startswith(_STALE)):
            inner = field.types[-1] if field.types[0] == GGUFValueType.ARRAY else None
            writer.add_key_value(name, field.contents(), field.types[0], inner)
    tensors = reader.tensors if reader else []
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.data.shape, tensor.data.dtype, tensor.n_bytes, tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in tensors:
        writer.write_tensor_data(tensor.data)
    writer.close()

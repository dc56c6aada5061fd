"""Small checkpoints that are written without torch."""

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from tokgraft.artifact.idmap import MappingFile, Row
from tokgraft.config.groups import CheckpointOptions
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.util.files import to_json, write_folder

EMBEDDING, HEAD, LAYER = "model.embed_tokens.weight", "lm_head.weight", "model.layers.0.mlp.up_proj.weight"


def built(folder, new, **roles):
    """A folder with 100 base tokens. `new` is a number of two-part tokens, or the rows' parts and copies."""
    new = [([4 + n, 50 + n], None) for n in range(new)] if isinstance(new, int) else new
    rows = [Row(id, f"n{id}", parts, copy) for id, (parts, copy) in enumerate(new, 100)]
    tokens = ["<pad>", "<s>", "</s>", "<unk>", *(f"w{id}" for id in range(4, 100)), *(row.token for row in rows)]
    backend = Tokenizer(models.WordPiece({token: id for id, token in enumerate(tokens)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.add_special_tokens(tokens[:4])
    roles = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"} | roles
    files = {
        "tokenizer.json": backend.to_str().encode(),
        "tokenizer_config.json": to_json({"tokenizer_class": "PreTrainedTokenizerFast"} | roles),
        "mapping.json": to_json(MappingFile(1, rows)),
    }
    write_folder(folder, files)
    return folder


def weights(folder, shapes=None, dtype=np.float32, sharded=False, rows=128, **keys):
    chance = np.random.default_rng(0)
    shapes = shapes or {EMBEDDING: (rows, 8), LAYER: (128, 8)}
    tensors = {name: chance.normal(size=shape).astype(dtype) for name, shape in shapes.items()}
    folder.mkdir(parents=True, exist_ok=True)
    places = {name: f"model-{n}.safetensors" if sharded else "model.safetensors" for n, name in enumerate(tensors)}
    for file in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == file}, folder / file, {"format": "pt"})
    if sharded:
        (folder / "model.safetensors.index.json").write_bytes(to_json({"weight_map": places}))
    usual = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": rows, "eos_token_id": 2}
    (folder / "config.json").write_bytes(to_json(usual | keys))
    return tensors


def extended(tmp_path, new=5, texts=(), roles=None, **options):
    folder = built(tmp_path / "built", new, **roles or {})
    write_checkpoint(read_source(tmp_path / "base"), folder, tmp_path / "out", CheckpointOptions(**options), texts)
    return {name: value for file in (tmp_path / "out").glob("*.safetensors") for name, value in load_file(file).items()}

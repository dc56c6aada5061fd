"""A checkpoint follows the id map of a replaced or trimmed tokenizer. No torch is needed."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from support.removals import edited
from support.weights import EMBEDDING, HEAD, LAYER, built, weights

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import IdMap, Row
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.util.files import read_json, to_json, write_folder

MODES = pytest.mark.parametrize("mode", ["replace", "trim"])
UNTIED = {EMBEDDING: (128, 8), HEAD: (128, 8), "lm_head.bias": (128,), LAYER: (128, 8)}


def write(root, base="base", folder="built", out="out", **options):
    texts = ["w4 n100 n101 w60"]
    write_checkpoint(read_source(root / base), root / folder, root / out, CheckpointOptions(**options), texts)
    return load_file(root / out / "model.safetensors"), read_json(root / out / "config.json")


@MODES
@settings(max_examples=15)
@given(st.lists(st.integers(4, 99), min_size=4, max_size=80, unique=True), st.sampled_from([1, 16]))
def test_kept_rows_keep_their_bits_and_new_ones_come_from_the_bases(tmp_path_factory, mode, gone, multiple):
    root, parts = tmp_path_factory.mktemp("edit"), [[4, 50], gone[:2], gone[1:3]]
    old, idmap = weights(root / "base", UNTIED, ml_dtypes.bfloat16), edited(root / "built", mode, gone, parts)
    new, config = write(root, input="mean", output="mean", multiple=multiple)
    rows = 128 if mode == "replace" else -(-(103 - len(gone)) // multiple) * multiple
    assert config["vocab_size"] == rows and new.pop(LAYER).tobytes() == old[LAYER].tobytes()
    kept = [(id, was) for id, was in enumerate(idmap.kept) if was >= 0]
    kept += [(id, id) for id in range(100, 128) if mode == "replace"]
    for name, matrix in new.items():
        assert len(matrix) == rows and all(matrix[id].tobytes() == old[name][was].tobytes() for id, was in kept)
        for row in idmap.rows:
            np.testing.assert_allclose(
                matrix[row.id].astype("f"), old[name][row.base_ids].astype("f").mean(0), atol=0.02
            )


def test_every_id_of_every_setting_moves(tmp_path):
    sound = {"vocab_size": 64, "pad_token_id": 60}
    config = {"image_token_index": 99, "padding_idx": 50, "thinker": {"audio_token_id": 98}, "codec_config": sound}
    old = weights(
        tmp_path / "base", **config, decoder_start_token_id=120, ignore_index=-100, label2id={"a_token_id": 50}
    )
    lists = {"suppress_tokens": [5, 41], "begin_suppress_tokens": [42], "bad_words_ids": [[43, 44], [45]]}
    pairs = {"forced_decoder_ids": [[41, 46], [42, None]], "sequence_bias": [[[47], 50]], "lang_to_id": {"a": 48}}
    plain = {"eos_token_id": [2, 90], "forced_eos_token_id": 90, "max_length": 50, "top_k": 50}
    (tmp_path / "base/generation_config.json").write_bytes(to_json(lists | pairs | plain))
    (tmp_path / "base/processor_config.json").write_bytes(to_json({"image_token_id": 99, "image_seq_length": 64}))
    edited(tmp_path / "built", "trim", parts=[[4, 50], [90]], copies={"n101": 90})
    new, config = write(tmp_path)
    assert (config["image_token_index"], config["padding_idx"], config["thinker"]) == (69, 20, {"audio_token_id": 68})
    assert (config["codec_config"], config["ignore_index"], config["label2id"]) == (sound, -100, {"a_token_id": 50})
    # A row that has no token stays only if a setting names it.
    assert (config["decoder_start_token_id"], config["vocab_size"]) == (72, 73)
    assert np.array_equal(new[EMBEDDING][[72, 71]], old[EMBEDDING][[120, 90]])
    assert read_json(tmp_path / "out/processor_config.json") == {"image_token_id": 69, "image_seq_length": 64}
    assert read_json(tmp_path / "out/generation_config.json") == {
        "suppress_tokens": [5, 11], "begin_suppress_tokens": [12], "bad_words_ids": [[13, 14], [15]],
        "forced_decoder_ids": [[41, 16], [42, None]], "sequence_bias": [[[17], 50]], "lang_to_id": {"a": 18},
        "eos_token_id": [2, 60, 71], "forced_eos_token_id": 60, "max_length": 50, "top_k": 50,
        "bos_token_id": 1, "pad_token_id": 0,
    }  # fmt: skip


@MODES
@pytest.mark.parametrize(
    "keys", [{"suppress_tokens": [5, 11]}, {"eos_token_id": [2, 11]}, {"a": {"image_token_id": 11}}]
)
def test_a_removed_id_that_the_model_uses_is_refused(tmp_path, mode, keys):
    weights(tmp_path / "base", **keys)
    edited(tmp_path / "built", mode)
    with pytest.raises(TokgraftError, match="uses id 11, 'w11', in its"):
        write(tmp_path)


@MODES
def test_an_edited_model_is_a_base_only_for_its_own_tokenizer(tmp_path, mode):
    weights(tmp_path / "base")
    edited(tmp_path / "built", mode)
    edited(tmp_path / "other", mode, range(50, 80))
    built(tmp_path / "added", 5)
    first, _ = write(tmp_path)
    for folder in ("built", "other", "added"):
        with pytest.raises(TokgraftError, match="already edited"):
            write(tmp_path, "out", folder, "again")
    vocab = Artifact.load(tmp_path / "built").vocab
    size = len(vocab.tokens)
    idmap = IdMap.appending(size, size + 1, [Row(size, "more", [4, 5])])
    write_folder(tmp_path / "next", Artifact(vocab.extended([("more", 0.0, 1)]), idmap).files())
    second, _ = write(tmp_path, "out", "next", "again")
    assert np.array_equal(second[EMBEDDING][:size], first[EMBEDDING][:size])
    with pytest.raises(TokgraftError, match="already edited"):
        write(tmp_path, "again", "next", "third")


def test_a_mapping_that_does_not_fit_its_tokenizer_is_refused(tmp_path):
    weights(tmp_path / "base")
    edited(tmp_path / "built", "trim")
    mapping = read_json(file := tmp_path / "built/mapping.json")
    file.write_bytes(to_json(mapping | {"kept": [0, 0, *mapping["kept"][2:]]}))
    with pytest.raises(TokgraftError, match="each id of the base once"):
        write(tmp_path)


@pytest.mark.parametrize("packed", ["qweight", "weight_scale_inv", "weight.absmax", "scales", "weight_packed"])
def test_only_the_embeddings_and_the_head_must_not_be_quantised(tmp_path, packed):
    edited(tmp_path / "built", "trim")
    layer, quantised = f"model.layers.0.mlp.up_proj.{packed}", {"quantization_config": {"quant_method": "any"}}
    old = weights(tmp_path / "base", UNTIED | {layer: (2, 2)}, **quantised)
    new, config = write(tmp_path)
    assert np.array_equal(new[layer], old[layer]) and quantised.items() <= config.items()
    for end in ("lm_head", "model.embed_tokens"):
        weights(tmp_path / "base", UNTIED | {f"{end}.{packed}": (2, 2)}, **quantised)
        with pytest.raises(TokgraftError, match="head are quantised"):
            write(tmp_path)

"""The checkpoint step without torch, on weights that are written here."""

import json
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from support.builds import build, write_config
from support.weights import EMBEDDING, HEAD, LAYER, built, extended, weights

from tokgraft.artifact.idmap import IdMap, Row
from tokgraft.config import schema
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.formats import stored
from tokgraft.model.init_rows import Growth
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.model.tasks import UNSCORED, Task
from tokgraft.model.verification import check_ids
from tokgraft.planning.plan import Plan
from tokgraft.util.files import read_folder, read_json, to_json, write_folder


@pytest.mark.parametrize(("new", "multiple", "rows"), [(5, 1, 128), (40, 64, 192), (40, 1, 140), (0, 1, 128)])
def test_case_26_spare_rows_are_used_first_and_never_win(tmp_path, new, multiple, rows):
    old = weights(tmp_path / "base")[EMBEDDING]
    matrix = extended(tmp_path, new, multiple=multiple, input="mean")[EMBEDDING]
    assert len(matrix) == read_json(tmp_path / "out/config.json")["vocab_size"] == rows
    np.testing.assert_allclose(matrix[100 : 100 + new], (old[4 : 4 + new] + old[50 : 50 + new]) / 2, atol=1e-6)
    assert (np.random.default_rng(1).normal(size=(2000, 8)) @ matrix.T).argmax(1).max() < 100


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("sharded", [False, True])
def test_old_rows_and_other_tensors_keep_their_bits(tmp_path, dtype, sharded):
    shapes = {
        EMBEDDING: (128, 8),
        HEAD: (128, 8),
        "lm_head.bias": (128,),
        "final_logits_bias": (1, 128),
        LAYER: (128, 8),
    }
    old = weights(tmp_path / "base", shapes, dtype, sharded)
    before = read_folder(tmp_path / "base")
    new = extended(tmp_path, 40)
    assert new.keys() == old.keys() and {each.dtype for each in new.values()} == {np.dtype(dtype)}
    assert new.pop(LAYER).tobytes() == old[LAYER].tobytes()
    assert new["final_logits_bias"].shape == (1, 140)
    for name, tensor in new.items():
        assert len(tensor.squeeze()) == 140
        assert tensor.squeeze()[:100].tobytes() == old[name].squeeze()[:100].tobytes()
    assert read_folder(tmp_path / "base") == before
    if sharded:
        index = read_json(tmp_path / "out/model.safetensors.index.json")
        assert index["metadata"]["total_size"] == sum(each.nbytes for each in new.values()) + old[LAYER].nbytes


def test_memory_stays_far_below_one_shard(tmp_path):
    size = weights(tmp_path / "base", {EMBEDDING: (128, 8), LAYER: (2048, 8192)}, np.float16)[LAYER].nbytes
    source, folder = read_source(tmp_path / "base"), built(tmp_path / "built", 5)
    tracemalloc.start()
    write_checkpoint(source, folder, tmp_path / "out", CheckpointOptions(), ())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4


def test_untied_ends_follow_their_own_rules_and_the_corpus(tmp_path):
    old = weights(tmp_path / "base", {EMBEDDING: (128, 8), HEAD: (128, 8)})
    new = extended(tmp_path, [([4, 5], None), ([4, 6], None)], texts=["n100 " * 99 + "n101"])
    np.testing.assert_allclose(new[EMBEDDING][100], (old[EMBEDDING][4] + 2 * old[EMBEDDING][5]) / 3, atol=1e-6)
    centre = old[HEAD][:100].mean(0)
    common, rare = ((new[HEAD][id] - centre) / (old[HEAD][4] - centre) for id in (100, 101))
    np.testing.assert_allclose(common, 1 + np.log(99.5 / 101.5) / 15, atol=1e-3)
    np.testing.assert_allclose(rare, 1 + np.log(1.5 / 101.5) / 15, atol=1e-3)


def test_a_masked_model_gets_the_mean_of_the_parts(tmp_path):
    old = weights(tmp_path / "base", architectures=["BertForMaskedLM"])[EMBEDDING]
    np.testing.assert_allclose(extended(tmp_path)[EMBEDDING][100], old[[4, 50]].mean(0), atol=1e-6)


def test_tying_stays_unless_asked(tmp_path):
    old = weights(tmp_path / "base", sharded=True)[EMBEDDING]
    assert HEAD not in extended(tmp_path)
    assert "tie_word_embeddings" not in read_json(tmp_path / "out/config.json")
    with pytest.raises(TokgraftError, match="untie: true"):
        extended(tmp_path, input="last", output="first")
    new = extended(tmp_path, untie=True)
    assert np.array_equal(new[HEAD][:100], old[:100]) and not np.allclose(new[HEAD][100], new[EMBEDDING][100])
    assert read_json(tmp_path / "out/config.json")["tie_word_embeddings"] is False
    assert HEAD in read_json(tmp_path / "out/model.safetensors.index.json")["weight_map"]


def test_a_stored_copy_of_a_tied_head_stays_a_copy(tmp_path):
    old = weights(tmp_path / "base")
    save_file(old | {HEAD: old[EMBEDDING].copy()}, tmp_path / "base/model.safetensors")
    new = extended(tmp_path)
    assert np.array_equal(new[HEAD], new[EMBEDDING])


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(0, 99), max_size=40), min_size=1, max_size=8),
    st.sampled_from(["mean", "last", "first", "ends"]),
    st.floats(1e-9, 1),
)
def test_no_new_row_can_beat_every_old_one(parts, rule, share):
    chance = np.random.default_rng(0)
    old, hidden = chance.normal(size=(100, 4)).astype(np.float32), chance.normal(size=(4, 200))
    rows = [Row(id, "", each) for id, each in enumerate(parts, 100)]
    tail = Growth(
        IdMap.appending(100, 100 + len(rows), rows), 100, 128, rows, np.full(len(rows), share), frozenset({7}), {}
    ).made(old, rule)
    assert ((tail @ hidden).max(0) <= (old @ hidden).max(0) + 1e-5).all()


def test_tokens_without_parts_get_distinct_rows(tmp_path):
    old = weights(tmp_path / "base", dtype=ml_dtypes.bfloat16)[EMBEDDING].astype(np.float32)
    matrix = extended(tmp_path, [([], None)] * 200)[EMBEDDING].astype(np.float32)
    assert len(np.unique(matrix, axis=0)) == 300
    assert np.abs(matrix[100:]).max() <= np.abs(old).max()


def test_case_41_the_tables_that_predict_a_further_token_grow(tmp_path):
    extra = ["model.layers.2.embed_tokens.weight", "model.layers.2.shared_head.head.weight"]
    old = weights(tmp_path / "base", dict.fromkeys([*extra, EMBEDDING, HEAD], (128, 8)))
    new = extended(tmp_path, 40, input="last", output="mean")
    assert {each.shape for each in new.values()} == {(140, 8)}
    np.testing.assert_allclose(new[extra[0]][100], (old[extra[0]][4] + 2 * old[extra[0]][50]) / 3, atol=1e-6)
    np.testing.assert_allclose(new[extra[1]][100], old[extra[1]][[4, 50]].mean(0), atol=1e-6)


def test_case_40_ids_that_mean_sound_are_refused(tmp_path):
    weights(tmp_path / "base", audio_config={"vocab_offset": 96, "vocab_size": 4})
    with pytest.raises(TokgraftError, match="takes high ids for sound"):
        extended(tmp_path)


@pytest.mark.parametrize(
    ("text", "rule"), [({}, "ends"), ({"is_encoder_decoder": True}, "mean"), ({"model_type": "t5"}, "mean")]
)
def test_case_39_the_language_model_decides_whether_a_model_is_causal(tmp_path, text, rule):
    weights(tmp_path, architectures=["AnyForConditionalGeneration"], text_config={"vocab_size": 128} | text)
    assert read_source(tmp_path).model.rules(CheckpointOptions()) == (rule, rule)


def test_a_size_that_the_config_leaves_out_is_the_default_of_its_class(tmp_path):
    weights(
        tmp_path,
        {EMBEDDING: (262208, 2)},
        model_type="gemma3",
        vocab_size=None,
        text_config={"model_type": "gemma3_text"},
    )
    assert read_source(tmp_path).model.layout.rows == 262208


def test_configs_follow_new_roles(tmp_path):
    weights(tmp_path / "base", pad_token_id=0, auto_map={"AutoModel": "elsewhere.Model"})
    extended(tmp_path, [([], None), ([], None)], roles={"eos_token": "n100", "pad_token": "n101"})
    found = read_json(tmp_path / "out/config.json")
    assert (found["bos_token_id"], found["eos_token_id"], found["pad_token_id"]) == (1, [100, 2], 101)
    assert "auto_map" not in found


def test_a_nested_text_config_grows(tmp_path):
    weights(tmp_path / "base", vocab_size=None, text_config={"vocab_size": 128})
    extended(tmp_path, 40)
    assert read_json(tmp_path / "out/config.json")["text_config"]["vocab_size"] == 140


@pytest.mark.parametrize(
    ("base", "options", "message"),
    [
        ({"quantization_config": {"bits": 4}}, {"untie": True}, "quantised"),
        ({"dtype": np.int8}, {}, "quantised"),
        ({"shapes": {EMBEDDING: (128, 8), "lm_head.qweight": (2, 2)}}, {}, "quantised"),
        ({"shapes": {"table": (128, 8)}}, {}, "no embedding matrix"),
        ({"shapes": {EMBEDDING: (128, 8), "medusa.weight": (128, 8)}}, {}, "unknown layout: medusa.weight"),
        ({"shapes": {EMBEDDING: (128, 8), HEAD: (8, 128)}}, {}, "unknown layout: lm_head.weight"),
        ({"shapes": {EMBEDDING: (128, 8), "heads.0.1.weight": (128, 8)}}, {}, "unknown layout: heads.0.1.weight"),
        ({"shapes": {EMBEDDING: (128, 8), "layers.0.mlp.gate.tid2eid": (128, 6)}}, {}, "unknown layout: layers.0"),
        ({"additional_vocab_size": 2}, {}, "second table"),
        ({"model_type": "clip_text_model"}, {}, "highest id"),
        ({"vocab_size": None}, {}, "no single `vocab_size`"),
        ({"rows": 90}, {}, "100 ids and the model only 90"),
        ({"image_token_id": 101}, {}, "image_token_id"),
        ({"tokgraft_tokens": 105}, {}, "already extended"),
        ({"model_type": "whisper"}, {}, "timestamp"),
        ({"model_type": "t5"}, {"untie": True}, "`untie` works on"),
        ({"tie_word_embeddings": False}, {"untie": True}, "is not tied"),
        ({"model_type": "roberta", "pad_token_id": 0}, {"roles": {"pad_token": "n100"}}, "numbers its positions"),
    ],
)
def test_refusals(tmp_path, base, options, message):
    weights(tmp_path / "base", **base)
    with pytest.raises(TokgraftError, match=message):
        extended(tmp_path, **options)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model-0.safetensors", lambda data: data[:-9], "not a whole safetensors file"),
        ("model-0.safetensors", lambda data: b"", "not a whole safetensors file"),
        ("model-0.safetensors", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model-1.safetensors", None, "model-1.safetensors is missing"),
        ("model.safetensors.index.json", lambda data: data.replace(b"model-0", b"../model-0"), "its own folder"),
        ("config.json", lambda data: b"[]", "vocab_size"),
        ("config.json", None, "no config.json"),
    ],
)
def test_damaged_files(tmp_path, name, change, message):
    weights(tmp_path, sharded=True)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(change(data)) if change else (tmp_path / name).unlink()
    with pytest.raises(TokgraftError, match=message):
        read_source(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"multiple": 0}, "between 1"),
        ({"steps": 5}, "needs `calibrate"),
        ({"calibrate": True, "seconds": 0}, "above 0"),
        ({"calibrate": True, "seconds": 9, "steps": 9}, "replaces"),
        ({"input": "median"}, "checkpoint.input"),
        ({"calibrat": True}, "Did you mean `calibrate`"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(TokgraftError, match=message):
        schema.parse({"name": "a", "corpus": "a", "base": "a", "new_tokens": 1, "checkpoint": options})


def test_the_config_loads_no_heavy_library():
    code = "import sys, tokgraft.planning.plan; print({'torch', 'transformers', 'safetensors'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_each_task_scores_only_what_it_hides():
    ids, no = list(range(10, 24)), UNSCORED
    assert Task("causal", [1], [], []).example([7, 8, 9]) == ([1, 7, 8], [], [7, 8, 9])
    assert Task("masked", [1], [2], [5]).example([7, 8, 9]) == ([1, 7, 5, 9, 2], [], [no, no, 8, no, no])
    assert Task("spans", [], [2], [99, 98]).example(ids) == ([*ids[:12], 99, 2], [99, 22, 23], [no, 22, 23])


@pytest.fixture
def small_base(tmp_path, monkeypatch, qwen_style):
    """A byte-level tokenizer of 904 ids, to put beside narrow random weights."""
    monkeypatch.chdir(tmp_path)
    base = tmp_path / "base"
    write_folder(base, {name: (qwen_style / name).read_bytes() for name in ("tokenizer.json", "tokenizer_config.json")})
    (base / "generation_config.json").write_bytes(to_json({"eos_token_id": 902, "temperature": 0.5, "do_sample": True}))
    return base


def plan(base, **keys):
    write_config(base.parent, base=base, new_tokens=10, checkpoint=True)
    usual = {"name": "test", "corpus": "config.yaml", "base": str(base), "new_tokens": 10, "checkpoint": True}
    return Plan(schema.parse(usual | keys))


def test_missing_weights_and_remote_code_stop_the_plan(small_base):
    weights(small_base, rows=904, model_type="homemade")
    with pytest.raises(TokgraftError, match="remote code"):
        plan(small_base)
    weights(small_base, rows=904)
    assert plan(small_base).model_digests
    (small_base / "model.safetensors").rename(small_base / "pytorch_model.bin")
    with pytest.raises(TokgraftError, match="never loaded"):
        plan(small_base)


def test_open_boundaries_on_qwen2_stop_the_plan(small_base):
    from tokgraft.families.byte_level import BYTES_ONLY, PATTERNS, split_by

    spec = read_json(small_base / "tokenizer.json")
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split_by(PATTERNS["qwen2"]), BYTES_ONLY]}
    (small_base / "tokenizer.json").write_bytes(to_json(spec))
    weights(small_base, rows=904, model_type="qwen2")
    assert plan(small_base).model_digests
    with pytest.raises(TokgraftError, match=r"type qwen2.*boundaries: phrases"):
        plan(small_base, boundaries="open")


@pytest.mark.heavy
def test_the_finished_folder_is_verified_beside_its_config(tmp_path, on_smollm2):
    import transformers

    tokenizer, folder = stored.load(on_smollm2[300]), tmp_path / "model"
    texts = ["患者，患者 (a) -b\n\n  c"]
    write_folder(folder, read_folder(on_smollm2[300]) | {"config.json": b'{"model_type": "llama"}'})
    check_ids(folder, on_smollm2[300], texts)
    if transformers.__version__.startswith("4."):  # It ignores the model's type, and has this way to change ids.
        (folder / "tokenizer_config.json").write_bytes(to_json(tokenizer.config | {"split_special_tokens": True}))
    (folder / "config.json").write_bytes(b'{"model_type": "qwen2"}')
    with pytest.raises(TokgraftError, match="other ids"):
        check_ids(folder, on_smollm2[300], [*texts, "a<|tool|>"])


def test_case_61_a_missing_file_is_written_again_and_training_survives(tmp_path, small_base):
    weights(small_base, rows=904, sharded=True)
    (small_base / "LICENSE").write_text("terms")

    def again():
        return build(tmp_path, "--forcerun", "model", base=small_base, new_tokens=50, checkpoint=True)

    run = again()
    model, written = run[50] / "model", read_folder(run[50] / "model")
    assert "not yet trained" in run.output and "was not run" in run.output
    checks = read_json(model / "checkpoint.json")["checks"]
    assert checks["passed"] == ["tokenizer_ids"] and "new_tokens_run" in checks["not_run"]
    (model / "model-0.safetensors").unlink()
    again()
    assert read_folder(model) == written

    for name in ("LICENSE", "model-0.safetensors", "model-1.safetensors", "model.safetensors.index.json"):
        (model / name).unlink()
    save_file({EMBEDDING: np.ones((954, 8), np.float32)}, model / "model.safetensors")  # As a trainer saves it.
    again()
    assert (model / "LICENSE").read_text() == "terms" and load_file(model / "model.safetensors")[EMBEDDING].all()
    assert all((model / name).exists() for name in read_json(model / "checkpoint.json")["outputs"])
    assert not list(run.results.glob("versions/replaced-*"))


def test_case_28_and_reruns_that_spare_a_trained_model(tmp_path, small_base):
    old = weights(small_base, rows=904, eos_token_id=902)[EMBEDDING]
    keys = {"base": small_base, "special_tokens": ["<|turn|>", {"token": "<|end|>", "copy_of": "eos"}]}
    run = build(tmp_path, **keys, new_tokens=50, checkpoint=True)
    model, file = run[50] / "model", run[50] / "model/model.safetensors"
    ids, matrix = stored.load(model).ids, load_file(file)[EMBEDDING]
    assert len(matrix) == len(ids) == 904 + 52
    assert np.array_equal(matrix[ids["<|end|>"]], old[902]) and not np.allclose(matrix[ids["<|turn|>"]], old[902])
    generation = json.loads((model / "generation_config.json").read_text())
    assert (generation["eos_token_id"], generation["temperature"]) == ([902, ids["<|end|>"]], 0.5)

    # An untouched model is replaced, a trained one is left alone, and new options move it aside.
    build(tmp_path, **keys, new_tokens=50, checkpoint={"multiple": 64})
    assert len(load_file(file)[EMBEDDING]) == 960 and not list(run.results.glob("versions/replaced-*"))
    file.write_bytes(b"trained")
    build(tmp_path, "--forcerun", "model", **keys, new_tokens=50, checkpoint={"multiple": 64})
    assert file.read_bytes() == b"trained"
    assert "replaced-50-model-1" in build(tmp_path, **keys, new_tokens=50, checkpoint=True).output
    assert (run.results / "versions/replaced-50-model-1/model.safetensors").read_bytes() == b"trained"
    assert np.array_equal(load_file(file)[EMBEDDING], matrix)

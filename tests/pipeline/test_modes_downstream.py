"""The commands that take a replaced or trimmed folder."""

import json
import shutil

import pytest
from gguf import GGUFReader
from support.builds import build, tokgraft
from support.folders import auto, ids, saved
from support.torch_models import CAUSAL, tiny
from support.weights import weights

from tokgraft import Tokenizer
from tokgraft.artifact.folder import Artifact
from tokgraft.cli import side_by_side
from tokgraft.config.groups import CheckpointOptions, Segmenter
from tokgraft.errors import TokgraftError
from tokgraft.formats import loading
from tokgraft.gguf.export import export
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.report.comparison import compare
from tokgraft.use.append import append
from tokgraft.util.files import read_json, to_json
from tokgraft.verify.audit import audit

MODES = ("replace", "trim")
TEXT = "患者的血压 and the heart"
CONVERTER = """
import json, sys, gguf, numpy
from tokenizers import Tokenizer
folder, _, output = sys.argv[1:]
config, tokenizer = json.load(open(folder + "/config.json")), Tokenizer.from_file(folder + "/tokenizer.json")
assert max(tokenizer.get_vocab().values()) < config["vocab_size"]
writer = gguf.GGUFWriter(output, "llama")
writer.add_array("test.seen", tokenizer.encode("患者的血压 and the heart").ids)
writer.add_vocab_size(config["vocab_size"])
writer.add_uint32("tokenizer.ggml.fim_pre_token_id", tokenizer.token_to_id("<think>"))
writer.add_eot_token_id(config["eos_token_id"])
writer.add_token_list(["stale"] * config["vocab_size"])
writer.add_tensor("output_norm.weight", numpy.ones(8, "f"))
writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
"""
"""Stands in for llama.cpp's script, which no package ships."""


@pytest.fixture(params=[(name, mode) for name in ("llama", "qwen", "t5", "bert") for mode in MODES], ids=" ".join)
def pair(request, removing):
    """A folder and its base."""
    done, sizes = removing(*request.param)
    return done[sizes[-1]], request.getfixturevalue(f"{request.param[0]}_style")


def broken(folder, base):
    return {each.check for each in audit(folder, base, [TEXT]).findings if each.broken}


def test_audit_follows_the_mapping_and_without_one_expects_appending(tmp_path, pair):
    folder, base = pair
    assert broken(folder, base) == set()
    (shutil.copytree(folder, tmp_path / "bare") / "mapping.json").unlink()
    assert "ids" in broken(tmp_path / "bare", base)


def swapped(mapping):
    mapping["kept"][300:302] = mapping["kept"][301:299:-1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("damage", "check"),
    [
        (swapped, "mapping_fits"),
        (lambda mapping: mapping["kept"].pop(), "mapping_fits"),
        (lambda mapping: mapping["removed"].pop(), "mapping_fits"),
        (lambda mapping: mapping["rows"][0].update(base_ids=[9999]), "mapping_fits"),
        (lambda mapping: mapping.update(format=3), "mapping_fits"),
        (lambda mapping: [row.update(base_ids=[70]) for row in mapping["rows"]], "mapping"),
        (lambda mapping: mapping["removed"][0].append(70), "removed"),
        (lambda mapping: mapping["removed"][0].clear(), "mapping_fits"),
        (lambda mapping: mapping["removed"][0].reverse(), "mapping_fits"),
    ],
)
def test_audit_does_not_trust_the_mapping(tmp_path, removing, qwen_style, mode, damage, check):
    done, sizes = removing("qwen", mode)
    file = shutil.copytree(done[sizes[-1]], tmp_path / "copy") / "mapping.json"
    damage(mapping := read_json(file))
    file.write_bytes(to_json(mapping))
    assert check in broken(file.parent, qwen_style)


def test_compare_and_show_know_the_new_tokens(pair):
    built, base = Artifact.load(pair[0]), loading.read(pair[1])
    assert compare([base, built.vocab], [TEXT], Segmenter())[1].new_tokens == len(built.idmap.rows) - 1  # <|tool|>
    old, new, *_ = side_by_side.compare(TEXT, built.vocab, side_by_side.base_of(pair[0]), True, False)
    green = [line.count("[30;42m") + line.count("[30;102m") for line in (old, new)]
    assert green == [0, sum(map(built.idmap.is_new, built.vocab.encode([TEXT])[0]))] and green[1]


def test_added_tokens_keep_the_mapping(tmp_path, pair):
    folder, base = pair
    append(folder, ["<noise>"], tmp_path / "command", "user_defined")
    tokenizer = Tokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<noise>"])
    tokenizer.save_pretrained(tmp_path / "class")
    before, original = Artifact.load(folder).idmap, loading.read(base)
    for name in ("command", "class"):
        after = Artifact.load(tmp_path / name).idmap
        assert (after.kept, after.removed) == ([*before.kept, -1], before.removed)
        assert b"noise" in b"".join(original.text(original.tokens[id]) for id in after.rows[-1].base_ids)
        assert not broken(tmp_path / name, base) & {"ids", "mapping", "mapping_fits", "removed"}


@pytest.mark.parametrize("mode", MODES)
def test_the_converter_sees_the_base_and_its_ids_are_moved(tmp_path, removing, qwen_style, mode):
    done, sizes = removing("qwen", mode)
    folder, script, path = done[sizes[-1]], tmp_path / "convert.py", tmp_path / "model.gguf"
    script.write_text(CONVERTER, "utf-8")
    weights(tmp_path / "base", rows=912, eos_token_id=902)
    with pytest.raises(TokgraftError, match="belong to other tokens"):
        export(folder, path, script, tmp_path / "base")
    write_checkpoint(read_source(tmp_path / "base"), folder, tmp_path / "model", CheckpointOptions(), ())
    with pytest.raises(TokgraftError, match="--base"):
        export(folder, path, script, tmp_path / "model")
    assert tokgraft("gguf", folder, path, "--converter", script, "--model", tmp_path / "model").returncode == 0
    values, result = {name: field.contents() for name, field in GGUFReader(path).fields.items()}, auto(folder)
    assert values["test.seen"] == ids(auto(qwen_style), TEXT)
    assert (
        len(values["tokenizer.ggml.tokens"]) == values["llama.vocab_size"] == (912 if mode == "replace" else sizes[-1])
    )
    named = [
        values["tokenizer.ggml.tokens"][values[f"tokenizer.ggml.{key}_token_id"]] for key in ("fim_pre", "eot", "eos")
    ]
    assert named == ["<think>", result.eos_token, result.eos_token]


def test_the_tokens_that_the_models_settings_use_stay(tmp_path, removing, qwen_style):
    done, sizes = removing("qwen", "trim")
    used = Artifact.load(done[sizes[-1]]).idmap.removed[:3]
    base = shutil.copytree(qwen_style, tmp_path / "base")
    (base / "generation_config.json").write_text(json.dumps({"suppress_tokens": [each.id for each in used]}))
    result = build(tmp_path, base=base, mode="trim", vocab_size=500)[500]
    assert auto(result).get_vocab().keys() >= {each.token for each in used}


def test_a_slot_that_the_model_uses_cannot_be_replaced(tmp_path, bert_style):
    base = shutil.copytree(bert_style, tmp_path / "base")
    (base / "config.json").write_text(json.dumps({"model_type": "bert", "decoder_start_token_id": 1}))
    done = build(
        tmp_path, base=base, new_tokens=0, special_tokens=[{"token": "[A]", "replaces": "[unused0]"}], ok=False
    )
    assert "settings use the id of '[unused0]'" in done.output and not (done.results / "logs").exists()


@pytest.mark.parametrize("second", [{"mode": "replace"}, {"method": "unigram"}])
def test_a_trimmed_model_is_the_base_of_another_build(tmp_path, removing, qwen_style, second):
    done, sizes = removing("qwen", "trim")
    weights(tmp_path / "base", rows=904, eos_token_id=902)
    write_checkpoint(read_source(tmp_path / "base"), done[sizes[-1]], tmp_path / "first", CheckpointOptions(), ())
    model = build(tmp_path, base=tmp_path / "first", new_tokens=20, checkpoint=True, **second)[20] / "model"
    assert read_source(model).model.layout.rows == len(auto(model)) >= sizes[-1]


@pytest.mark.heavy
def test_calibration_after_a_trim_scores_the_base_on_its_own_rows(tmp_path, qwen_style):
    from tokgraft.model import scoring
    from tokgraft.model.tasks import Task

    base, model = shutil.copytree(qwen_style, tmp_path / "base"), tiny(CAUSAL, "llama", vocab_size=904)
    model.save_pretrained(base)
    config = {"mode": "trim", "vocab_size": 500, "new_tokens": 40, "heldout": saved(tmp_path / "held.txt", TEXT)}
    done = build(tmp_path, base=base, **config, checkpoint={"calibrate": True, "steps": 2})
    scores = read_json(done[500] / "model/checkpoint.json")["calibration"]["bits_per_byte"]["heldout"]
    vocab = loading.read(base)
    assert scores["base"] == pytest.approx(scoring.bits_per_byte(model, Task.of("causal", vocab), vocab, [TEXT]))

"""The verify stage fails on each kind of damage, with an example."""

import json
import shutil

import pytest

from tokgraft.errors import TokgraftError
from tokgraft.stages.verify import verify


def swap_ids(spec):
    vocab = spec["model"]["vocab"]
    vocab["▁the"], vocab["▁a"] = vocab["▁a"], vocab["▁the"]


def drop_a_base_merge(spec):
    spec["model"]["merges"] = [merge for merge in spec["model"]["merges"] if "".join(merge) != "▁the"]


def drop_a_new_merge(spec):
    spec["model"]["merges"].remove(["患", "者"])


def lose_the_bytes(spec):
    del spec["decoder"]["decoders"][1]


def narrow_commas(spec):
    spec["normalizer"]["normalizers"].insert(0, {"type": "Replace", "pattern": {"String": "，"}, "content": ","})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (swap_ids, r"Promise 1 .* id \d+ was '▁"),
        (drop_a_base_merge, "Promise 2 .* the base and the result give \\['▁the'"),
        (drop_a_new_merge, "Promise 3 .* no text produces '患者'"),
        (lose_the_bytes, "Promise 4 .* such as"),
        (narrow_commas, "Promise 5 .* SentencePiece and tokenizers give"),
    ],
)
def test_damage_fails_the_build(on_llama, tmp_path, damage, message):
    work = on_llama.results / ".work"
    folder = shutil.copytree(on_llama[300], tmp_path / "300")
    spec = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    damage(spec)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    inputs = (work / "original", work / "stock", work / "heldout.msgpack")
    with pytest.raises(TokgraftError, match=message):
        verify([folder], *inputs, tmp_path / "verdicts", tmp_path / "measured", [300], specials=("<|tool|>",))
    assert not (tmp_path / "verdicts").exists()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_config_that_changes_the_ids_in_transformers_fails_the_build(on_llama, tmp_path, threads):
    work = on_llama.results / ".work"
    folder = shutil.copytree(on_llama[300], tmp_path / "300")
    config = json.loads((folder / "tokenizer_config.json").read_text("utf-8"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"pad_token": "者"}))
    inputs = (work / "original", work / "stock", work / "heldout.msgpack")
    with pytest.raises(TokgraftError, match=r"Promise 5 .* AutoTokenizer and tokenizers give"):
        verify([folder], *inputs, tmp_path / "verdicts", tmp_path / "measured", [300], threads=threads)

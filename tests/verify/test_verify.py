"""The verify stage fails on each kind of damage, with an example."""

import json
import shutil
from pathlib import Path

import pytest
from support.folders import manifest, saved

from tokgraft.config.sources import InputFile, Source
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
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


def edit(file, change):
    content = json.loads(file.read_text("utf-8"))
    change(content)
    file.write_text(json.dumps(content))


@pytest.fixture
def run(on_llama, tmp_path):
    """Verify copies of both sizes, which are in `tmp_path`."""
    work, folders = on_llama.results / ".work", [shutil.copytree(on_llama[n], tmp_path / str(n)) for n in (300, 1200)]
    inputs = (work / "original", work / "stock", work / "heldout.msgpack", tmp_path / "verdicts", tmp_path / "measured")
    return lambda **settings: verify(folders, *inputs, [300, 1200], specials=("<|tool|>",), **settings)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_config_that_changes_the_ids_in_transformers_fails_the_build(run, tmp_path, threads):
    edit(tmp_path / "300/tokenizer_config.json", lambda config: config.update(pad_token="者"))
    with pytest.raises(TokgraftError, match=r"Promise 5 .* AutoTokenizer and tokenizers give"):
        run(threads=threads)


def test_a_misread_base_fails_the_build(run, tmp_path, llama_style):
    run(base_path=llama_style)
    model = spm.parse(llama_style)
    model.normalizer_spec.remove_extra_whitespaces = True
    (tmp_path / "true.model").write_bytes(model.SerializeToString())
    with pytest.raises(TokgraftError, match="SentencePiece and tokgraft's reading give"):
        run(base_path=tmp_path / "true.model")


def test_a_lost_setting_of_the_base_fails_the_build(run, tmp_path, on_llama):
    base = shutil.copytree(on_llama.results / ".work/original", tmp_path / "base")
    run(base_path=base)
    edit(base / "tokenizer_config.json", lambda config: config.update(chat_template="{{ messages }}"))
    run(base_path=base, changed=("chat_template",))
    with pytest.raises(TokgraftError, match=r"Promise 10 .* the chat_template was"):
        run(base_path=base)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda mapping: mapping["rows"].pop(), "not the tokenizer's new tokens"),
        (lambda mapping: mapping["rows"][5]["base_ids"].append(300), "spell something else"),
    ],
)
def test_a_wrong_mapping_fails_the_build(run, tmp_path, change, message):
    edit(tmp_path / "300/mapping.json", change)
    with pytest.raises(TokgraftError, match=message):
        run()


def test_a_term_of_several_tokens_fails_the_build(run):
    with pytest.raises(TokgraftError, match="'龘龘' becomes"):
        run(required_terms=("龘龘",))


def test_changed_protected_text_fails_the_build(run, tmp_path):
    path = saved(tmp_path / "protected.txt", "患者")
    with pytest.raises(TokgraftError, match="Protected text"):
        run(protect=(InputFile(Path(path), "", Source(path)),))


def test_sizes_that_are_not_nested_fail_the_build(run, tmp_path):
    small, large = tmp_path / "300", tmp_path / "1200"
    small.rename(tmp_path / "small"), large.rename(small), (tmp_path / "small").rename(large)
    with pytest.raises(TokgraftError, match="Promise 8"):
        run()


def test_a_check_that_does_not_apply_says_so(on_qwen):
    findings = {each["check"]: each for each in manifest(on_qwen[300])["findings"]}
    assert {name for name, each in findings.items() if not each["applies"]} == {"sentencepiece", "nested"}
    assert "with AutoTokenizer" in findings["own_encoder"]["checked_on"]
    page = (on_qwen.results / "report.html").read_text("utf-8")
    assert page.count("Not run") == 3 and page.count("Holds") == 2 * len(findings) - 3

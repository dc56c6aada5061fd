import shutil

import pytest
import yaml
from support.builds import tokgraft
from support.folders import auto, ids, rows, spm
from support.texts import ROOT

from tokgraft.families import spm as models

pytestmark = pytest.mark.slow


@pytest.fixture
def example(tmp_path):
    """Builds an example where its paths resolve, and returns the folder of its largest size."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def run(path):
        done = tokgraft("build", "--configfile", ROOT / path, "--cores", 2, cwd=tmp_path, fresh=False)
        assert done.returncode == 0, done.stderr
        assert "Asked for" not in done.stderr, "the example's text can't fill its size"
        results = tmp_path / "results" / yaml.safe_load((ROOT / path).read_text("utf-8"))["name"]
        return max(results.glob("[0-9]*"), key=lambda folder: int(folder.name))

    return run


@pytest.mark.heavy
def test_the_root_config(example):
    assert len(ids(auto(example("config.yaml")), "冠状动脉")) == 1


def test_llama_chinese(example, llama_style, tmp_path):
    shutil.copyfile(llama_style, tmp_path / "tokenizer.model")
    result = auto(example("examples/llama-chinese.yaml"))
    for term in (ROOT / "examples/data/glossary.txt").read_text("utf-8").split():
        assert result.convert_ids_to_tokens(result(term).input_ids) == ["<s>", "▁" + term]


@pytest.mark.heavy
def test_bert_task_adaptive(example):
    folder = example("examples/bert-task-adaptive.yaml")
    assert spm(folder).piece_to_id("心") == auto("google-bert/bert-base-chinese").convert_tokens_to_ids("心")
    assert "冠状动脉" in {row["token"] for row in rows(folder)}


def test_nemo_speech(example):
    processor = spm(example("examples/nemo-speech.yaml"))
    assert len(processor) == 256 and processor.decode(processor.encode("Good  Morning")) == "good morning"


def test_indobart(example, llama_style, tmp_path):
    model = models.parse(llama_style)
    filler = [(chr(0x20000 + n), -1000.0 - n, models.NORMAL) for n in range(40_000 - len(model.pieces))]
    (tmp_path / "sentencepiece.bpe.model").write_bytes(models.extended(model, filler).SerializeToString())
    folder = example("examples/indobart.yaml")
    tags = ["[java]", "[sunda]", "[indonesia]", "<mask>"]
    result = auto(folder)
    assert result.convert_tokens_to_ids(tags) == spm(folder).piece_to_id(tags) == [40000, 40001, 40002, 40003]
    assert (result.mask_token_id, len(result)) == (40003, 40024)

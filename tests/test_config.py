import dataclasses
import re
import tomllib

import pytest
import yaml
from conftest import ROOT, SMOLLM2, build, tokgraft, write_config

from tokgraft import settings, trainer_options
from tokgraft.config import Config, parse
from tokgraft.errors import TokgraftError

VALID = {"name": "a", "corpus": "a.txt", "base": "b", "new_tokens": 10}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"new_token": 5}, "new_token: unknown key. Did you mean `new_tokens`"),
        ({"corpus": [{"path": "a", "wieght": 2}]}, "Did you mean `weight`"),
        ({"encoding": "gbk"}, "belongs to a file"),
        ({"corpus": [{"path": "a", "encoding": "klingon"}]}, "no known encoding"),
        ({"vocab_size": 100}, "exactly one of"),
        ({"new_tokens": [-1]}, "greater than or equal to 0"),
        ({"new_tokens": 10**9}, "at most 500,000"),
        ({"boundaries": "word"}, "'words', 'phrases' or 'open'"),
        ({"name": "../outside"}, "plain folder name"),
        ({"name": "a; rm x"}, "plain folder name"),
        ({"scripts": "Hann"}, "no Unicode script"),
        ({"special_tokens": [{"token": "<a>", "id": 7}, {"token": "<b>", "id": 7}]}, "id 7 is given twice"),
        ({"base": None, "trainer": {"split_digit": True}}, "Did you mean `split_digits`"),
        ({"expect": {7: "0123456789abcdef"}}, "`expect` names a size that is not built"),
        ({"base": None, "trainer": {"input_sentence_size": 9}}, "sample: {documents"),
        ({"trainer": {"byte_fallback": True}}, "no effect on this base"),
        ({"base": None, "protect": "a.txt"}, "needs a `base`"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(TokgraftError, match=re.escape(message)):
        parse(VALID | change)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"new_tokens": 5, "colour": "red"}, "colour: unknown key"),
        ({"new_tokens": 5, "corpus": "nothing/*.txt"}, "no file matches nothing/*.txt"),
        ({"new_tokens": 5, "base": "./no/such/folder"}, "does not exist"),
        ({"vocab_size": 8000, "base": SMOLLM2}, "The base has 49,152 tokens"),
        ({"vocab_size": 100}, "must be from 258"),
    ],
)
def test_mistakes_stop_the_build_before_any_job(tmp_path, config, message):
    done = build(tmp_path, **config, ok=False)
    assert message in done.output and len(done.output.splitlines()) < 6
    assert not (done.results / "logs").exists()


def test_an_unreachable_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    assert "name a local copy" in build(tmp_path, base=SMOLLM2, new_tokens=5, ok=False).output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    write_config(tmp_path, name="医学", new_tokens=5)
    config = tmp_path / "config.yaml"
    config.write_bytes(config.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    done = tokgraft("build", "--dry-run", "--cores", 1, cwd=tmp_path)
    assert done.returncode == 0 and (tmp_path / "results/医学").is_dir(), done.stderr


def test_init_writes_a_valid_config_and_overwrites_none(tmp_path):
    assert tokgraft("init", cwd=tmp_path).returncode == 0
    uncommented = re.sub(r"(?m)^# ", "", (tmp_path / "config.yaml").read_text("utf-8"))
    assert parse(yaml.safe_load(uncommented)).special_tokens[0].token == "<|tool|>"
    assert "exists already" in tokgraft("init", cwd=tmp_path).stderr


def test_the_reference_names_every_key():
    groups = (settings.Source, settings.Sampling, settings.BaseOptions, settings.Special, settings.Template)
    keys = {*Config.model_fields, *trainer_options.LAYOUT, *trainer_options.LEARNING}
    keys |= {field.name for group in groups for field in dataclasses.fields(group)}
    assert keys - set(re.findall(r"`(\w+)`", (ROOT / "docs/config.md").read_text("utf-8"))) == set()


def test_the_conda_environment_and_the_pins_cover_the_dependencies():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = {re.match(r"[\w-]+", dependency)[0] for dependency in listed}
    assert set(yaml.safe_load((ROOT / "envs/tokgraft.yaml").read_text())["dependencies"][-1]["pip"][1:]) == needed - {
        "snakemake"
    }
    assert needed <= {line.partition("==")[0] for line in (ROOT / "envs/constraints.txt").read_text().splitlines()}

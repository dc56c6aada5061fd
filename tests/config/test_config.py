import dataclasses
import inspect
import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.version import Version
from sentencepiece import sentencepiece_model_pb2
from support.bases import SMOLLM2
from support.builds import build, tokgraft, write_config
from support.texts import ROOT

from tokgraft.config import groups, trainer_options
from tokgraft.config.schema import Config, parse
from tokgraft.config.sources import Source
from tokgraft.config.yaml_file import check_file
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
        ({"protect": {"path": "a", "weight": 2}}, "protect: `weight` has no effect"),
        ({"heldout": {"path": "a", "weight": 2}}, "heldout: `weight` has no effect"),
        ({"dictionary": {"path": "a", "column": "word"}}, "dictionary: `column` has no effect"),
        ({"heldout": "b.txt", "sample": {"heldout_share": 0.2}}, "`heldout_share` has no effect"),
        ({"protect": "a.txt", "method": "unigram"}, "can't keep `protect`"),
        ({"base": None, "method": "unigram", "unigram": {"rescore": "han"}}, "`unigram` needs a `base`"),
        ({"base": None, "method": "unigram", "trainer": {"model_type": "bpe"}}, "contradicts"),
        ({"base": None, "trainer": {"shrinking_factor": 0.5}}, "needs `model_type: unigram`"),
        ({"base": None, "trainer": {"bos_piece": "[BOS]"}}, "needs `bos_id`"),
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
        ({"vocab_size": 800, "base": "toy"}, "The base has 904 tokens"),
        ({"vocab_size": 100}, "must be from 258"),
    ],
)
def test_mistakes_stop_the_build_before_any_job(tmp_path, qwen_style, config, message):
    (tmp_path / "toy").symlink_to(qwen_style)
    done = build(tmp_path, **config, ok=False)
    assert message in done.output and len(done.output.splitlines()) < 6
    assert not (done.results / "logs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("new_tokens: [4,000, 8,000]", "line 1: 4,000 is two numbers"),
        ("new_tokens: [12,500]", "Write 12500"),
        ("sample: {documents: 100,000}", "Write 100000"),
        ("new_tokens: 8.000", "8.000 is ambiguous"),
        ("new_tokens: [0500]", "0500 is ambiguous"),
        ("name: 1.10", "Put it in quotes"),
        ("corpus: a\nname: b\ncorpus: c", "line 3: `corpus` is given twice, first on line 1"),
        ("corpus:\n  - path: a\n    path: b", "`path` is given twice"),
        ('{"corpus": "a", "corpus": "b"}', "`corpus` is given twice"),
        ("name: a\nbase:  # gpt2", "line 2: `base` has no value"),
    ],
)
def test_case_54_what_yaml_would_misread(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(TokgraftError, match=re.escape(message)):
        check_file(tmp_path / "config.yaml")


def test_case_54_what_yaml_reads_as_meant(tmp_path):
    text = "new_tokens: [0, 4, 500,1000,250,500]\nbase: null\nname: '007'\ncorpus: [&a {path: a}, {<<: *a, path: b}]"
    (tmp_path / "config.yaml").write_text(text)
    for path in (tmp_path / "config.yaml", ROOT / "config.yaml", *ROOT.glob("examples/*.yaml")):
        check_file(path)


@pytest.mark.parametrize("program", [["tokgraft", "build"], ["snakemake", "--snakefile", ROOT / "Snakefile"]])
def test_case_54_three_messages_from_either_command(tmp_path, program):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "my.yaml").write_text("name: a\ncorpus: b.txt\nbase:\ncorpus: a.txt\nnew_tokens: [4,000, 8,000]\n")
    command = [sys.executable, "-m", *program, "--cores", "1", "--dry-run", "--configfile", "my.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode and all(part in done.stderr for part in ("two numbers", "given twice", "no value"))


def test_an_unreachable_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    assert "name a local copy" in build(tmp_path, base=SMOLLM2, new_tokens=5, ok=False, fresh=True).output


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
    nested = (Source, groups.Sampling, groups.BaseOptions, groups.Special, groups.Template)
    keys = {*Config.model_fields, *trainer_options.LAYOUT, *trainer_options.LEARNING}
    keys |= {field.name for group in nested for field in dataclasses.fields(group)}
    assert (
        keys
        - set(
            re.findall(
                r"`(\w+)`", "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("config.md", "data.md"))
            )
        )
        == set()
    )


def test_the_conda_environment_and_the_pins_cover_the_dependencies():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = {re.match(r"[\w-]+", dependency)[0] for dependency in listed}
    assert set(yaml.safe_load((ROOT / "envs/tokgraft.yaml").read_text())["dependencies"][-1]["pip"][1:]) == needed - {
        "snakemake"
    }
    assert needed <= {line.partition("==")[0] for line in (ROOT / "envs/constraints.txt").read_text().splitlines()}


def test_case_66_every_dependency_has_a_lower_bound_and_protobufs_loads_sentencepiece():
    """`make test-lowest` installs the bounds and builds with them."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [dependency for dependency in listed if ">=" not in dependency] == []
    bound = next(dependency for dependency in listed if dependency.startswith("protobuf")).partition(">=")[2]
    generated = re.search(r"Protobuf Python Version: (\S+)", inspect.getsource(sentencepiece_model_pb2))[1]
    assert Version(bound) >= Version(generated)

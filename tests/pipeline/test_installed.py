"""The workflow outside the checkout: from a wheel, under conda, on Slurm, and beside transformers 4."""

import json
import os
import subprocess
import sys

import pytest
from support.bases import SMOLLM2
from support.builds import build, write_config
from support.folders import auto, contents
from support.texts import DATA, ROOT

from tokgraft.families.probes import PROBES

pytestmark = pytest.mark.heavy
SWEEP = {"base": SMOLLM2, "new_tokens": [300, 1200], "special_tokens": ["<|tool|>"]}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_builds_anywhere(tmp_path, on_smollm2):
    venv, uv = tmp_path / "my venv", (sys.executable, "-m", "uv")
    run(*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    run(*uv, "venv", "--python", sys.executable, venv)
    run(*uv, "pip", "install", "--python", venv, "--constraint", ROOT / "envs/constraints.txt", *tmp_path.glob("*.whl"))
    write_config(tmp_path / "elsewhere", **SWEEP)
    run(venv / "bin/tokgraft", "build", "--cores", 8, cwd=tmp_path / "elsewhere")
    assert contents(tmp_path / "elsewhere/results/test/1200") == contents(on_smollm2[1200])
    assert list(venv.glob("lib/*/site-packages/tokgraft/pipeline/profiles/slurm/config.yaml"))


def test_conda(tmp_path, on_smollm2):
    assert contents(build(tmp_path, "--sdm", "conda", fresh=True, **SWEEP)[1200]) == contents(on_smollm2[1200])
    assert list(tmp_path.glob(".snakemake/conda/*/lib/python3.15/site-packages/rjieba"))


def on_slurm(folder, *flags):
    fast = (
        "--slurm-status-command",
        "squeue",
        "--slurm-init-seconds-before-status-checks",
        "1",
        "--seconds-between-status-checks",
        "1",
    )
    command = ["bash", ROOT / "tests/slurm.sh", sys.executable, "-m", "tokgraft", "build", "--profile", "slurm", *fast]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    return subprocess.run(
        [*command, *flags], cwd=folder, env=offline, capture_output=True, encoding="utf-8", check=False, timeout=600
    )


def submitted(folder):
    return any("SLURM jobid" in log.read_text("utf-8") for log in folder.glob(".snakemake/log/*"))


def test_slurm_gives_the_local_bytes(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "config.yaml").symlink_to(ROOT / "config.yaml")
    run(sys.executable, "-m", "tokgraft", "build", "--cores", 2, cwd=tmp_path)
    local = (tmp_path / "results").rename(tmp_path / "local")
    done = on_slurm(tmp_path)
    assert done.returncode == 0 and submitted(tmp_path), done.stderr
    for size in ("500", "1000", "2000"):
        assert contents(tmp_path / "results/medical" / size) == contents(local / "medical" / size)


def test_case_64_slurm_calibrates(tmp_path):
    write_config(tmp_path, base="distilbert/distilgpt2", new_tokens=100, checkpoint={"calibrate": True, "steps": 2})
    run(sys.executable, "-m", "tokgraft", "build", "--cores", 2, "--until", "map", cwd=tmp_path)
    done = on_slurm(tmp_path, "--set-resources", "model:mem_mb=9000")
    assert done.returncode == 0 and submitted(tmp_path), done.stderr
    record = json.loads((tmp_path / "results/test/100/model/checkpoint.json").read_text())
    assert record["calibration"]["steps"] == 2 and "new_tokens_run" in record["checks"]["passed"]


def test_a_failing_slurm_job_shows_its_log(tmp_path):
    (tmp_path / "broken.jsonl").write_text("{oops\n")
    write_config(tmp_path, corpus="broken.jsonl", new_tokens=5)
    done = on_slurm(tmp_path)
    assert done.returncode != 0 and "broken.jsonl, line 1: not a JSON object" in done.stderr, done.stderr


LOAD = """
import json, sys, transformers
assert transformers.__version__.startswith("4.57")
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
texts = json.load(sys.stdin)
encoded = [dict(tokenizer(texts)), dict(tokenizer(texts, texts))]
print(json.dumps([len(tokenizer), sorted(tokenizer.all_special_ids), *encoded]))
"""


@pytest.mark.parametrize(
    "config",
    [
        {"base": SMOLLM2, "boundaries": "open"},
        {"base": "openai-community/gpt2"},
        {"base": "distilbert/distilgpt2", "method": "unigram"},
        {"base": "google-t5/t5-small"},
        {"base": "FacebookAI/xlm-roberta-base"},
        {"base": "google-bert/bert-base-chinese"},
        {"base": "google-bert/bert-base-multilingual-cased"},
        {"base": "llama", "template": "bos"},
        {"base": None},
    ],
    ids=lambda config: str(config["base"]),
)
def test_transformers_4_gives_the_same_ids(tmp_path, llama_style, config):
    config |= {"base": llama_style} if config["base"] == "llama" else {}
    folder = build(tmp_path, **config, new_tokens=500, special_tokens=["<|tool|>"])[500]
    texts = [*(DATA / "medical-zh.txt").read_text("utf-8").splitlines(), *PROBES, "a<|tool|>b"]
    found = json.loads(run(os.environ["TRANSFORMERS4_PYTHON"], "-c", LOAD, folder, input=json.dumps(texts)))
    tokenizer = auto(folder)
    assert found == [
        len(tokenizer),
        sorted(tokenizer.all_special_ids),
        dict(tokenizer(texts)),
        dict(tokenizer(texts, texts)),
    ]

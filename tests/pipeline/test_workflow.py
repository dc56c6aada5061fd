"""Reruns, crashes and versions."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support.bases import SMOLLM2
from support.builds import build, python, tokgraft, write_config
from support.folders import contents, manifest, recipe, saved
from support.texts import DATA, ROOT

from tokgraft.planning import fingerprint
from tokgraft.util.files import digest

pytestmark = pytest.mark.slow

LATE = {"inject", "map", "verify", "publish", "report"}
SPECIAL = {"new_tokens": 300, "special_tokens": ["<|tool|>"]}


def rerun(folder, **config):
    """The stages that a build runs."""
    logs = folder / "results/test/logs"
    before = {log: log.stat().st_mtime_ns for log in logs.glob("*.log")}
    build(folder, **config)
    return {log.stem.partition("-")[0] for log in logs.glob("*.log") if log.stat().st_mtime_ns != before.get(log)}


def start(folder, fresh=False):
    command = [python(fresh), "-m", "tokgraft", "build", "--cores", "2"]
    return subprocess.Popen(command, cwd=folder, process_group=0, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, f"the build ended before {path} appeared"
        time.sleep(0.002)


def test_a_change_reruns_what_depends_on_it(tmp_path, llama_style):
    corpus = shutil.copyfile(DATA / "medical-zh.txt", tmp_path / "corpus.txt")
    config = {"base": llama_style, "corpus": corpus, "new_tokens": [100]}
    build(tmp_path, **config)
    corpus.touch()
    assert rerun(tmp_path, **config) == set()
    config["special_tokens"] = ["<|tool|>"]
    assert rerun(tmp_path, **config) == LATE | {"baseline"}  # The token is among the probes.
    config["new_tokens"] = [100, 200]
    assert rerun(tmp_path, **config) == LATE | {"reindex"}
    config["special_tokens"] = ["mmHg"]  # The corpus holds this one.
    assert rerun(tmp_path, **config) == LATE | {"reindex", "train", "segment", "baseline"}
    config["scripts"] = ["Han"]
    assert rerun(tmp_path, **config) == LATE | {"reindex", "train", "segment"}

    shutil.rmtree(tmp_path / ".snakemake")
    status = corpus.stat()
    corpus.write_bytes(corpus.read_bytes().replace("心肌".encode(), "肌心".encode()))
    os.utime(corpus, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rerun(tmp_path, **config) == LATE | {"reindex", "train", "segment", "baseline", "sample", "ingest"}


def test_a_change_to_the_package_changes_what_every_job_depends_on(monkeypatch, tmp_path):
    package = shutil.copytree(fingerprint.PACKAGE, tmp_path / "tokgraft")
    monkeypatch.setattr(fingerprint, "PACKAGE", package)
    before = fingerprint.fingerprint.__wrapped__()
    saved(package / "report/page.css", "body {}")
    assert fingerprint.fingerprint.__wrapped__() != before


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_finishes_after_a_stop_at_any_stage(tmp_path, llama_style, on_llama, sent):
    write_config(tmp_path, base=llama_style, **SPECIAL)
    stages = (
        "ingest-0",
        "sample",
        "segment-0",
        "train",
        "reindex-300",
        "inject-300",
        "map-300",
        "verify",
        "publish-300",
    )
    for stage in stages if sent == signal.SIGKILL else ("train",):
        process = start(tmp_path, fresh=sent == signal.SIGINT)
        wait_for(tmp_path / f"results/test/logs/{stage}.log", process)
        os.killpg(process.pid, sent)
        process.wait()
        folder = tmp_path / "results/test/300"
        assert not (folder / "tokenizer.json").exists() or contents(folder) == contents(on_llama[300])
    done = build(tmp_path, base=llama_style, **SPECIAL)
    assert contents(done[300]) == contents(on_llama[300])
    assert not list(tmp_path.rglob("*.partial"))


def test_the_same_command_finishes_after_writes_fail(tmp_path, llama_style, on_llama):
    """A limit on file size fails a write halfway, as a full disk does."""
    write_config(tmp_path, base=llama_style, **SPECIAL)
    done = tokgraft(
        "build",
        "--cores",
        2,
        cwd=tmp_path,
        fresh=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000)),
    )
    assert done.returncode != 0 and "run the same command again" in done.stderr
    assert not (tmp_path / "results/test/300/tokenizer.json").exists()
    assert contents(build(tmp_path, base=llama_style, **SPECIAL)[300]) == contents(on_llama[300])


def test_a_second_run_is_refused(tmp_path, llama_style):
    write_config(tmp_path, base=llama_style, **SPECIAL)
    first = start(tmp_path)
    wait_for(tmp_path / "results/test/logs", first)
    os.killpg(first.pid, signal.SIGSTOP)
    second = tokgraft("build", "--cores", 2, cwd=tmp_path)
    os.killpg(first.pid, signal.SIGCONT)
    assert second.returncode != 0 and "Another build is running" in second.stderr
    assert first.wait() == 0


def test_a_rebuild_destroys_nothing(tmp_path, llama_style):
    done = build(tmp_path, base=llama_style, new_tokens=900)
    first, version = contents(done[900]), manifest(done[900])["version"]
    saved(done[900] / "model" / "weights", "trained for a week")
    build(tmp_path, base=llama_style, new_tokens=[900, 1000])
    assert (done[900] / "model/weights").exists()

    build(tmp_path, base=llama_style, new_tokens=900, boundaries="words")
    assert contents(done[900]) != first and not (done[900] / "model").exists()
    assert contents(done.results / "versions" / version).items() >= first.items()
    assert len(list(done.results.glob("versions/*/model/weights"))) == 1
    listed = tokgraft("versions", cwd=tmp_path).stdout.splitlines()[1:]
    assert len(listed) == 3 and listed[0].startswith(f"  {version}") and 'boundaries="phrases"' in listed[0]
    assert listed[2].startswith("*") and 'boundaries="words"' in listed[2]


@pytest.mark.heavy
def test_the_manifest_rebuilds_the_same_bytes_offline(on_smollm2, tmp_path, monkeypatch):
    found = recipe(on_smollm2[300])
    assert len(found["base_revision"]) == 40 and found["inputs"] == {
        str(DATA / "medical-zh.txt"): digest(DATA / "medical-zh.txt")
    }
    assert found["outputs"] == {name: digest(on_smollm2[300] / name) for name in contents(on_smollm2[300])}
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = tokgraft("rebuild", on_smollm2[300] / "manifest.json", "--cores", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "results/test/300") == contents(on_smollm2[300])
    assert recipe(tmp_path / "results/test/300") == found

    (tmp_path / "other.json").write_text(json.dumps(found | {"inputs": dict.fromkeys(found["inputs"], "0")}))
    assert "medical-zh.txt. Restore them" in tokgraft("rebuild", "other.json", cwd=tmp_path).stderr


def test_a_rebuild_that_gives_other_bytes_publishes_nothing(on_llama, tmp_path):
    folder = shutil.copytree(on_llama[300], tmp_path / "results/test/300")
    found = recipe(on_llama[300])
    older = found | {"tokgraft": "0.0.1", "settings": found["settings"] | {"boundaries": "words"}}
    (tmp_path / "older.json").write_text(json.dumps(older))
    done = tokgraft("rebuild", "older.json", "--cores", 2, cwd=tmp_path)
    assert done.returncode == 1
    assert "tokgraft==0.0.1" in done.stderr and f"where {found['version']} was expected" in done.stderr
    assert contents(folder) == contents(on_llama[300]) and manifest(folder) == manifest(on_llama[300])
    assert not (folder.parent / "1200/manifest.json").exists()


@pytest.mark.heavy
def test_a_hub_base_stays_at_its_commit(on_smollm2):
    lock = json.loads((on_smollm2.results / "base.lock").read_text())
    assert lock == {f"{SMOLLM2}@main": manifest(on_smollm2[300])["base_revision"]}


def test_a_configfile_replaces_the_example_whole(tmp_path):
    write_config(tmp_path / "mine", vocab_size=300)
    shutil.copyfile(ROOT / "config.yaml", tmp_path / "config.yaml")
    command = [python(), "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores=8", "--configfile", "mine/config.yaml"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert manifest(tmp_path / "results/test/300")["special_tokens"] == {}


def test_no_remote_code_runs(tmp_path, on_llama):
    base = shutil.copytree(on_llama[300], tmp_path / "base")
    saved(base / "custom.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((base / "tokenizer_config.json").read_text("utf-8"))
    config |= {"tokenizer_class": "Custom", "auto_map": {"AutoTokenizer": ["custom.Custom", None]}}
    (base / "tokenizer_config.json").write_text(json.dumps(config))
    assert "remote code, which was not run" in build(tmp_path, base=base, new_tokens=5).output
    (base / "tokenizer.json").unlink()
    assert "without remote code" in build(tmp_path, base=base, new_tokens=5, ok=False).output
    assert not (tmp_path / "ran").exists()


def test_results_are_neither_read_as_corpus_nor_replaced_as_inputs(tmp_path):
    saved(tmp_path / "data/a.txt", "心肌缺血", "心肌梗死")
    config = {"corpus": "**/*.txt", "new_tokens": 10}
    build(tmp_path, **config)
    assert list(tmp_path.glob("results/**/*.txt")) and rerun(tmp_path, **config) == set()
    assert "would replace its folder" in build(tmp_path, **config, base="results/test/10", ok=False).output

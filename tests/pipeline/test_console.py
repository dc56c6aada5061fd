"""What a build prints, as docs/console.md has it."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import psutil
import pytest
import yaml
from support.builds import build, tokgraft, write_config
from support.folders import saved
from support.texts import ROOT

from tokgraft.cli.init import CONFIG
from tokgraft.config.schema import Config
from tokgraft.planning.closing import describe, failure

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "tokgraft", "build"]


def shape(text):
    return re.sub(r"\d[\d,.]*", "0", text).splitlines()


def test_three_sizes_print_what_the_manual_shows(tmp_path, qwen_style):
    config = {"name": "medical", "base": qwen_style, "new_tokens": [50, 100, 200]}
    lines = shape(build(tmp_path, **config).output)
    shown = shape(re.search(r"\$ tokgraft build\n(.*?)```", (ROOT / "docs/console.md").read_text("utf-8"), re.S)[1])
    assert len(lines) <= 30 and [line for line in lines if not line.startswith("Note: ")] == shown

    again = shape(build(tmp_path, "--quiet", "progress", **config).output)
    assert again[0].startswith("Nothing has changed") and again[1:] == lines[5:]
    verbose = build(tmp_path, "--verbose", "--forcerun", "verify", **config).output
    assert "Job stats" in verbose and "verify: checking" in verbose and shape(verbose)[-1] == lines[-1]
    dry = build(tmp_path, "--dry-run", "--forcerun", "verify", **config).output
    assert re.search(r"publish +3", dry) and "Built" not in dry
    assert "No rule to produce nothing" in build(tmp_path, "nothing", ok=False, **config).output


def test_many_notes_stay_within_the_limit_and_crowd_no_other_out(tmp_path, qwen_style):
    twice = [str(saved(tmp_path / f"{number}.txt", "心肌梗死")) for number in range(30)] * 2
    done = build(tmp_path, base=qwen_style, corpus=twice, mode="replace", new_tokens=[1, 2, 3])
    notes = (done.results / "logs/notes.txt").read_text("utf-8").splitlines()
    shown = re.findall(r"(?m)^Note: (.*)", done.output)
    assert len(done.output.splitlines()) <= 30 and sum("twice" in note for note in notes) == 30
    assert shown[-1] == f"{len(notes) - 11} more notes are in results/test/logs/notes.txt."
    assert "measured on the training text" in done.output and "Size 3 removes" in done.output


def test_a_failure_ends_with_its_cause(tmp_path):
    done = build(tmp_path, corpus=saved(tmp_path / "broken.jsonl", "{oops"), new_tokens=5, ok=False)
    assert "WorkflowError" not in done.output and len(done.output.splitlines()) < 6
    assert re.match(r"tokgraft: .*broken.jsonl, line 1", done.output.splitlines()[-1])


def test_a_mistaken_flag_gets_two_lines(tmp_path):
    lines = build(tmp_path, "--coers", "2", new_tokens=5, ok=False).output.splitlines()
    assert len(lines) == 2 and "--coers" in lines[0]


def in_training(folder, base, **options):
    """A build whose train job has just started."""
    write_config(folder, base=base, new_tokens=50)
    process = subprocess.Popen(COMMAND, cwd=folder, start_new_session=True, **options)
    while not (folder / "results/test/logs/train.log").exists():
        assert process.poll() is None
        time.sleep(0.002)
    return process


def test_a_terminal_gets_a_live_bar_and_ctrl_c_one_line(tmp_path, llama_style):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    process = in_training(tmp_path, llama_style, stderr=theirs)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() != 0
    shown = os.read(ours, 1 << 16).decode()
    assert re.search(r"\r\|.{20}\| [1-5]/13 jobs", shown) and "Traceback" not in shown
    assert shown.splitlines()[-1] == "tokgraft: Interrupted. Run the same command again to finish the build."


def test_a_killed_job_is_named(tmp_path, llama_style):
    process = in_training(tmp_path, llama_style, stderr=subprocess.PIPE, encoding="utf-8")
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if any(file.path.endswith("train.log") for file in child.open_files()):
                child.kill()
    assert "The job train was killed (SIGKILL)" in process.communicate()[1].splitlines()[-1]


def test_a_job_that_logged_nothing_is_explained_by_what_is_known(tmp_path):
    first, second = tmp_path / "map-5.log", tmp_path / "verify.log"
    first.touch()
    on_cluster = failure([first], dict.fromkeys([second, first], "The cluster's log is 7.log."), None, "", []).error
    assert "The job map-5" in on_cluster and "7.log" in on_cluster and "--set-resources" in on_cluster
    assert "No module named 'x'" in failure([], {second: ""}, None, "No module named 'x'", ["RuleException"]).error
    assert "was ended by SIGTERM. Run" in failure([], {second: ""}, "SIGTERM", "", []).error


@pytest.mark.parametrize(
    ("asked", "obtained", "removed", "savings", "line"),
    [
        (500, 400, 0, 0.25, "400 new tokens of the 500 asked for; {}, 25.0% fewer than the base"),
        (50, 50, 50, 0.25, "50 new tokens, 50 of the base's tokens removed, 800 in all; {}, 25.0% fewer than the base"),
        (0, 0, 2000, -0.02, "2,000 of the base's tokens removed, 800 in all; {}, 2.0% more than the base"),
        (0, 0, 2000, -0.0001, "2,000 of the base's tokens removed, 800 in all; {}, under 0.1% more than the base"),
        (0, 0, 2000, 0.0, "2,000 of the base's tokens removed, 800 in all; {}, as with the base"),
    ],
)
def test_a_size_reads_rightly_in_every_mode(asked, obtained, removed, savings, line):
    verdict = {"asked": asked, "obtained": obtained, "removed": removed, "vocab_size": 800}
    assert describe(verdict, {"tokens": 1000, "savings": savings}, False) == line.format("1,000 held-out tokens")


def test_init_shows_the_common_keys_and_help_points_to_the_rest():
    common = yaml.safe_load(re.sub(r"(?m)^# (?=\w+: )", "", CONFIG))
    assert common.keys() <= Config.model_fields.keys()
    assert {"mode", "min_documents", "checkpoint"} <= common.keys()
    assert "--keys" in tokgraft("build", "--help").stdout
    assert list(yaml.safe_load(tokgraft("build", "--keys").stdout)) == list(Config.model_fields)

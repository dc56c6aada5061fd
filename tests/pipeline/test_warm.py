"""A job that is handed over to the warm process behaves as if it had run by itself."""

import os
import signal
import subprocess
import sys

import pytest

from tokgraft.planning import handing

SERVER = """
import sys
from tokgraft.planning import warm
with warm.serving([lambda: setattr(sys, "warmed", True), lambda: 1 / 0], lambda argv: open(argv[1])) as address:
    print(address, flush=True)
    sys.stdin.read()
"""
JOB = """
import os, sys, time
from tokgraft.planning import handing
handing.hand_over()
print(hasattr(sys, "warmed"), os.getcwd(), os.environ["WORD"], os.getpid(), flush=True)
exec(sys.argv[1])
"""


def started(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, *arguments], text=True, **pipes, **options)


@pytest.fixture
def server():
    with started("-c", SERVER) as process:
        process.address = process.stdout.readline().strip()
        yield process


@pytest.fixture
def job(server, tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    environment = os.environ | {handing.ADDRESS: server.address, "WORD": "心"}
    return lambda code: started(tmp_path / "job.py", code, cwd=tmp_path, env=environment)


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [("pass", 0, ""), ("os._exit(3)", 3, ""), ("1 / 0", 1, "ZeroDivision"), ("os.kill(os.getpid(), 9)", 137, "")],
)
def test_a_job_keeps_its_folder_environment_streams_and_status(job, tmp_path, code, status, said):
    process = job(code)
    out, error = process.communicate()
    assert out.split()[:3] == ["True", str(tmp_path), "心"]
    assert process.returncode == status and said in error


def test_a_job_dies_with_its_command(job):
    with job("time.sleep(60)") as process:
        assert int(process.stdout.readline().split()[-1]) != process.pid
        process.kill()
        assert process.communicate(timeout=30) == ("", "")  # The pipes close only when the fork has gone.


def test_jobs_run_side_by_side_and_each_gets_its_own_status(job):
    waiting = [job(f"sys.stdin.read(); os._exit({status})") for status in range(4)]
    assert all(each.stdout.readline().startswith("True") for each in waiting)
    for each in reversed(waiting):
        each.communicate(timeout=30)
    assert [each.returncode for each in waiting] == [0, 1, 2, 3]


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_the_server_and_its_jobs_die_with_the_build_and_later_jobs_run_by_themselves(server, job, sent):
    running = job("time.sleep(60)")
    running.stdout.readline()
    server.send_signal(sent)
    server.communicate(timeout=30)
    assert running.communicate(timeout=30) == ("", "") and running.returncode == 137
    process = job("pass")
    assert process.communicate()[0].startswith("False") and process.returncode == 0

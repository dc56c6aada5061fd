"""Wall time and memory of a command, for the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: int
    """The peak of the largest process."""


def measure(command, folder):
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            output.seek(0)
            sys.exit(output.read().decode())
    return Cost(seconds, usage.ru_maxrss // 1024)


def tokgraft_build(folder, name, cores, **config):
    (folder / "config.yaml").write_text(json.dumps({"name": name, **config}))
    return measure([sys.executable, "-m", "tokgraft", "build", "--cores", str(cores)], folder)


def logged_seconds(results, first, last):
    """From the start of one job to the end of another."""
    start, end = (
        (results / "logs" / f"{job}.log").read_text().splitlines()[at] for job, at in ((first, 0), (last, -1))
    )
    return (datetime.fromisoformat(end[:23]) - datetime.fromisoformat(start[:23])).total_seconds()

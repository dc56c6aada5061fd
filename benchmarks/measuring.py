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
    """From the start of one stage's first job to the end of another's last."""

    def times(stage):
        lines = (line for log in results.glob(f"logs/{stage}*.log") for line in log.read_text().splitlines())
        return [datetime.fromisoformat(line[:23]) for line in lines]

    return (max(times(last)) - min(times(first))).total_seconds()

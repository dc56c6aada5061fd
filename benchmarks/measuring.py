"""Time and memory of a command, for the benchmarks."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import tokgraft

# As pip does. A checkout under PYTHONDONTWRITEBYTECODE would be compiled again in every process.
compileall.compile_dir(tokgraft.__path__[0], quiet=2)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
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
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


def tokgraft_build(folder, name, cores, **config):
    (folder / "config.yaml").write_text(json.dumps({"name": name, **config}))
    return measure([sys.executable, "-m", "tokgraft", "build", "--cores", str(cores)], folder)

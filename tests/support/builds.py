"""Running the command and the real workflow."""

import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import yaml

from support import warm
from support.texts import DATA


@dataclass
class Build:
    """A run of the real workflow in `folder`."""

    folder: Path
    returncode: int
    output: str

    @property
    def results(self):
        return self.folder / "results" / "test"

    def __getitem__(self, size):
        return self.results / str(size)


def python(fresh=None):
    """The program that runs our commands: a real Python if `fresh`, else the quick one of warm.py.

    By default it is a real one wherever the tests have torch, which the quick one lacks.
    """
    return sys.executable if (find_spec("torch") if fresh is None else fresh) else warm.python()


def tokgraft(*arguments, cwd=None, fresh=None, **options):
    """Set `fresh` if the test is about the process itself: its imports, limits or hash seed."""
    command = [python(fresh), "-m", "tokgraft", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False, **options)


def write_config(folder, **config):
    """The texts of the tests are short, so one document is enough for a token unless a test says otherwise.

    A few tokens from the default corpus take three, which leaves far fewer candidates to rank.
    """
    folder.mkdir(parents=True, exist_ok=True)
    few = "corpus" not in config and np.max(config.get("new_tokens") or 0) < 300
    config = {"name": "test", "corpus": DATA / "medical-zh.txt", "min_documents": 3 if few else 1} | config
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in config.items()}
    (folder / "config.yaml").write_text(yaml.safe_dump(plain, allow_unicode=True), "utf-8")


def build(folder, *flags, ok=True, fresh=False, **config):
    """Run `tokgraft build` with this config. The name is `test`, and the corpus defaults to the Chinese example."""
    write_config(folder, **config)
    fresh = fresh or bool(config.get("checkpoint") and find_spec("torch"))
    done = tokgraft("build", "--cores", 2, *flags, cwd=folder, fresh=fresh)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, output
    assert "Traceback" not in output, output
    return Build(folder, done.returncode, output)

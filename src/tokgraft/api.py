"""`tokgraft.build`: the workflow as a Python call."""

import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokgraft.artifact.versions import RESULTS
from tokgraft.config.schema import parse
from tokgraft.config.yaml_file import read_file
from tokgraft.errors import TokgraftError
from tokgraft.planning.launch import save_config
from tokgraft.planning.outcome import OUTCOME, Outcome
from tokgraft.report.summary import Summary
from tokgraft.util.files import read_json


@dataclass(frozen=True)
class Result:
    """A finished build. Its paths are absolute."""

    folders: dict[int, Path]
    """The tokenizer of each size."""
    models: dict[int, Path]
    """The checkpoint of each size, if the config asks for them."""
    report: Path
    notes: list[str]
    """Whatever changes how to read the result."""
    summary: Summary = field(repr=False)
    """The figures of `summary.json`."""


def build(
    config: str | os.PathLike[str] | Mapping[str, Any],
    workdir: str | os.PathLike[str] = ".",
    cores: int | None = None,
    *,
    flags: Sequence[str] = (),
) -> Result:
    """Do what `tokgraft build` does in `workdir`, where the config's relative paths start.

    `config` is a file or its settings. `cores` defaults to all. `flags` are more words for the command, such as
    `["--profile", "slurm"]`. Any failure raises TokgraftError with its cause.
    """
    if cores is not None and not (isinstance(cores, int) and cores > 0):
        raise TokgraftError(f"`cores` is {cores!r}. Give a whole number above 0, or leave it out to use all.")
    folder = Path(workdir).expanduser().resolve()
    try:
        settings = dict(config) if isinstance(config, Mapping) else read_file(Path(config).expanduser())
        file = save_config(settings, folder)
        outcome = _run([*flags, "--configfile", str(file), *(["--cores", str(cores)] if cores else [])], folder)
    except OSError as error:
        raise TokgraftError(f"{error}. Check `config` and `workdir`.") from None
    if outcome.error:
        raise TokgraftError(outcome.error)
    if not outcome.whole:
        raise TokgraftError(f"With {' '.join(flags)} the build is not finished, so there is no result. Leave that out.")
    asked = parse(read_json(file))
    root = folder / RESULTS / asked.name
    folders = {size: root / str(size) for size in asked.sizes}
    models = {size: each / "model" for size, each in folders.items() if asked.checkpoint}
    return Result(folders, models, root / "report.html", outcome.notes, read_json(root / "summary.json", Summary))


def _run(flags: list[str], folder: Path) -> Outcome:
    """Snakemake needs a process of its own: it changes signal handlers, and can't start in a notebook's event loop."""
    last: deque[str] = deque(maxlen=30)
    with (
        tempfile.NamedTemporaryFile(suffix=".json") as record,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "tokgraft", "build", *flags],
            cwd=folder,
            env=os.environ | {OUTCOME: record.name, "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as child,
    ):
        assert child.stdout is not None
        try:
            for line in child.stdout:  # A notebook shows only what goes through sys.stderr.
                print(line, end="", file=sys.stderr, flush=True)
                last.append(line)
            child.wait()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGINT)
            child.communicate()
            raise
        if content := record.read():
            return Outcome.parse(content)
    if child.returncode < 0:
        return Outcome(
            error=f"The build was killed ({signal.Signals(-child.returncode).name}). Run it again to finish it."
        )
    cause = "".join(last).strip().removeprefix("tokgraft: ") or "The build ended without a message."
    return Outcome(error=cause if child.returncode else None)

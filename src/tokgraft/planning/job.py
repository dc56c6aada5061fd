"""Run one stage as a job: typed arguments in, a log and a short error out."""

import itertools
import logging
import os
import resource
import sys
from pathlib import Path
from types import TracebackType
from typing import NoReturn, Self

import msgspec

from tokgraft.config.stages import Settings
from tokgraft.errors import TokgraftError

log = logging.getLogger("tokgraft")


class Job[S: Settings]:
    """A rule's named inputs, outputs and wildcards, from the command line, and its settings, from their file."""

    def __init__(self, shape: type[S]) -> None:
        self._values: dict[str, list[str]] = {}
        for word in itertools.dropwhile(lambda word: not word.startswith("--"), sys.argv):
            if word.startswith("--"):
                values = self._values[word[2:]] = []
            else:
                values.append(word)
        self.threads = self.number("threads")
        os.environ["RAYON_NUM_THREADS"] = str(self.threads)
        _log_to(self.path("log"), Path(sys.argv[0]).stem)
        saved = msgspec.json.decode(self.path("settings").read_bytes())["settings"]
        self.settings: S = msgspec.convert(saved, shape, str_keys=True, dec_hook=lambda kind, text: kind(text))

    def paths(self, name: str) -> list[Path]:
        return list(map(Path, self._values[name]))

    def path(self, name: str) -> Path:
        (path,) = self.paths(name)
        return path

    def number(self, name: str) -> int:
        return int(self._values[name][0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> NoReturn:
        """End the process. Every output is closed by now, and freeing millions of objects would only take time."""
        match error:
            case None:
                log.debug("done, with a peak of %d MiB", _peak_mebibytes())
            case TokgraftError():
                log.error("%s", error)
            case OSError():
                log.error("%s. Put that right, then run the same command again to finish the build.", error)
            case KeyboardInterrupt():
                log.error("Interrupted. Run the same command again to finish the build.")
            case _:
                log.error("This is a fault in tokgraft. Please report it with this log.", exc_info=error)
        os._exit(error is not None)


def _peak_mebibytes() -> int:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak >> (20 if sys.platform == "darwin" else 10)


def _log_to(path: Path, stage: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = logging.FileHandler(path, "w", encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    terminal = logging.StreamHandler(sys.stderr)
    terminal.setFormatter(logging.Formatter(f"  {stage}: %(message)s"))
    terminal.addFilter(lambda record: record.levelno in (logging.INFO, logging.ERROR))  # Warnings come last.
    log.handlers = [file, terminal]
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.debug("started")

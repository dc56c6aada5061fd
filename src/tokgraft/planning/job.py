"""Run one stage as a job: typed arguments in, a log and a short error out."""

import argparse
import gc
import importlib
import logging
import os
import resource
import sys
from pathlib import Path
from typing import get_origin, get_type_hints

import msgspec

from tokgraft.errors import TokgraftError
from tokgraft.util.files import read_json

log = logging.getLogger("tokgraft")


def run(stage: str, flags: list[str]) -> int:
    """Call a stage's function with its saved settings and these `--name value...` flags. Return an exit status."""
    gc.disable()  # Stages hold millions of strings and make few cycles.
    if stage != "checkpoint":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads costs more than they save.
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # transformers would spend seconds on it.
    function = getattr(importlib.import_module(f"tokgraft.stages.{stage}"), stage)
    types = get_type_hints(function)
    parser = argparse.ArgumentParser(stage, argument_default=argparse.SUPPRESS, allow_abbrev=False)
    for name in {*types, "settings", "log", "threads"}:
        parser.add_argument(f"--{name}", nargs="*" if get_origin(types.get(name)) is list else None)
    job = vars(parser.parse_known_args(flags)[0])
    os.environ["RAYON_NUM_THREADS"] = job["threads"]
    _log_to(Path(job["log"]), stage)
    given = job | read_json(Path(job["settings"]))["arguments"]
    arguments = {
        name: msgspec.convert(value, types[name], strict=False, dec_hook=lambda kind, text: kind(text))
        for name, value in given.items()
        if name in types
    }
    try:
        function(**arguments)
    except TokgraftError as error:
        log.error("%s", error)
    except OSError as error:
        log.error("%s. Put that right, then run the same command again to finish the build.", error)
    except KeyboardInterrupt:
        log.error("Interrupted. Run the same command again to finish the build.")
    except Exception:
        log.exception("This is a fault in tokgraft. Please report it with this log.")
    else:
        log.debug("done, with a peak of %d MiB", _peak_mebibytes())
        return 0
    return 1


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

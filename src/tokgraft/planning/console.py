"""Follow a run through Snakemake's log records. A calm console shows progress in their place."""

import logging
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.logging import ColorizingTextHandler, logger

from tokgraft.planning.meter import Meter, say

_GENERAL = ("Exiting because a job execution failed", "At least one job did not complete successfully")
"""What Snakemake says after any failure."""
_KILLED = re.compile(r"died with <Signals\.\w+: (\d+)>|exit status (1[2-5]\d)")


class Console(logging.Handler):
    """Snakemake closes its logger's handlers when it has said everything, so `at_end` has the last word.

    That holds in a module too, where `onsuccess` and `onerror` never run.
    """

    calm = False
    """Set by the command. Plain `snakemake`, and a workflow that imports ours, keep their own output."""

    def __init__(self, output_settings: Any, at_end: Callable[[], None]) -> None:
        super().__init__()
        self.began = self.interrupted = False
        self.failed: dict[Path, str] = {}
        """The log of each job that failed, with what its executor said."""
        self.errors: list[str] = []
        """Snakemake's own."""
        self.stray = ""
        """The last lines that jobs wrote beside their logs."""
        self._at_end: Callable[[], None] | None = at_end
        self._shows_progress = not {"ALL", "PROGRESS"} & {each.name for each in output_settings.quiet or ()}
        self._meter: Meter | None = None
        self._said: set[str] = set()
        for handler in logger.handlers:
            if self.calm and isinstance(handler, ColorizingTextHandler):
                handler.addFilter(lambda record: not self.began and getattr(record, "event", "") != "workflow_started")
        logger.addHandler(self)

    @property
    def succeeded(self) -> bool:
        return not (self.failed or self.errors or self.interrupted)

    def emit(self, record: Any) -> None:
        self.interrupted |= isinstance(sys.exception(), KeyboardInterrupt)
        match getattr(record, "event", None):
            case "workflow_started":
                self.began = True
                if self.calm:
                    self._take_over()
            case "run_info" if self.calm and self._shows_progress and not self._meter:
                self._meter = Meter(self._stream, record.stats["total"])
            case "job_info" if self._meter and record.log:
                self._meter.started(record.jobid, record.rule_name, Path(record.log[0]), queued=not record.local)
            case "job_finished" if self._meter:
                self._meter.finished(record.job_id)
            case "job_error":
                for log in map(Path, record.log[:1]):
                    self.failed.setdefault(log, _from_executor(record.rule_msg, record.log[1:]))
            case "group_error":
                for log in (Path(log) for job in record.job_error_info for log in job["log"][:1]):
                    self.failed[log] = _from_executor(None, record.aux_logs) or "The cluster did not run it."
            case _ if record.levelno >= logging.ERROR:
                self.errors.append(record.getMessage().strip())
            case _ if self.calm and self.began and self._is_news(record):
                if (message := record.getMessage().strip()) not in self._said:  # A cluster warns at each job.
                    self._said.add(message)
                    say(re.sub(r"\s*\n\s*", " ", message), self._stream)

    def close(self) -> None:
        at_end, self._at_end = self._at_end, None
        super().close()
        if at_end:
            self.interrupted |= isinstance(sys.exception(), KeyboardInterrupt)
            if self.calm and self.began:
                self._hand_back()
            at_end()

    def causes(self) -> list[str]:
        return [error for error in dict.fromkeys(self.errors) if not any(words in error for words in _GENERAL)]

    def killer(self) -> str | None:
        """The signal that ended a local job, as Python or the shell reports it."""
        found = _KILLED.search("\n".join(self.errors))
        return signal.Signals(int(found[1] or found[2]) % 128).name if found and found[2] != "128" else None

    def _is_news(self, record: logging.LogRecord) -> bool:
        """A warning, or the reason for a long wait."""
        waits = ("Creating conda environment", "Terminating processes", "Will exit after", "Waiting at most")
        return record.levelno == logging.WARNING or str(record.msg).startswith(waits)

    def _take_over(self) -> None:
        """Jobs inherit our standard error, and would write across the bar."""
        sys.stderr.flush()
        self._stream = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
        self._aside = tempfile.TemporaryFile()  # noqa: SIM115
        os.dup2(self._aside.fileno(), 2)

    def _hand_back(self) -> None:
        if self._meter:
            self._meter.close()
        sys.stderr.flush()
        os.dup2(self._stream.fileno(), 2)
        with self._stream, self._aside:
            self._aside.seek(0)
            self.stray = "\n".join(self._aside.read().decode(errors="replace").strip().splitlines()[-8:])


def _from_executor(message: str | None, logs: list[str]) -> str:
    """Empty for a local job."""
    status = " ".join(re.split("For further error details|sbatch call:", message or "")[0].split())
    return " ".join(filter(None, [status, *(f"The cluster's log is {log}." for log in logs)]))

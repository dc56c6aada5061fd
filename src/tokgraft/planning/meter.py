"""The progress of a build: a live bar on a terminal, and a few plain lines anywhere else."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from tqdm import tqdm

from tokgraft.planning.closing import logged

_QUICK = ("base", "baseline", "sample", "reindex", "inject", "map", "publish", "report")
"""These rules get no plain line."""


class _Job(NamedTuple):
    rule: str
    log: Path
    queued: bool
    stale: int | None
    """When an earlier run wrote the log."""


class Meter:
    """What a job is doing comes from its log, so it shows for a job on a cluster too."""

    def __init__(self, stream: TextIO, total: int) -> None:
        self._stream, self._total, self._done = stream, total, 0
        self._running: dict[int, _Job] = {}
        self._named = set(_QUICK)
        self._began, self._next_line = time.monotonic(), 60.0
        tqdm.set_lock(threading.RLock())  # Its own lock would start a process to watch over it.
        self._bar = tqdm(
            file=stream,
            total=total,
            disable=not stream.isatty(),
            leave=False,
            dynamic_ncols=True,
            bar_format="|{bar:20}| {n}/{total} jobs {elapsed}  {desc}",
        )
        self._stop = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._ticker.start()

    def started(self, job: int, rule: str, log: Path, queued: bool) -> None:
        """A job that is `queued` on a cluster begins when it writes its log."""
        self._running = self._running | {job: _Job(rule, log, queued, _changed(log))}
        if self._bar.disable and rule not in self._named:
            self._named.add(rule)
            self._line(rule)

    def finished(self, job: int) -> None:
        self._running = {number: each for number, each in self._running.items() if number != job}
        self._done += 1

    def close(self) -> None:
        self._stop.set()
        self._ticker.join()
        self._bar.close()

    def _tick(self) -> None:
        while not self._stop.wait(0.2):
            if not self._bar.disable:
                self._bar.n = self._done
                self._bar.set_description_str(self._status())
            elif time.monotonic() - self._began > self._next_line:
                self._next_line *= 2  # A build of two hours gets seven such lines.
                self._line(self._status())

    def _line(self, status: str) -> None:
        elapsed = tqdm.format_interval(time.monotonic() - self._began)
        say(f"[{elapsed}] {self._done}/{self._total} jobs  {status}", self._stream)

    def _status(self) -> str:
        running = list(self._running.values())
        begun = {job.rule: job.log for job in running if _changed(job.log) not in (job.stale, None)}
        if not begun:
            waiting = "waiting for " if any(job.queued for job in running) else ""
            return waiting + ", ".join(dict.fromkeys(job.rule for job in running))
        return "; ".join(": ".join([rule, *_last_said(log)]) for rule, log in begun.items())


def say(message: str, stream: TextIO) -> None:
    """Write a line above the bar, if there is one."""
    tqdm.write(message, file=stream)


def _changed(log: Path) -> int | None:
    with suppress(OSError):
        return log.stat().st_mtime_ns
    return None


def _last_said(log: Path) -> list[str]:
    with suppress(OSError):  # Snakemake deletes a log as its job starts.
        return [entry.partition("\n")[0] for entry in logged(log, "INFO")[-1:]]
    return []

"""The Snakefile's side of a run: start it, make each job's command, and say how it ended."""

import fcntl
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tokgraft.artifact.names import MANIFEST
from tokgraft.artifact.versions import RESULTS
from tokgraft.config.schema import parse
from tokgraft.config.stages import Settings
from tokgraft.config.yaml_file import check_file
from tokgraft.errors import TokgraftError
from tokgraft.planning.closing import closing_message, logged
from tokgraft.planning.fingerprint import PACKAGE, fingerprint
from tokgraft.planning.plan import Plan
from tokgraft.util.files import PARTIAL, read_json, remove, to_json, write


class Session:
    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        """Exit with a short message if anything is wrong. Cluster jobs read the Snakefile too, but change nothing."""
        self._started = time.time()
        self._workflow, self._folder = workflow, Path(str(workflow.current_basedir))
        with _briefly():
            for file in workflow.configfiles:
                check_file(Path(file))
            checked = parse(config)
            if workflow.is_main_process:
                self._lock()
            self.plan = Plan(checked)
            if workflow.is_main_process:
                self.plan.inputs.save()
                self._reopen_damaged()
        self._logs_before = self._logs()
        os.environ["TOKGRAFT_CONSTRAINTS"] = str(self._folder / "envs" / "constraints.txt")

    def settings(self, job: str, settings: Settings, depends_on: object = None) -> str:
        """Save a job's settings to a file, for its rule to take as an input.

        The file is written only when they change, or the code, or `depends_on`. So Snakemake reruns what a change
        affects and nothing else.
        """
        path = self.plan.work / "settings" / f"{job}.json"
        content = to_json({"settings": settings, "depends_on": depends_on, "code": fingerprint()})
        with _briefly():
            if self._workflow.is_main_process and not (path.exists() and path.read_bytes() == content):
                write(path, content)
        return str(path)

    def script(self, name: str) -> Callable[..., str]:
        """The command that runs a script of workflow/scripts/ on a rule's named inputs, outputs and wildcards."""
        conda = any(method.name == "CONDA" for method in self._workflow.deployment_settings.deployment_method)
        program = ["python" if conda else sys.executable, str(self._folder / "workflow/scripts" / name), str(PACKAGE)]

        def command(wildcards: Any, input: Any, output: Any, threads: int) -> str:
            words = [*program, "--threads", str(threads)]
            for name, value in (*wildcards.items(), *input.items(), *output.items()):
                words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
            return shlex.join(words)

        return command

    def tidy(self) -> None:
        """Remove what a killed run left half written."""
        for path in list(self.plan.root.rglob(f".*{PARTIAL}")):
            remove(path)

    def succeeded(self) -> None:
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()  # Snakemake would wait a second for its rate limiter before it exits.
        asked = self._workflow.dag_settings
        whole = not (asked.until or asked.omit_from or asked.allowed_rules or set(asked.targets) - {"all"})
        print(closing_message(self.plan, self._ran(), whole, time.time() - self._started), file=sys.stderr)

    def failed(self) -> None:
        """Repeat each failed job's message, which Snakemake's own would bury."""
        for log in self._ran():
            for message in logged(log, "ERROR"):
                print(f"\ntokgraft: {message}\n(from {log})", file=sys.stderr)

    def _logs(self) -> dict[Path, int]:
        return {log: log.stat().st_mtime_ns for log in (self.plan.root / "logs").glob("*.log")}

    def _ran(self) -> list[Path]:
        """The logs of this run's jobs, in the order in which they ended."""
        logs = self._logs()
        return sorted((log for log in logs if logs[log] != self._logs_before.get(log)), key=logs.__getitem__)

    def _reopen_damaged(self) -> None:
        """Snakemake knows a folder by one file, which must not stand for others that were deleted."""
        for folder in (self.plan.root / str(size) for size in self.plan.config.sizes):
            markers = [(folder / MANIFEST, folder / MANIFEST)]
            markers += (
                [(folder / "model/.done", folder / "model/checkpoint.json")] if self.plan.config.checkpoint else []
            )
            for marker, record in markers:
                if marker.exists() and not _is_whole(record):
                    marker.unlink()

    def _lock(self) -> None:
        """The system drops this lock when the process dies, so a killed run leaves none behind."""
        RESULTS.mkdir(exist_ok=True)
        self._held = (RESULTS / ".lock").open("a")
        try:
            fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TokgraftError(
                f"Another build is running in {Path.cwd()}. Wait for it to end, or build in another folder."
            ) from None


@contextmanager
def _briefly() -> Iterator[None]:
    """Snakemake would show an error in the Snakefile with a traceback."""
    try:
        yield
    except (TokgraftError, OSError) as error:
        print(f"tokgraft: {error}", file=sys.stderr)
        raise SystemExit(1) from None


def _is_whole(record: Path) -> bool:
    try:
        return all((record.parent / name).exists() for name in read_json(record)["outputs"])
    except (FileNotFoundError, KeyError, TokgraftError):
        return False

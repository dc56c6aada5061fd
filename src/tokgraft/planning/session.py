"""The Snakefile's side of a run: start it, make each job's command, and say how it ended."""

import fcntl
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokgraft.artifact.versions import MANIFEST, RESULTS
from tokgraft.config.schema import parse
from tokgraft.config.yaml_file import check_file
from tokgraft.errors import TokgraftError
from tokgraft.planning.closing import closing_message, logged
from tokgraft.planning.fingerprint import PACKAGE
from tokgraft.planning.plan import Plan
from tokgraft.util.files import PARTIAL, read_json, remove


class Session:
    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        """Exit with a short message if anything is wrong. Cluster jobs read the Snakefile too, but change nothing."""
        self._started = time.time()
        try:
            for file in workflow.configfiles:
                check_file(Path(file))
            checked = parse(config)
            if workflow.is_main_process:
                self._lock()
            self.plan = Plan(checked)
            if workflow.is_main_process:
                self.plan.save()
                self._reopen_damaged()
        except (TokgraftError, OSError) as error:
            print(f"tokgraft: {error}", file=sys.stderr)
            raise SystemExit(1) from None
        self._logs_before = self._logs()
        self._workflow = workflow
        conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        os.environ["TOKGRAFT_CONSTRAINTS"] = str(Path(workflow.basedir) / "envs" / "constraints.txt")
        script = Path(workflow.basedir) / "workflow" / "scripts" / "stage.py"
        self._program = ["python" if conda else sys.executable, "-P", str(script), str(PACKAGE)]

    def call(self, stage: str) -> Callable[..., str]:
        """The command that passes a rule's named inputs, outputs and wildcards to the stage's function."""

        def command(wildcards: Any, input: Any, output: Any, threads: int) -> str:
            words = [*self._program, stage, "--threads", str(threads)]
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


def _is_whole(record: Path) -> bool:
    try:
        return all((record.parent / name).exists() for name in read_json(record)["outputs"])
    except (FileNotFoundError, KeyError, TokgraftError):
        return False

"""The Snakefile's side of a run: start it, make each job's command, and say how it ended."""

import os
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from tokgraft.artifact.names import MANIFEST
from tokgraft.artifact.versions import RESULTS
from tokgraft.config.schema import parse
from tokgraft.config.stages import Settings
from tokgraft.config.yaml_file import check_file
from tokgraft.errors import TokgraftError
from tokgraft.planning.closing import built, failure, partly_built
from tokgraft.planning.console import Console
from tokgraft.planning.fingerprint import PACKAGE, fingerprint
from tokgraft.planning.locks import lock_conda, lock_name
from tokgraft.planning.outcome import Outcome
from tokgraft.planning.plan import Plan
from tokgraft.util.files import PARTIAL, read_json, remove, to_json, write


class Session:
    _open: ClassVar[dict[str, Session]] = {}
    """By name. Snakemake reads a module again for each `use rule`."""

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        """Exit with a short message if anything is wrong. Cluster jobs read the Snakefile too, but change nothing."""
        self._started = time.time()
        self._workflow, self._folder = workflow, Path(str(workflow.current_basedir))
        self._is_module = not workflow.modifier.is_main_snakefile()
        self._conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        self.is_default = workflow.default_target is None
        """A workflow that imports ours keeps its own first rule as its target."""
        os.environ["TOKGRAFT_CONSTRAINTS"] = str(self._folder / "envs" / "constraints.txt")
        with _briefly():
            for file in () if self._is_module else workflow.configfiles:
                check_file(Path(file))
            checked = parse(config)
            root = str(RESULTS / checked.name)
            if workflow.modifier.path_modifier.replace_prefix(root + "/") != root + "/":
                raise TokgraftError(f"The module writes to {root}, and takes no prefix. Remove it, and set `name`.")
            if earlier := self._open.get(checked.name):
                if earlier.plan.written != checked:
                    raise TokgraftError(f"Two modules would both write to {root}. Give each its own `name`.")
                self.plan: Plan = earlier.plan
            elif workflow.is_main_process:
                self._locks = [lock_name(checked.name)]
                self.plan = Plan(checked)
                self._begin()
            else:
                self.plan = Plan(checked)

    @property
    def is_local(self) -> bool:
        """Whether the jobs run on this machine. That is known only once the Snakefile has been read."""
        return bool(self._workflow.is_main_process and self._workflow.local_exec)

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
        python = "python" if self._conda else sys.executable
        program = [python, str(self._folder / "workflow/scripts" / name), str(PACKAGE)]

        def command(wildcards: Any, input: Any, output: Any, threads: int) -> str:
            words = [*program, "--threads", str(threads)]
            for name, value in (*wildcards.items(), *input.items(), *output.items()):
                words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
            return shlex.join(words)

        return command

    def jobs_start(self) -> None:
        """The conda environment is whole by now."""
        for lock in self._locks[1:]:
            lock.close()

    def _begin(self) -> None:
        self.plan.inputs.save()
        self._reopen_damaged()
        for path in list(self.plan.root.rglob(f".*{PARTIAL}")):  # A killed run left these half written.
            remove(path)
        if self._conda and not self._is_module:
            self._locks.append(lock_conda())
        self._logs_before = self._logs()
        self._console = Console(self._workflow.output_settings, self._end)
        self._open[self.plan.config.name] = self

    def _end(self) -> None:
        if not self._is_module:
            for thread in threading.enumerate():
                if isinstance(thread, threading.Timer):
                    thread.cancel()  # Snakemake would wait a second for its rate limiter before it exits.
        if outcome := self._outcome():
            outcome.tell()
        del self._open[self.plan.config.name]
        for lock in self._locks:
            lock.close()

    def _outcome(self) -> Outcome | None:
        """Nothing if no build was meant, or if none of it is ours to tell."""
        workflow, console, ran = self._workflow, self._console, self._ran()
        only_submits = workflow.remote_execution_settings.immediate_submit
        if not console.began or workflow.dryrun or workflow.touch or only_submits:
            return None
        if not console.succeeded:
            ours = {log: said for log, said in console.failed.items() if log.parent == self.plan.root / "logs"}
            if self._is_module and not ours:
                return None
            if console.interrupted:
                return Outcome(error="Interrupted. Run the same command again to finish the build.")
            return failure(ran, ours, console.killer(), console.stray, console.causes())
        asked, seconds = workflow.dag_settings, time.time() - self._started
        limited = asked.until or asked.omit_from or asked.allowed_rules or set(asked.targets) - {"all"}
        whole = not (limited or self._is_module)
        if whole or self.plan.root / "logs/report.log" in ran:
            return built(self.plan, ran, whole, seconds)
        if self._is_module:
            return partly_built(self.plan, ran, seconds, "") if ran else None
        return partly_built(
            self.plan, ran, seconds, " Run the build without --until, --omit-from or targets to finish it."
        )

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


@contextmanager
def _briefly() -> Iterator[None]:
    """Snakemake would show an error in the Snakefile with a traceback."""
    try:
        yield
    except (TokgraftError, OSError) as error:
        Outcome(error=str(error)).tell()
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def _is_whole(record: Path) -> bool:
    try:
        return all((record.parent / name).exists() for name in read_json(record)["outputs"])
    except FileNotFoundError, KeyError, TokgraftError:
        return False

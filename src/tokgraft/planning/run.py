"""The Snakefile's side of a run: start it, make each job's command, and say how it ended."""

import csv
import fcntl
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokgraft.config import parse
from tokgraft.errors import TokgraftError
from tokgraft.files import PARTIAL, read_json, remove
from tokgraft.planning.fingerprint import PACKAGE
from tokgraft.planning.plan import Plan
from tokgraft.versions import RESULTS


class Run:
    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        """Exit with a short message if anything is wrong. Cluster jobs read the Snakefile too, but change nothing."""
        self._started = time.time()
        try:
            checked = parse(config)
            if workflow.is_main_process:
                self._lock()
            self.plan = Plan(checked)
            if workflow.is_main_process:
                self.plan.save()
        except (TokgraftError, OSError) as error:
            print(f"tokgraft: {error}", file=sys.stderr)
            raise SystemExit(1) from None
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
        root = self.plan.root
        if not (root / "summary.tsv").exists():
            return
        verdicts = read_json(self.plan.work / "verdicts.json")
        lossy = read_json(root / "summary.json")["base_is_lossy"]
        with (root / "summary.tsv").open(encoding="utf-8") as file:
            rows = {row["size"]: row for row in reversed(list(csv.DictReader(file, delimiter="\t")))}
        lines = [f"\nBuilt and verified in {time.time() - self._started:.0f} s:"]
        for size, verdict in verdicts.items():
            row = rows[size]
            short = f" of the {verdict['asked']:,} asked for" if verdict["obtained"] < verdict["asked"] else ""
            tokens = f"{int(row['tokens']):,} held-out tokens"
            if row["savings"]:
                savings = float(row["savings"])
                tokens += f", {abs(savings):.1%} {'more' if savings < 0 else 'fewer'} than the base"
                tokens += ", which drops much of the text as unknown" if lossy else ""
            lines.append(f"  {root / size}  {verdict['obtained']:,} new tokens{short}; {tokens}")
            lines += [f"  {root / size / 'model'}  the checkpoint"] if self.plan.config.checkpoint else []
        lines += dict.fromkeys(note for verdict in verdicts.values() for note in verdict["notes"])
        print("\n".join([*lines, f"Report: {root / 'report.html'}"]), file=sys.stderr)

    def failed(self) -> None:
        """Repeat each failed job's message, which Snakemake's own would bury."""
        for log in sorted((self.plan.root / "logs").glob("*.log")):
            _, failed, message = log.read_text("utf-8", "replace").partition(" ERROR ")
            if failed and log.stat().st_mtime >= self._started - 1:
                print(f"\ntokgraft: {message.rstrip()}\n(from {log})", file=sys.stderr)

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

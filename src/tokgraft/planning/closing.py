"""The last lines of a run: what was built and how to read it, or why it failed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokgraft.planning.outcome import Outcome
from tokgraft.planning.plan import Plan
from tokgraft.util.files import read_json

_ENTRY = r"^\d{{4}}-\d\d-\d\d \S+ {level} (.*?)(?=^\d{{4}}-\d\d-\d\d \S+ [A-Z]+ |\Z)"


def logged(log: Path, level: str) -> list[str]:
    entries = re.findall(_ENTRY.format(level=level), log.read_text("utf-8", "replace"), re.MULTILINE | re.DOTALL)
    return [entry.rstrip() for entry in entries]


def built(plan: Plan, ran: list[Path], whole: bool, seconds: float) -> Outcome:
    """`ran` are the logs of the jobs that ran. Without `whole`, only some rules were asked for."""
    summary, verdicts = read_json(plan.root / "summary.json"), read_json(plan.work / "verdicts.json")
    lines = [f"Built and verified in {seconds:.0f} s:" if ran else "Nothing has changed since these were built:"]
    for each in summary["sizes"]:
        size, figures = each["size"], each["sources"]["(all)"]
        folder, log = plan.root / str(size), plan.root / f"logs/checkpoint-{size}.log"
        lines.append(f"  {folder}  {describe(verdicts[str(size)], figures, summary['base_is_lossy'])}")
        if plan.config.checkpoint and (whole or log in ran):
            lines.append("; ".join([f"  {folder / 'model'}  the checkpoint", *_scores(log, folder / "model")]))
    lines.append(f"Report: {plan.root / 'report.html'}")
    notes = [*plan.inputs.notes, *_warnings(list(_current_logs(plan, ran)))]
    notes += [note for verdict in verdicts.values() for note in verdict["notes"]]
    return _noted(plan, lines, notes, whole)


def describe(verdict: dict[str, Any], figures: dict[str, Any], base_is_lossy: bool) -> str:
    """What one size gained and lost, and what that does to the held-out text."""
    asked, obtained, removed = verdict["asked"], verdict["obtained"], verdict.get("removed", 0)
    changes = f"{obtained:,} new tokens" + (f" of the {asked:,} asked for" if obtained < asked else "")
    if removed:
        gone = f"{removed:,} of the base's tokens removed, {verdict['vocab_size']:,} in all"
        changes = f"{changes}, {gone}" if asked or obtained else gone
    tokens = f"{figures['tokens']:,} held-out tokens"
    if (savings := figures["savings"]) is not None:
        share = f"{abs(savings):.1%}" if abs(savings) >= 0.0005 else "under 0.1%"
        tokens += f", {share} {'more' if savings < 0 else 'fewer'} than the base" if savings else ", as with the base"
        tokens += ", which drops much of the text as unknown" if base_is_lossy else ""
    return f"{changes}; {tokens}"


def partly_built(plan: Plan, ran: list[Path], seconds: float, advice: str) -> Outcome:
    stages = ", ".join(dict.fromkeys(log.stem.partition("-")[0] for log in ran)) or "no job"
    return _noted(plan, [f"Ran {stages} in {seconds:.0f} s.{advice}"], [*plan.inputs.notes, *_warnings(ran)])


def failure(ran: list[Path], failed: dict[Path, str], killer: str | None, stray: str, others: list[str]) -> Outcome:
    """The nearest cause: what a job logged, or else how it died, or else what Snakemake said (`others`).

    `failed` has what the executor said of each job, and `stray` is what jobs wrote beside their logs.
    """
    if said := {message: log for log in reversed(ran) for message in logged(log, "ERROR")}:
        return Outcome([f"The build failed. Its log is {next(iter(said.values()))}."], error="\n".join(said))
    if not failed:
        return Outcome(error="\n".join(others) or "The build was stopped. Run the same command again to finish it.")
    # All jobs of a group on a cluster fail together. The one to blame is the last that started, or else the one
    # of which most is known.
    log = next((log for log in reversed(ran) if log in failed), max(failed, key=lambda log: len(failed[log])))
    job = f"The job {log.stem}"
    if killer and killer != "SIGKILL":
        return Outcome(error=f"{job} was ended by {killer}. Run the same command again to finish the build.")
    if killer:
        cause = (
            f"{job} was killed ({killer}), most often for lack of memory. Use fewer --cores or a lower "
            "`sample.megabytes`, then run the same command again."
        )
        return Outcome(error=cause)
    if failed[log]:
        details = failed[log]
        remedy = (
            "Check its `mem_mb`, `runtime`, partition and account. Change them with --set-resources, and run again."
        )
    else:
        details, remedy = stray or "\n".join(others), "Put that right, then run the same command again."
    return Outcome(error="\n".join(filter(None, [f"{job} ended without a message of its own.", details, remedy])))


def _noted(plan: Plan, lines: list[str], notes: list[str], whole: bool = False) -> Outcome:
    return Outcome(lines, list(dict.fromkeys(notes)), whole, notes_file=str(plan.root / "logs/notes.txt"))


def _scores(log: Path, model: Path) -> list[str]:
    """What the job measured on the checkpoint."""
    said = logged(log, "INFO") if log.exists() else []
    return [entry.removeprefix(f"{model}, ") for entry in said if entry.startswith(f"{model}, ")]


def _warnings(logs: list[Path]) -> list[str]:
    return [warning for log in logs for warning in logged(log, "WARNING")]


def _current_logs(plan: Plan, ran: list[Path]) -> Iterator[Path]:
    """What an earlier run's job said still holds if its result is in use. A folder is moved only once, though."""
    counted = range(sum(share < 1 for _, share in plan.groups))
    numbers = {"ingest": range(len(plan.groups)), "count": counted, "segment": plan.shards}
    removes = plan.config.mode != "add"
    optional = {"checkpoint": plan.config.checkpoint, "count": removes, "cull": removes}
    for log in sorted((plan.root / "logs").glob("*.log"), key=lambda log: log.stat().st_mtime_ns):
        stage, _, number = log.stem.partition("-")
        planned = optional.get(stage, True)
        if log in ran or (
            planned and stage != "publish" and (not number or int(number) in numbers.get(stage, plan.config.sizes))
        ):
            yield log

"""The last lines of a run: what was built, and whatever changes how to read it."""

import re
from collections.abc import Iterator
from pathlib import Path

from tokgraft.planning.plan import Plan
from tokgraft.util.files import read_json

_ENTRY = r"^\d{{4}}-\d\d-\d\d \S+ {level} (.*?)(?=^\d{{4}}-\d\d-\d\d \S+ [A-Z]+ |\Z)"


def logged(log: Path, level: str) -> list[str]:
    entries = re.findall(_ENTRY.format(level=level), log.read_text("utf-8", "replace"), re.MULTILINE | re.DOTALL)
    return [entry.rstrip() for entry in entries]


def closing_message(plan: Plan, ran: list[Path], whole: bool, seconds: float) -> str:
    """`ran` are the logs of the jobs that ran. Without `whole`, only some rules were asked for."""
    stages = list(dict.fromkeys(log.stem.partition("-")[0] for log in ran))
    if "report" not in stages and not (whole and stages):
        rest = "" if whole else " Run the build without --until, --omit-from or targets to finish it."
        return "\n".join([f"\nRan {', '.join(stages) or 'no job'} in {seconds:.0f} s.{rest}", *_warnings(ran)])

    summary, verdicts = read_json(plan.root / "summary.json"), read_json(plan.work / "verdicts.json")
    lines = [f"\nBuilt and verified in {seconds:.0f} s:"]
    for built in summary["sizes"]:
        size, figures = built["size"], built["sources"]["(all)"]
        verdict, folder = verdicts[str(size)], plan.root / str(size)
        short = f" of the {verdict['asked']:,} asked for" if verdict["obtained"] < verdict["asked"] else ""
        tokens = f"{figures['tokens']:,} held-out tokens"
        if (savings := figures["savings"]) is not None:
            tokens += f", {abs(savings):.1%} {'more' if savings < 0 else 'fewer'} than the base"
            tokens += ", which drops much of the text as unknown" if summary["base_is_lossy"] else ""
        lines.append(f"  {folder}  {verdict['obtained']:,} new tokens{short}; {tokens}")
        if plan.config.checkpoint and (whole or plan.root / f"logs/checkpoint-{size}.log" in ran):
            lines.append(f"  {folder / 'model'}  the checkpoint")
    lines.append(f"Report: {plan.root / 'report.html'}")
    notes = [*plan.inputs.notes, *_warnings(list(_current_logs(plan, ran)))]
    notes += [note for verdict in verdicts.values() for note in verdict["notes"]]
    return "\n".join([*lines, *(f"Note: {note}" for note in dict.fromkeys(notes))])


def _warnings(logs: list[Path]) -> list[str]:
    return [warning for log in logs for warning in logged(log, "WARNING")]


def _current_logs(plan: Plan, ran: list[Path]) -> Iterator[Path]:
    """What an earlier run's job said still holds if its result is in use. A folder is moved only once, though."""
    numbers = {"ingest": range(len(plan.groups)), "segment": plan.shards}
    for log in sorted((plan.root / "logs").glob("*.log"), key=lambda log: log.stat().st_mtime_ns):
        stage, _, number = log.stem.partition("-")
        planned = stage != "checkpoint" or plan.config.checkpoint
        if log in ran or (
            planned and stage != "publish" and (not number or int(number) in numbers.get(stage, plan.config.sizes))
        ):
            yield log

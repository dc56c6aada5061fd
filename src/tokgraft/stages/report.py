"""Held-out savings by size."""

from pathlib import Path

from tokgraft.corpus import shards
from tokgraft.files import read_json, write
from tokgraft.verdict import Measured, Verdict


def report(verdicts: Path, measured: Path, summary: Path) -> None:
    found, streams = read_json(verdicts, dict[int, Verdict]), shards.load(measured, Measured)
    lines = ["size\tnew_tokens\ttokens\tbase_tokens\tsavings"]
    for size, verdict in found.items():
        tokens = len(streams.sizes[size].ids) // 4
        base = len(streams.base.ids) // 4 if streams.base else None
        lines.append(
            f"{size}\t{verdict.obtained}\t{tokens}\t{base or ''}\t{f'{1 - tokens / base:.4f}' if base else ''}"
        )
    write(summary, "".join(line + "\n" for line in lines).encode())

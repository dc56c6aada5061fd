"""What the report says about the checkpoints."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokgraft.model.judgement import TEXTS, verdict
from tokgraft.model.record import Calibration, Quality, Reply, read_record, replies_beside
from tokgraft.util.files import read_json


@dataclass(frozen=True)
class Judged:
    rows: list[tuple[str, str, str, str]]
    """The kind of text, a figure's name, and its values for the base and for the result."""
    verdict: str | None
    calibration: Calibration | None
    replies: list[Reply]


def judged(model: Path, folder: Path, passages: bool) -> Judged | None:
    """Of the checkpoint in `model`, if it was measured. `folder` is its tokenizer among the working files."""
    record, replies = read_record(model), replies_beside(folder)
    if record is None or not record.quality:
        return None
    rows = [(TEXTS[name].capitalize(), *row) for name, quality in record.quality.items() for row in _rows(quality)]
    quoted = read_json(replies, list[Reply]) if passages and replies.exists() else []
    return Judged(rows, verdict(record), record.calibration, quoted)


def _rows(quality: Quality) -> Iterator[tuple[str, str, str]]:
    if quality.kl is not None:
        yield "KL", "0", f"{quality.kl:.3f}"
        yield "Agreement", "100%", f"{quality.agreement:.1%}"
    if quality.distance is not None:
        yield "Distance", "0", f"{quality.distance:.3f}"
    if quality.bits_per_byte is not None:
        yield "Bits per byte", f"{quality.base_bits_per_byte:.3f}", f"{quality.bits_per_byte:.3f}"
    if wrote := quality.writing:
        yield "Base tokens a step", "1", f"{wrote.per_step:.2f} of a possible {wrote.best_per_step:.2f}"
        yield "Surprise", f"{wrote.base_surprise:.3f}", f"{wrote.surprise:.3f}"
        yield f"Of {wrote.replies} replies, looping", str(wrote.base_looping), str(wrote.looping)
        yield f"Of {wrote.replies} replies, broken UTF-8", str(wrote.base_broken), str(wrote.broken)

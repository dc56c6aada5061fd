"""`model/checkpoint.json`: how a checkpoint was made."""

from msgspec import Struct

FILE = "checkpoint.json"
RUNNING = ("new_tokens_run", "old_outputs_kept")
"""The checks that run the model."""


class Scores(Struct, frozen=True):
    """Bits per byte on one text."""

    base: float | None
    before: float
    after: float


class Calibration(Struct, frozen=True):
    task: str
    steps: int
    seconds: float
    kept: bool
    """False if the trained rows were worse on held-out text, and were dropped."""
    bits_per_byte: dict[str, Scores]


class Checks(Struct, frozen=True):
    passed: list[str]
    not_run: dict[str, str]
    """Each with the reason."""


class Record(Struct, frozen=True):
    tokenizer_version: str
    recipe: str
    """A hash of all that the checkpoint was made from."""
    rows: int
    tied: bool
    input: str
    output: str
    calibration: Calibration | None
    outputs: dict[str, str]
    """The SHA-256 of each file as it was written, by its path within the folder."""
    checks: Checks | None = None

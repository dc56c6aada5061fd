"""`model/checkpoint.json`: how a checkpoint was made."""

from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from tokgraft.errors import TokgraftError
from tokgraft.util.files import read_json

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
    """False if the training made held-out text worse, and was dropped."""
    bits_per_byte: dict[str, Scores]
    tokens: int = 0
    """So many went through the whole model."""
    adapted: bool = False
    """Whether the weights of the layers changed."""
    read_only: list[int] = []
    """The learned tokens that the model did not learn well enough to write."""

    def beside_base(self, measured: dict[str, Quality]) -> Self:
        """With the base's bits per byte, which an edited model can't give: it may lack some of the base's rows."""
        bases = {name: quality.base_bits_per_byte for name, quality in measured.items()}
        scores = {name: replace(each, base=bases.get(name)) for name, each in self.bits_per_byte.items()}
        return replace(self, bits_per_byte=scores)


class Writing(Struct, frozen=True):
    """What a model wrote after some prompts. The counts are of replies."""

    replies: int
    per_step: float
    """Base tokens for each decoding step."""
    best_per_step: float
    """The same, had it written its text as the tokenizer encodes it."""
    base_surprise: float
    surprise: float
    """The base's bits per byte on its own replies, and on the result's."""
    base_looping: int
    looping: int
    base_broken: int
    broken: int


class Quality(Struct, frozen=True, omit_defaults=True):
    """A model against its base, on one kind of text. `docs/calibration.md` defines the figures."""

    base_bits_per_byte: float | None = None
    bits_per_byte: float | None = None
    kl: float | None = None
    agreement: float | None = None
    writing: Writing | None = None
    distance: float | None = None


class Reply(Struct, frozen=True):
    """It quotes the user's text, so it goes into the report and never into the model's folder."""

    prompt: str
    base: str
    result: str


def replies_beside(folder: Path) -> Path:
    """Where the replies of a size's model are kept. `folder` is its tokenizer among the build's working files."""
    return folder.with_name(f"{folder.name}-replies.json")


class Training(Struct, frozen=True):
    """What a trainer needs, to train the new rows."""

    new_ids: list[int]
    embeddings: str
    head: str | None
    """The names of modules. A head that is tied to the embeddings has none."""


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
    quality: dict[str, Quality] = {}
    training: Training | None = None


def read_record(folder: Path) -> Record | None:
    try:
        record: Record = read_json(folder / FILE, Record)
    except FileNotFoundError, TokgraftError:
        return None
    return record

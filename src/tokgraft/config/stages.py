"""The settings of each stage. A rule in `workflow/rules/` fills one in, and its script reads it back."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from tokgraft.config.groups import (
    BaseOptions,
    Boundaries,
    CheckpointOptions,
    Method,
    Mode,
    Runtime,
    Sampling,
    Segmenter,
    Special,
    Template,
    TrainerOptions,
)
from tokgraft.config.sources import InputFile, Source


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """A stage runs again when its settings change, so they hold nothing that it doesn't use."""


class BaseSettings(Settings, frozen=True):
    path: Path | None
    options: BaseOptions
    method: Method
    open: bool
    base_score: float
    trainer: TrainerOptions | None
    runtime: Runtime | None


class IngestSettings(Settings, frozen=True):
    files: dict[int, InputFile]
    sampling: Sampling
    heldout_share: float


class SampleSettings(Settings, frozen=True):
    sources: list[Source]
    sampling: Sampling
    split: bool


class SegmentSettings(Settings, frozen=True):
    segmenter: Segmenter
    marks: list[str]
    scripts: list[str]
    open: bool
    split_digits: bool
    runtime: Runtime | None


class TrainSettings(Settings, frozen=True):
    most: int
    fewest: int
    boundaries: Boundaries
    method: Method
    trainer: TrainerOptions | None
    candidates: Path | None
    rescore_han_only: bool
    required_terms: tuple[str, ...]
    protect: tuple[InputFile, ...]
    min_documents: int
    max_words: int | None
    segmenter: Segmenter


class CountSettings(Settings, frozen=True):
    files: list[InputFile]
    runtime: Runtime | None


class CullSettings(Settings, frozen=True):
    mode: Mode
    learned: int
    protect: tuple[InputFile, ...]
    required_terms: tuple[str, ...]
    chat_template: str | None
    replaced: tuple[str, ...]


class ReindexSettings(Settings, frozen=True):
    mode: Mode
    within: int
    total: bool
    specials: tuple[str, ...]


class InjectSettings(Settings, frozen=True):
    specials: list[Special]
    template: Template | str | None
    chat_template: str | None
    runtime: Runtime | None
    mode: Mode


class MapSettings(Settings, frozen=True):
    copies: dict[str, str]
    dense_length: int | None
    respelled: bool


class BaselineSettings(Settings, frozen=True):
    specials: tuple[str, ...]
    runtime: Runtime | None
    base_path: Path | None
    base_options: BaseOptions


class VerifySettings(Settings, frozen=True):
    sizes: list[int]
    expect: dict[int, str]
    total: bool
    method: Method
    specials: tuple[str, ...]
    required_terms: tuple[str, ...]
    protect: tuple[InputFile, ...]
    changed: tuple[str, ...]
    mode: Mode
    within: int
    replaced: tuple[str, ...]


class PublishSettings(Settings, frozen=True):
    provenance: dict[str, Any]


class ReportSettings(Settings, frozen=True):
    name: str
    config: dict[str, Any]
    segmenter: Segmenter
    passages: bool
    method: Method
    base_path: Path | None
    min_documents: int


class ModelSettings(Settings, frozen=True):
    weights: Path
    options: CheckpointOptions
    digests: list[str]
    protect: tuple[InputFile, ...]
    runtime: Runtime | None
    public: bool

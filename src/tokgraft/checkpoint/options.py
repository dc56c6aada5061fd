"""The `checkpoint` key of the config."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckpointOptions:
    calibrate: bool = False

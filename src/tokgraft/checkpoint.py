"""Fit a loaded model to a built tokenizer, and train its new rows. Needs torch."""

from tokgraft.model.handover import peft_config
from tokgraft.model.memory import extend

__all__ = ["extend", "peft_config"]

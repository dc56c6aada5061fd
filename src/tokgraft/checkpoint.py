"""Fit a loaded model to a built tokenizer. Needs torch."""

from tokgraft.model.memory import extend

__all__ = ["extend"]

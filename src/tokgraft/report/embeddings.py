"""What new ids cost in the base's model."""

from pathlib import Path

from msgspec import Struct

from tokgraft.config.groups import Mode
from tokgraft.util.text import read_settings

_WIDTHS = ("embedding_size", "hidden_size", "n_embd", "d_model", "dim")


class Embeddings(Struct, frozen=True):
    rows: int
    width: int
    tied: bool
    bytes_each: int = 4

    def megabytes(self, parameters: int) -> float:
        return parameters * self.bytes_each / 1e6


def parameters(model: Embeddings | None, vocab_size: int, mode: Mode = "add") -> int | None:
    """Those that a vocabulary of this size adds, or fewer than none for a trim. The model's spare rows are free."""
    if model is None:
        return None
    rows = {"add": max(vocab_size - model.rows, 0), "replace": 0, "trim": vocab_size - model.rows}[mode]
    return rows * model.width * (1 if model.tied else 2)


def embeddings_of(base: Path | None) -> Embeddings | None:
    """From the model's `config.json`, if the base has one that says."""
    config = read_settings(base / "config.json") if base else {}
    config |= config.get("text_config") or {}
    rows, width = config.get("vocab_size"), next(filter(None, map(config.get, _WIDTHS)), None)
    if not isinstance(rows, int) or not isinstance(width, int):
        return None
    half = str(config.get("dtype") or config.get("torch_dtype")).endswith("16")
    return Embeddings(rows, width, bool(config.get("tie_word_embeddings", True)), 2 if half else 4)

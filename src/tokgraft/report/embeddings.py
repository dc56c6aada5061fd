"""What new ids cost in the base's model."""

from pathlib import Path

from msgspec import Struct

from tokgraft.util.text import read_settings

_WIDTHS = ("embedding_size", "hidden_size", "n_embd", "d_model", "dim")


class Embeddings(Struct, frozen=True):
    rows: int
    width: int
    tied: bool


def parameters(model: Embeddings | None, vocab_size: int) -> int | None:
    """Those that a vocabulary of this size adds. The model's spare rows are free."""
    return max(vocab_size - model.rows, 0) * model.width * (1 if model.tied else 2) if model else None


def embeddings_of(base: Path | None) -> Embeddings | None:
    """From the model's `config.json`, if the base has one that says."""
    config = read_settings(base / "config.json") if base else {}
    config |= config.get("text_config") or {}
    rows, width = config.get("vocab_size"), next(filter(None, map(config.get, _WIDTHS)), None)
    if not isinstance(rows, int) or not isinstance(width, int):
        return None
    return Embeddings(rows, width, bool(config.get("tie_word_embeddings", True)))

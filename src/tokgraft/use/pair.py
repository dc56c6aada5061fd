"""A tokenizer for a model's input, and another for its output."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tokgraft.use.tokenizer import Tokenizer


@dataclass(frozen=True)
class TokenizerPair:
    source: Tokenizer
    target: Tokenizer

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str]) -> Self:
        return cls(Tokenizer.from_pretrained(Path(folder, "source")), Tokenizer.from_pretrained(Path(folder, "target")))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        self.source.save_pretrained(Path(folder, "source"))
        self.target.save_pretrained(Path(folder, "target"))

    def __call__(self, text: Any, text_target: Any = None, **options: Any) -> Any:
        """Encode `text` with the source, and `text_target` with the target as `labels`."""
        encoded = self.source(text, **options)
        if text_target is not None:
            encoded["labels"] = self.target(text_target, **options)["input_ids"]
        return encoded

    def decode(self, ids: Any, **options: Any) -> Any:
        return self.target.decode(ids, **options)

    def batch_decode(self, sequences: Any, **options: Any) -> Any:
        return self.target.batch_decode(sequences, **options)

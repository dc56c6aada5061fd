"""Build tokenizers reproducibly, on top of a pretrained one or from scratch."""

import importlib

TYPE_CHECKING = False  # Every job imports this module, so it loads nothing, not even `typing`.
if TYPE_CHECKING:
    from tokgraft.errors import TokgraftError
    from tokgraft.use.nemo import NemoTokenizer
    from tokgraft.use.pair import TokenizerPair
    from tokgraft.use.tokenizer import Tokenizer

__all__ = ["NemoTokenizer", "Tokenizer", "TokenizerPair", "TokgraftError"]
_MODULES = {
    "NemoTokenizer": "use.nemo",
    "Tokenizer": "use.tokenizer",
    "TokenizerPair": "use.pair",
    "TokgraftError": "errors",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

"""Build tokenizers reproducibly, on top of a pretrained one or from scratch."""

import importlib

TYPE_CHECKING = False  # Every job imports this module, so it loads nothing, not even `typing`.
if TYPE_CHECKING:
    from tokgraft.api import Result, build
    from tokgraft.errors import TokgraftError
    from tokgraft.planning.launch import SNAKEFILE
    from tokgraft.use.nemo import NemoTokenizer
    from tokgraft.use.pair import TokenizerPair
    from tokgraft.use.tokenizer import Tokenizer

__all__ = ["SNAKEFILE", "NemoTokenizer", "Result", "Tokenizer", "TokenizerPair", "TokgraftError", "build"]
_MODULES = {
    "SNAKEFILE": "planning.launch",
    "NemoTokenizer": "use.nemo",
    "Result": "api",
    "Tokenizer": "use.tokenizer",
    "TokenizerPair": "use.pair",
    "TokgraftError": "errors",
    "build": "api",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

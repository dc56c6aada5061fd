"""The libraries whose versions can change what a build makes."""

import functools
from importlib import metadata

_LIBRARIES = ("sentencepiece", "tokenizers", "transformers", "rjieba", "jieba", "numpy", "regex", "tiktoken")


@functools.cache
def libraries() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}

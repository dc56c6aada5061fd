"""The libraries whose versions can change what a build makes."""

import functools
import unicodedata
from importlib import metadata

_LIBRARIES = ("sentencepiece", "tokenizers", "transformers", "rjieba", "jieba", "numpy", "regex", "tiktoken")


@functools.cache
def libraries() -> dict[str, str]:
    """Python counts by its tables of Unicode, which say what a letter is and how text is normalised."""
    return {name: metadata.version(name) for name in _LIBRARIES} | {"unicodedata": unicodedata.unidata_version}

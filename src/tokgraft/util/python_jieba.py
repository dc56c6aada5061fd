"""The Python engine of jieba, loaded quietly."""

import logging
from typing import Any


def python_jieba() -> Any:
    """A Python jieba of our own, which trusts no cache file that others can write."""
    import jieba

    jieba.setLogLevel(logging.WARNING)
    engine = jieba.Tokenizer()
    engine.FREQ, engine.total = engine.gen_pfdict(engine.get_dict_file())
    engine.initialized = True
    return engine

"""Run Python-bound work on several cores, sharing what is loaded already."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_function: Callable[[Any], Any]


def forked_map(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Only items and results are copied. The last item starts first, since it tends to be the largest."""
    if min(workers, len(items)) == 1:
        return list(map(function, items))
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "true")  # Unset, tokenizers warns at every fork.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(workers, len(items)), context, _adopt, (function,)) as pool:
        return list(pool.map(_call, items[::-1]))[::-1]


def _adopt(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Its threads don't survive a fork.


def _call(item: Any) -> Any:
    return _function(item)

"""Run Python-bound work on several cores, sharing what is loaded already."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from typing import Any

from tokgraft.util.progress import Progress

_function: Callable[[int], Any]


def forked_map[T, R](function: Callable[[T], R], items: Sequence[T], workers: int, what: str = "") -> list[R]:
    """Only results are copied. The last item starts first, since it tends to be the largest.

    With `what`, a long run says how much of that is done.
    """

    def all_of(results: Iterable[R]) -> list[R]:
        return list(Progress().over(results, len(items), what) if what else results)

    if min(workers, len(items)) <= 1:
        return all_of(map(function, items))
    here = len(items) <= workers + 1  # Then the last is done in this process, where tokenizers has its threads.
    away = len(items) - here
    with forked_pool(min(workers, len(items)) - here, lambda at: function(items[at])) as pool:
        return all_of(chain(map(function, items[away:]), pool.map(_call, range(away)[::-1])))[::-1]


def forked_pool(workers: int, shared: Callable[[int], Any] = id) -> ProcessPoolExecutor:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "true")  # Unset, tokenizers warns at every fork.
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (shared,))


def _adopt(function: Callable[[int], Any]) -> None:
    global _function
    _function = function
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Its threads don't survive a fork.


def _call(at: int) -> Any:
    return _function(at)

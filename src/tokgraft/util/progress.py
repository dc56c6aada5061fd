"""Progress lines for long stages."""

import logging
import time
from collections.abc import Iterable, Iterator

log = logging.getLogger("tokgraft")


class Progress:
    """Says how far a stage has come, at most every few seconds, and nothing if it is quick."""

    def __init__(self, seconds: float = 5) -> None:
        self._seconds = seconds
        self._next = time.monotonic() + seconds

    def over[T](self, items: Iterable[T], total: int, what: str) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            self(f"{done / total:.0%} of {what}")
            yield item

    def __call__(self, message: str) -> None:
        if time.monotonic() >= self._next:
            log.info("%s", message)
            self._next = time.monotonic() + self._seconds

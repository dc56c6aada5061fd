"""Progress lines for long stages."""

import logging
import time

log = logging.getLogger("tokgraft")


class Progress:
    """Says how far a stage has come, at most every few seconds, and nothing if it is quick."""

    def __init__(self, seconds: float = 5) -> None:
        self._seconds = seconds
        self._next = time.monotonic() + seconds

    def __call__(self, message: str) -> None:
        if time.monotonic() >= self._next:
            log.info("%s", message)
            self._next = time.monotonic() + self._seconds

"""One build at a time for each name. The system drops a lock when its process dies, so a killed run leaves none."""

import fcntl
from pathlib import Path
from typing import IO

from tokgraft.artifact.versions import RESULTS
from tokgraft.errors import TokgraftError


def lock_name(name: str) -> IO[str]:
    """The lock holds until the file is closed."""
    try:
        return _lock(f"{name}.lock", fcntl.LOCK_NB)
    except BlockingIOError:
        raise TokgraftError(
            f"Another build is running in {Path.cwd()} under the name {name}. Wait for it to end, or change `name`."
        ) from None


def lock_conda() -> IO[str]:
    """Wait for it. Builds share their conda environment, and Snakemake deletes one that it finds half made."""
    return _lock("conda", 0)


def _lock(name: str, flags: int) -> IO[str]:
    (RESULTS / ".locks").mkdir(parents=True, exist_ok=True)
    file = (RESULTS / ".locks" / name).open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | flags)
    except OSError:
        file.close()
        raise
    return file

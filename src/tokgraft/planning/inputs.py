"""Find the user's files, and learn each fact about them only once."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from tokgraft.config.sources import InputFile, Source
from tokgraft.errors import TokgraftError
from tokgraft.planning.matching import column_of, match
from tokgraft.util.files import digest, read_json, to_json, write

T = TypeVar("T")


class Inputs:
    """Remembers slow answers between runs, each under all that it depends on."""

    def __init__(self, memory: Path) -> None:
        self._memory = memory
        self._old: dict[str, Any] = read_json(memory) if memory.exists() else {}
        self._new: dict[str, Any] = {}
        self.digests: dict[str, str] = {}
        """Of every file asked about."""
        self.notes: list[str] = []
        """For the closing message."""

    def recall(self, key: object, compute: Callable[[], T]) -> T:
        name = hashlib.sha256(to_json(key)).hexdigest()
        if name not in self._new:
            self._new[name] = self._old[name] if name in self._old else compute()
        answer: T = self._new[name]
        return answer

    def save(self) -> None:
        if self._new != self._old:
            write(self._memory, to_json(self._new))

    def digest(self, path: Path) -> str:
        """Any write changes a file's ctime, even if its date is set back afterwards."""
        try:
            status = path.stat()
            key = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            return self.recall(key, lambda: digest(path))
        except OSError as error:
            raise TokgraftError(
                f"{path} can't be read: {error.strerror}. Check the path and its permissions."
            ) from None

    def file(self, path: Path) -> str:
        self.digests[str(path)] = self.digest(path)
        return self.digests[str(path)]

    def files(self, key: str, sources: Iterable[Source], without: Iterable[InputFile] = ()) -> list[InputFile]:
        """The files of the entries under `key`. Those in `without` are left out, unless nothing else remains."""
        found = [InputFile(path, self.file(path), source) for path, source in match(key, sources, self.notes)]
        aside = [(file.path.resolve(), file) for file in without]
        places = {place for place, _ in aside}
        columns = {(place, column_of(file.path, file.source)) for place, file in aside}

        def is_aside(file: InputFile) -> bool:
            place, named = file.path.resolve(), file.path == Path(file.source.path).expanduser()
            return place in places and (not named or (place, column_of(file.path, file.source)) in columns)

        kept = [file for file in found if not (aside and is_aside(file))] or found
        for path in sorted({file.source.path for file in found} - {file.source.path for file in kept}):
            self.notes.append(f"{path} is in `heldout` too, so it is left out of `{key}`.")
        return kept

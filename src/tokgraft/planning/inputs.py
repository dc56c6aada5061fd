"""Find the user's files, and learn each fact about them only once."""

import hashlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tokgraft.config.sources import InputFile, Source
from tokgraft.corpus.hub_data import shown
from tokgraft.errors import TokgraftError
from tokgraft.planning.matching import column_of, match
from tokgraft.planning.pins import Pins
from tokgraft.util.files import digest, read_json, to_json, write


class Inputs:
    """Remembers slow answers between runs, each under all that it depends on."""

    def __init__(self, memory: Path, lock: Path | None = None) -> None:
        """`lock` keeps the commits of data sets on the hub."""
        self._memory = memory
        self._old: dict[str, Any] = read_json(memory) if memory.exists() else {}
        self._new: dict[str, Any] = {}
        self.digests: dict[str, str] = {}
        """Of every file asked about."""
        self.notes: list[str] = []
        """For the closing message."""
        self.pins = Pins(lock, self.recall)

    def recall[T](self, key: object, compute: Callable[[], T]) -> T:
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
        found = [self._input(path, source) for path, source in match(key, sources, self.notes, self.pins)]
        aside = [(file.path.resolve(), file) for file in without]
        places = {place for place, _ in aside}
        columns = {(place, column_of(file.path, file.source)) for place, file in aside}

        def is_aside(file: InputFile) -> bool:
            place, named = file.path.resolve(), file.path == self.pins.path(file.source.path)
            return place in places and (not named or (place, column_of(file.path, file.source)) in columns)

        kept = [file for file in found if not (aside and is_aside(file))] or found
        for path in sorted({file.source.path for file in found} - {file.source.path for file in kept}):
            self.notes.append(f"{path} is in `heldout` too, so it is left out of `{key}`.")
        if key == "corpus":
            self._note_test_splits(kept)
        return kept

    def _note_test_splits(self, files: list[InputFile]) -> None:
        """A whole data set is easily named, and then tokens are learned from the text that is to judge the model."""
        words = [(file, set(re.split("[^a-z]+", "/".join(file.path.parts[-2:]).lower()))) for file in files]
        trained = {file.source for file, own in words if "train" in own}
        tests = {
            file.source: file for file, own in words if file.source in trained and own & {"train", "test"} == {"test"}
        }
        for source, file in tests.items():
            self.notes.append(
                f"{source.path} has a test split, {shown(file.path)}, and tokens are learned from it too. To avoid "
                "that, name only the training files, or list the test files under `heldout`."
            )

    def _input(self, path: Path, source: Source) -> InputFile:
        if path not in self.pins.facts:
            return InputFile(path, self.file(path), source)
        self.digests[shown(path)], size = self.pins.facts[path]
        return InputFile(path, self.digests[shown(path)], source, size)

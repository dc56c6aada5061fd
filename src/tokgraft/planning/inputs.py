"""Find the user's files, and learn each fact about them only once."""

import glob
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from tokgraft.errors import TokgraftError
from tokgraft.files import digest, read_json, to_json, write
from tokgraft.settings import InputFile, Source
from tokgraft.versions import RESULTS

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
        """Each matched file once. Those in `without` are left out, unless nothing else remains."""
        found: dict[Path, InputFile] = {}
        for source in sources:
            for path in _expand(key, source.path):
                found.setdefault(path.resolve(), InputFile(path, self.file(path), source))
        excluded = {file.path.resolve() for file in without}
        return [file for place, file in found.items() if place not in excluded] or list(found.values())


def _expand(key: str, pattern: str) -> list[Path]:
    named = Path(pattern).expanduser()
    files = []
    for path in [named] if named.exists() else map(Path, sorted(glob.glob(str(named), recursive=True))):
        inside = sorted(glob.glob("**", root_dir=path, recursive=True)) if path.is_dir() else [""]
        files += [file for name in inside if not (file := path / name).is_dir()]
    results = RESULTS.absolute()
    if not named.absolute().is_relative_to(results):
        files = [file for file in files if not file.absolute().is_relative_to(results)]
    if not files:
        raise TokgraftError(f"{key}: no file matches {pattern}. Check the path; it starts from {Path.cwd()}.")
    if special := next((file for file in files if not file.is_file()), None):
        raise TokgraftError(f"{key}: {special} is a pipe, a device or a broken link. Name an ordinary file.")
    return files

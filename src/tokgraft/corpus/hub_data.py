"""Data sets on the Hugging Face hub. Their files are listed at one commit, and streamed."""

import glob
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, Self

from tokgraft.errors import TokgraftError, first_line
from tokgraft.util.hub_timeout import cap_hub_timeout

_ADDRESS = re.compile(r"hf://?datasets/([\w.-]+/[\w.-]+)(?:@(refs/\w+/[\w-]+|[^/]+))?(?:/(.*))?")
"""As a `Path`, an address keeps only one of its two slashes."""
_BLOCK = 4 << 20


def is_remote(path: str | Path) -> bool:
    return str(path).startswith("hf:/")


def shown(path: Path) -> str:
    return str(Address.parse(path) if is_remote(path) else path)


@dataclass(frozen=True)
class Address:
    """A data set, or a file, a folder or a glob in it."""

    repo: str
    revision: str
    inside: str

    @classmethod
    def parse(cls, path: str | Path) -> Self:
        if not (found := _ADDRESS.fullmatch(str(path))):
            raise TokgraftError(f"{path} is no data set's address. Write hf://datasets/OWNER/NAME[@REVISION][/FILES].")
        return cls(found[1], (found[2] or "main").replace("%2F", "/"), (found[3] or "").strip("/"))

    def __str__(self) -> str:
        return f"hf://datasets/{self.repo}@{self.revision}/{self.inside}".rstrip("/")

    @property
    def name(self) -> str:
        return self.inside.rpartition("/")[2]

    def commit(self) -> str:
        from huggingface_hub import HfApi

        with self._asking():
            return str(HfApi().dataset_info(self.repo, revision=self.revision).sha)

    def listing(self) -> dict[str, list[Any]]:
        """The hash and the size of each file in the whole data set."""
        from huggingface_hub import HfApi
        from huggingface_hub.hf_api import RepoFile

        with self._asking():
            tree = HfApi().list_repo_tree(self.repo, recursive=True, revision=self.revision, repo_type="dataset")
            files = [file for file in tree if isinstance(file, RepoFile)]
        return {file.path: [file.lfs.sha256 if file.lfs else file.blob_id, file.size] for file in files}

    def covers(self, file: str) -> bool:
        from fsspec.utils import glob_translate

        if not glob.has_magic(self.inside) or file == self.inside:
            return f"{file}/".startswith(f"{self.inside}/".lstrip("/"))
        return any(re.match(glob_translate(pattern), file) for pattern in (self.inside, f"{self.inside}/**"))

    def open(self, mode: Literal["rb"], /) -> IO[bytes]:
        from huggingface_hub import HfFileSystem

        with self._asking():
            return io.BufferedReader(_Download(self, HfFileSystem().open(str(self), "rb", block_size=_BLOCK)))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        cap_hub_timeout()
        try:
            yield
        except Exception as error:  # The hub's errors, and those of its HTTP client.
            reason = first_line(error)[:200]
            raise TokgraftError(
                f"The Hugging Face hub did not give {self} ({reason}). Check the name, the revision and the network, "
                "run `hf auth login` for a gated data set, or name a local copy."
            ) from None


class _Download(io.RawIOBase):
    """Tells a failure of the network from a damaged file, whichever library is reading."""

    def __init__(self, address: Address, file: IO[bytes]) -> None:
        self._address, self._file = address, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with self._address._asking():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

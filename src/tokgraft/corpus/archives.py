"""The files in a zip or tar archive. Nothing is ever unpacked under a name that the archive gives."""

import logging
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Literal

from tokgraft.corpus.kinds import data_among, extension, kind_of, left_out
from tokgraft.errors import TokgraftError
from tokgraft.util.text import File, damaged, decompressed, other_kind

log = logging.getLogger("tokgraft")

MAX_BYTES = 4_000_000_000
"""Unpacked."""
MAX_FILES = 200_000


@dataclass(frozen=True)
class Member:
    archive: File
    held: zipfile.ZipFile
    entry: zipfile.ZipInfo

    @property
    def name(self) -> str:
        return PurePosixPath(self.entry.filename).name

    def open(self, mode: Literal["rb"], /) -> IO[bytes]:
        try:
            return self.held.open(self.entry)
        except (RuntimeError, zipfile.BadZipFile) as error:  # A password, or a method such as Deflate64.
            reason = "it needs a password" if self.entry.flag_bits & 1 else error
            raise TokgraftError(
                f"{self} can't be opened ({reason}). Unpack the archive, and list its folder."
            ) from None

    def __str__(self) -> str:
        return f"{self.archive}/{self.entry.filename}"


def members(archive: File) -> Iterator[Member]:
    """The data files, in the order in which they would be read from the unpacked folder."""
    with ExitStack() as stack:
        if extension(archive.name) == "zip":
            held = stack.enter_context(opened_zip(archive, stack.enter_context(archive.open("rb"))))
            _check_size(archive, sum(entry.file_size for entry in held.infolist()), len(held.infolist()))
        else:
            held = stack.enter_context(zipfile.ZipFile(stack.enter_context(tempfile.TemporaryFile()), "w"))
            _copy_tar(archive, held)
        entries = {PurePosixPath(entry.filename): entry for entry in held.infolist() if not entry.is_dir()}
        shown = sorted((path for path in entries if not any(map(_is_hidden, path.parts))), key=str)
        kept = [path for path in data_among(shown) if kind_of(path.name) != "archive"]
        if not kept:
            others = f", only files such as {shown[0]}" if shown else ""
            raise TokgraftError(f"{archive} holds no text data{others}. Unpack it, and list the files that do.")
        if names := sorted(map(str, set(shown).difference(kept))):
            log.warning("%s To use one of them, unpack the archive.", left_out(str(archive), names))
        for path in kept:
            yield Member(archive, held, entries[path])


def opened_zip(path: File, file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise (file.seek(0) == 0 and file.read(2) != b"PK" and other_kind(path)) or damaged(path, error) from None


@contextmanager
def seekable(path: File) -> Iterator[IO[bytes]]:
    """For formats that are read out of order. Each step back in a packed file would unpack it again."""
    if not isinstance(path, Member):
        with path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as copy:
        with path.open("rb") as file:
            try:
                shutil.copyfileobj(file, copy)
            except Exception as error:  # Each decompressor has its own error type.
                raise damaged(path, error) from None
        copy.seek(0)
        yield copy


def _copy_tar(archive: File, copy: zipfile.ZipFile) -> None:
    """A packed tar can be read only in its own order, so its files go into a temporary zip."""
    size = 0
    with decompressed(archive) as file, tarfile.open(fileobj=file, mode="r|", ignore_zeros=True) as tar:
        for count, entry in enumerate(tar, 1):
            _check_size(archive, size := size + entry.size, count)
            if entry.isfile() and (content := tar.extractfile(entry)):
                name = entry.name.encode(errors="replace").decode()
                with copy.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(content, target)
            elif not entry.isdir():
                log.warning("%s holds links or special files, which are left out.", archive)


def _check_size(archive: File, size: int, count: int) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        raise TokgraftError(
            f"{archive} is too large: an archive may hold {MAX_BYTES / 1e9:g} GB in {MAX_FILES:,} files. "
            "Unpack it and list its folder, which may be of any size."
        )


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__MACOSX"

"""NeMo's `.nemo`: a tar of a config, weights and a tokenizer. It is read where it lies, and never extracted."""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import yaml

from tokgraft.errors import TokgraftError
from tokgraft.formats.sniffing import is_archive

CONFIG = "model_config.yaml"
WEIGHTS = "model_weights.ckpt"
INSIDE = "nemo:"
"""Starts a setting that names a file of the archive."""

_LARGEST = 1 << 28
"""Bytes of a config or a tokenizer, which are read whole."""


class _Loader(yaml.SafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    pass


for _each in (_Loader, _Dumper):  # NeMo reads with OmegaConf, for which `1e-3` is a number.
    _each.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d[\d_]*(\.[\d_]*)?[eE][-+]?\d+$"), list("-+0123456789")
    )


@dataclass(frozen=True)
class Archive:
    path: Path
    tar: tarfile.TarFile
    members: dict[str, tarfile.TarInfo]
    """The plain files. A link could lead out of the archive."""

    def stream(self, name: str) -> IO[bytes]:
        if name not in self.members or not (stream := self.tar.extractfile(self.members[name])):
            raise damaged(self.path, f"it holds no {name}")
        return stream

    def read(self, name: str) -> bytes:
        if name in self.members and self.members[name].size > _LARGEST:
            raise damaged(self.path, f"its {name} is too large")
        return self.stream(name).read()

    def config(self) -> dict[str, Any]:
        try:
            config = yaml.load(self.read(CONFIG), _Loader)
            sound = isinstance(config, dict) and not _repeats(config, set())
        except yaml.YAMLError, ValueError, RecursionError:
            sound = False
        if not sound or not isinstance(config := config.get("model", config), dict):
            raise damaged(self.path, f"its {CONFIG} is no config")
        return config

    def tokenizer_model(self) -> bytes:
        """Archives of early releases name the file by the path that it once had, or not at all."""
        settings = self.config().get("tokenizer")
        kind = str(settings.get("type")).lower() if isinstance(settings, dict) else None
        if not isinstance(settings, dict) or kind != "bpe" or "custom_tokenizer" in settings:
            has = {None: "no tokenizer", "agg": "a tokenizer for each language", "wpe": "a WordPiece tokenizer"}
            raise TokgraftError(
                f"{self.path} has {has.get(kind, 'a tokenizer of its own kind')}, and tokgraft needs a single "
                "SentencePiece model. Use another model."
            )
        return self.read(PurePosixPath(str(settings.get("model_path") or "tokenizer.model").removeprefix(INSIDE)).name)


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    try:
        with path.open("rb") as file, tarfile.open(fileobj=file) as tar:
            yield Archive(path, tar, {str(PurePosixPath(each.name)): each for each in tar if each.isreg()})
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise damaged(path, str(error).partition("\n")[0].rstrip(":")) from None


def model_bytes(path: Path) -> bytes:
    """The SentencePiece model that a file is, or holds."""
    if not is_archive(path):
        return path.read_bytes()
    with opened(path) as archive:
        return archive.tokenizer_model()


def damaged(path: Path, reason: str) -> TokgraftError:
    return TokgraftError(f"{path} is not a whole NeMo archive: {reason}. Fetch it again, or run `git lfs pull`.")


def write_archive(path: Path, config: dict[str, Any], files: Mapping[str, IO[bytes]]) -> None:
    """The headers hold no owner or date, so the same files give the same bytes."""
    text = yaml.dump(config, Dumper=_Dumper, allow_unicode=True, sort_keys=False, encoding="utf-8")
    with tarfile.open(path, "w") as tar:
        for name, stream in {CONFIG: io.BytesIO(text), **files}.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            tar.addfile(member, stream)


def _repeats(value: object, seen: set[int]) -> bool:
    """NeMo writes no aliases, with which a small file can stand for an endless tree."""
    if not isinstance(value, dict | list) or not value:
        return False
    if id(value) in seen:
        return True
    seen.add(id(value))
    return any(_repeats(each, seen) for each in (value.values() if isinstance(value, dict) else value))

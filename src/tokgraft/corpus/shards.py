"""What the corpus stages hand to one another."""

from pathlib import Path

import msgspec
from msgspec import Struct

from tokgraft.corpus.reservoir import Document
from tokgraft.util.files import write


class Tally(Struct):
    documents: int = 0
    bytes: int = 0

    def add(self, size: int, documents: int = 1) -> None:
        self.documents += documents
        self.bytes += size


class Ingested(Struct, frozen=True):
    """The samples of some files, and for each file how much it held."""

    training: list[Document]
    heldout: list[Document]
    read: dict[int, Tally]
    empty: dict[int, Tally]


class Turn(Struct, frozen=True, array_like=True, gc=False):
    """Where in which chat a text stands."""

    chat: int
    start: int
    role: str


class Passage(Struct, frozen=True):
    """Neighbouring documents of one source. Training counts them `weight` times."""

    source: str
    weight: float
    documents: list[str]
    numbers: list[tuple[int, int]] = []
    """For `min_documents`: each text's first number and how many it counts as. Equal documents share theirs."""
    turns: dict[int, Turn] = {}
    """By their places in `documents`, the texts that are from chats. `sampling.conversations` puts them together."""


class Packed(Struct, frozen=True, array_like=True):
    """A passage as base tokens."""

    weight: float
    symbols: bytes
    """uint32 places in the alphabet, where 0 is a cut that no token may cross."""
    starts: bytes
    """For each symbol, a byte that says whether a word starts there."""
    edges: bytes
    """uint32 places where a document starts."""
    numbers: bytes
    """Those documents' uint32 numbers."""


class Segmented(Struct, frozen=True):
    alphabet: list[str]
    passages: list[Packed]


def save(path: Path, value: object) -> None:
    write(path, msgspec.msgpack.encode(value))


def load[T](path: Path, shape: type[T]) -> T:
    return msgspec.msgpack.decode(path.read_bytes(), type=shape)

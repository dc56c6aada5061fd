"""A seeded sample in bounded memory that doesn't depend on how the reading was divided."""

import math
from collections.abc import Iterable

from msgspec import Struct

_SMALLEST = 64
"""A document counts as at least this many bytes, so that tiny ones can't exhaust memory."""


class Document(Struct, frozen=True, order=True, array_like=True, gc=False):
    priority: float
    file: int
    row: int
    size: int
    text: str


class Reservoir:
    """Keeps the documents of lowest priority until they fill the budget."""

    def __init__(self, megabytes: float, count: int | None = None) -> None:
        self.budget, self.count = megabytes * 1e6, count
        self.threshold = math.inf
        """No document of higher priority will be kept."""
        self._documents: list[Document] = []
        self._size = 0

    def add(self, document: Document) -> None:
        self._documents.append(document)
        self._size += max(document.size, _SMALLEST)
        if self._size > 1.5 * self.budget + 1e6:
            self._trim()

    def extend(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self.add(document)

    def documents(self) -> list[Document]:
        """The sample, in the order in which it was read."""
        if self._size >= self.budget or self.count:
            self._trim()
        return sorted(self._documents, key=lambda document: (document.file, document.row))

    def _trim(self) -> None:
        self._documents.sort()
        self._size = 0
        for kept, document in enumerate(self._documents, 1):
            self._size += max(document.size, _SMALLEST)
            if self._size >= self.budget or kept == self.count:
                del self._documents[kept:]
                self.threshold = document.priority
                return

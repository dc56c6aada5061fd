"""A seeded sample in bounded memory that doesn't depend on how the reading was divided."""

import math
from collections.abc import Iterable

from msgspec import Struct

from tokgraft.corpus.records import Span

_SMALLEST = 64
"""A document counts as at least this many bytes, so that tiny ones can't exhaust memory."""


class Document(Struct, frozen=True, order=True, array_like=True, gc=False):
    priority: float
    file: int
    row: int
    size: int
    text: str
    spans: tuple[Span, ...] = ()


class Reservoir:
    """Keeps the documents of lowest priority until they fill the budget. With `distinct`, one copy of each."""

    def __init__(self, megabytes: float, count: int | None = None, distinct: bool = False) -> None:
        self.budget, self.count, self._distinct = megabytes * 1e6, count, distinct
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
        if self._size >= self.budget or self.count or self._distinct:
            self._trim()
        return sorted(self._documents, key=lambda document: (document.file, document.row))

    def _trim(self) -> None:
        self._documents.sort()
        if self._distinct:
            self._documents = without_repeats(self._documents)
        self._size = 0
        for kept, document in enumerate(self._documents, 1):
            self._size += max(document.size, _SMALLEST)
            if self._size >= self.budget or kept == self.count:
                del self._documents[kept:]
                self.threshold = document.priority
                return


def without_repeats(documents: Iterable[Document]) -> list[Document]:
    firsts: dict[str, Document] = {}
    for document in documents:
        firsts.setdefault(document.text, document)
    return list(firsts.values())

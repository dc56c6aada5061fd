"""The text that a model is trained and measured on."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tokgraft.config.groups import Runtime
from tokgraft.config.sources import InputFile
from tokgraft.corpus import shards as store
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.sampling import conversations
from tokgraft.corpus.shards import Passage
from tokgraft.families.presegment import prepare
from tokgraft.util.files import to_json

Chat = Sequence[dict[str, str]]
Render = Callable[[Chat], str]
"""Puts a chat into a model's template."""

_FORMAT = 3
"""Part of every recipe. Raise it when the same inputs are to give another model."""
_QUESTION = 600
"""The most characters in a chat that serves as a prompt."""


@dataclass(frozen=True)
class Material:
    documents: Sequence[str]
    measured: Mapping[str, Sequence[str]]
    """The documents that are never trained on: `heldout`, and perhaps `protected`."""
    chats: Sequence[Chat] = ()
    turns: frozenset[int] = field(default_factory=frozenset)
    """The places of the documents that are turns of those chats."""
    questions: Sequence[Chat] = ()
    """Held-out chats, up to their first reply."""

    @classmethod
    def load(cls, shards: list[Path], heldout: Path, protect: tuple[InputFile, ...], runtime: Runtime | None) -> Self:
        passages = [passage for shard in shards for passage in store.load(shard, list[Passage])]
        aside = store.load(heldout, list[Passage])
        measured = {"heldout": _documents(aside, runtime), "protected": read_all(protect)}
        if runtime:
            return cls(_documents(passages, runtime), measured)
        spoken = (at in passage.turns for passage in passages for at in range(len(passage.documents)))
        turns = frozenset(place for place, is_turn in enumerate(spoken) if is_turn)
        questions = [each for each in map(_question, conversations(aside)) if each]
        return cls(_documents(passages, None), measured, conversations(passages), turns, questions)

    def texts(self, render: Render | None) -> Sequence[str]:
        """What to train on. Chats are whole where there is a template for them."""
        if render is None:
            return self.documents
        return [*(text for at, text in enumerate(self.documents) if at not in self.turns), *map(render, self.chats)]

    def recipe(self, *others: object) -> str:
        """A hash of this text, and of all else that something is made from."""
        return hashlib.sha256(to_json([_FORMAT, others, self.documents, self.measured, self.chats], -1)).hexdigest()


def _documents(passages: list[Passage], runtime: Runtime | None) -> list[str]:
    return [prepare(text, runtime) if runtime else text for passage in passages for text in passage.documents]


def _question(chat: Chat) -> Chat:
    opening = chat[: next((at for at, turn in enumerate(chat) if turn["role"] == "assistant"), None)]
    return opening if sum(len(turn["content"]) for turn in opening) <= _QUESTION else ()

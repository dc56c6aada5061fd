"""A built folder: the tokenizer, its id map, and the lists that go beside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec

from tokgraft.artifact import names, versions
from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.mapping import map_added
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.vocab import Vocab
from tokgraft.formats import stored
from tokgraft.util.files import read_folder, to_json

DENSE_LENGTH = 32


@dataclass(frozen=True)
class Artifact:
    vocab: Vocab
    idmap: IdMap
    dense_length: int | None = None
    unknown: list[str] = field(default_factory=list)
    """A line for each character of the corpus that has no token."""
    manifest: bytes | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (beside := lineage(folder)):
            raise TokgraftError(
                f"{folder} has no {names.MAPPING}. Name a folder that tokgraft built: results/<name>/<size>."
            )
        built = cls.of(stored.load(folder), beside)
        for fault in built.idmap.faults(built.vocab.tokens):
            raise TokgraftError(f"{folder / names.MAPPING} does not fit its tokenizer: {fault}. Build it again.")
        return built

    @classmethod
    def of(cls, vocab: Vocab, beside: Mapping[str, bytes]) -> Self:
        """From a tokenizer and the `lineage` of its folder."""
        dense = msgspec.json.decode(beside.get(names.DENSE_MAPPING, b"null"))
        length = None if dense is None else len(dense[0]) if dense else DENSE_LENGTH
        unknown = beside.get(names.UNKNOWN, b"").decode().split("\n")[1:-1]
        idmap = IdMap.parse(beside[names.MAPPING], len(vocab.tokens))
        return cls(vocab, idmap, length, unknown, beside.get(names.MANIFEST))

    def grown(self, vocab: Vocab) -> Self:
        """With a tokenizer that has other settings, or more tokens at its end."""
        known = tuple(f"U+{ord(token):04X}\t" for token in vocab.tokens[len(self.vocab.tokens) :] if len(token) == 1)
        unknown = [line for line in self.unknown if not line.startswith(known)]
        return replace(self, vocab=vocab, idmap=map_added(vocab, self.vocab, self.idmap), unknown=unknown)

    def files(self) -> dict[str, bytes]:
        """The manifest is among them only if it describes these very bytes."""
        files = self.vocab.files() | self.vocab.listings() | {names.MAPPING: self.idmap.to_json()}
        if self.dense_length:
            vocab, length = self.vocab, self.dense_length
            pad = self.idmap.kept[vocab.ids[filler := vocab.role("pad") or vocab.role("eos") or vocab.unknown or ""]]
            padding = [pad if pad >= 0 else vocab.ids[filler]] * length
            files[names.DENSE_MAPPING] = to_json([(row.base_ids + padding)[:length] for row in self.idmap.rows], -1)
        if self.unknown:
            files[names.UNKNOWN] = "\n".join(["code_point\tcharacter\tcount", *self.unknown, ""]).encode()
        if self.manifest and msgspec.json.decode(self.manifest)["version"] == versions.version_of(files):
            files[names.MANIFEST] = self.manifest
        return files


def has_version(folder: Path, version: str) -> bool:
    """A manifest of format 1 may hold the hash of a `vocab.txt` that listed the special tokens without a role too."""
    if versions.version_in(folder) == version:
        return True
    vocab = stored.load(folder)
    skipped = {vocab.unknown, *map(vocab.role, spm.ROLES)}
    listed = spm.nemo_lines(token for token in vocab.tokens if token and token not in skipped)
    return versions.version_of(read_folder(folder) | {names.NEMO_PIECES: listed}) == version


def unknown_lines(vocab: Vocab, missing: Mapping[str, int]) -> list[str]:
    """`missing` counts the characters that the base lacks. Most frequent first."""
    absent = [piece for piece in missing if piece not in vocab.ids] if vocab.unknown and not vocab.byte_tokens else []
    absent.sort(key=lambda piece: (-missing[piece], piece))
    return [f"U+{ord(piece[-1]):04X}\t{piece!r}\t{missing[piece]}" for piece in absent]


def lineage(folder: Path) -> dict[str, bytes]:
    """The files of a built folder that say where its tokens came from."""
    present = [name for name in names.BESIDE_TOKENIZER if (folder / name).is_file()] if stored.is_built(folder) else []
    return {name: (folder / name).read_bytes() for name in present}

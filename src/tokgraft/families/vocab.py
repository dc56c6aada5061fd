"""What all families share: a tokenizer's files in memory, and the edits that keep them in step."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from tokgraft.errors import TokgraftError
from tokgraft.families import classes, spm
from tokgraft.families.learned import Learned
from tokgraft.families.merge_paths import MergePaths
from tokgraft.util.files import to_json, write_folder

Json = dict[str, Any]

ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
CONTROL_TOKENS = "tokgraft_control_tokens"
"""The key of `tokenizer_config.json` that lists the tokens which no text produces."""
_EDGE = 4
"""Characters at each end of a token, by which `near` judges it."""
_PIPELINE = frozenset(["normalizer", "pre_tokenizer", "post_processor", "decoder"])


class Vocab(ABC):
    """An immutable tokenizer. The model's vocabulary holds every id, added tokens included.

    A *piece* is a token as the vocabulary spells it (`▁the`, `Ġthe`, `##ing`).
    """

    merging: ClassVar[bool] = False
    """Whether a token can be reached only by merging two others."""
    scoring: ClassVar[bool] = False
    """Whether the pieces' `scores` decide how a text is cut."""
    whole_words: ClassVar[bool] = False
    """Whether a word is one token or unknown, and is never made of parts."""

    def __init__(self, spec: Json, config: Json, proto: spm.Model | None = None) -> None:
        self.spec, self.config, self.proto = spec, config, proto

    # What each family says for itself

    @abstractmethod
    def spell(self, piece: str) -> bytes:
        """The text that an ordinary piece stands for, with a leading space where it has one."""

    @abstractmethod
    def piece(self, text: bytes) -> str:
        """The inverse of `spell`."""

    @abstractmethod
    def graft(self, learned: Sequence[Learned]) -> Self:
        """Append tokens, so that text which uses none of them keeps its ids."""

    def opened(self) -> Self:
        """Loosen the pre-tokenizer, without changing any ids, so that new tokens can cross spaces."""
        return self

    @property
    def cost_of_opening(self) -> str | None:
        """What a user gives up with `opened`, as a clause. None where a build has no reason to offer that."""
        return None

    def for_phrases(self) -> Self:
        """Make sure that tokens with a space inside will decode."""
        return self

    def missing(self, characters: Iterable[str]) -> list[str]:
        """The pieces that would spare these normalised characters from becoming bytes or unknown."""
        return []

    def join(self, pieces: Iterable[str]) -> str:
        return "".join(pieces)

    def joinable(self, piece: str, open: bool) -> tuple[int, int]:
        """Bit masks for a piece's two ends. Neighbours may join where their masks meet."""
        return 1, 1

    def forms(self, term: str) -> list[str]:
        """The pieces that make `term` one token, alone and after a space."""
        return list(dict.fromkeys(self._pre_token(text, term) for text in (term, " " + term)))

    def parts(self, text: bytes) -> list[int]:
        """The ids that spell `text` in the middle of a document."""
        return [token.id for token in self.backend.model.tokenize(self.piece(text))]

    def parts_of_all(self, texts: Sequence[bytes]) -> list[list[int]]:
        """`parts` of each, without loading the whole vocabulary."""
        near = self.near(map(self.piece, texts))
        return [[self.ids[near.tokens[id]] for id in near.parts(text)] for text in texts]

    def symbols(self, piece: str) -> list[str]:
        """The pieces that the model makes of `piece`, where a missing character is one of them."""
        return [token.value for token in self.backend.model.tokenize(piece)]

    @cached_property
    def taken(self) -> set[str]:
        """Pieces that must not be learned."""
        return set(self.tokens)

    @cached_property
    def scores(self) -> dict[str, float]:
        """The scores of the ordinary pieces, in a `scoring` family."""
        return {}

    def rescored(self, scores: dict[str, float]) -> Self:
        return self

    def hidden(self, tokens: set[str]) -> Self:
        """Keep the model from making these pieces out of text."""
        return self

    def guarded(self, controls: set[str]) -> Self:
        """Keep the text of these control tokens from the model, where it would match it in spite of `hidden`."""
        return self

    @cached_property
    def rounds_apart(self) -> bool:
        """Whether SentencePiece and tokenizers can break a tie between two encodings differently."""
        return False

    def ties(self, one: list[int], other: list[int]) -> bool:
        """Whether two encodings of a text differ only by such a tie."""
        return False

    def fused(self, ids: list[int]) -> list[int]:
        """The ids with one for each run of unknown text, where tokenizers gives several and SentencePiece one."""
        return ids

    def needs(self, token: str) -> list[str]:
        """The tokens that must stay as long as this ordinary one does: those that merge into it, or its characters."""
        parts = self._merge_paths.last_step(token) if self.merging else self._characters(token)
        return [part for part in parts if part != token and part in self.ids]

    def is_spare(self, token: str) -> bool:
        """Whether an ordinary token is only a slot for later use."""
        return False

    def is_dead(self, token: str) -> bool:
        """Whether the pre-tokenizer keeps all text from an ordinary token."""
        return self.is_spare(token)

    def commonness(self) -> dict[str, int]:
        """Each token's place by how common it was in the base's training text, as far as the files tell."""
        if self.scoring:
            return {token: place for place, token in enumerate(sorted(self.scores, key=lambda t: -self.scores[t]))}
        # Trainers hand out ids in the order of the merges, but a file may have been sorted, or a merge put off.
        made = dict.fromkeys(map("".join, self.merges))
        return self.ids | {token: min(place + 256, self.ids[token]) for place, token in enumerate(made)}

    def legible(self, token: str) -> bytes:
        """The token as a message shows it."""
        return token.encode()

    # Looking at it

    @cached_property
    def tokens(self) -> list[str]:
        vocab = self.spec["model"]["vocab"]
        return list(vocab) if list(vocab.values()) == list(range(len(vocab))) else sorted(vocab, key=vocab.get)

    @cached_property
    def ids(self) -> dict[str, int]:
        vocab: dict[str, int] = self.spec["model"]["vocab"]
        return vocab

    @cached_property
    def merges(self) -> list[Sequence[str]]:
        """`stored.load` leaves them as JSON, since most stages only pass them on."""
        merges = self.spec["model"].get("merges", [])
        return list(
            msgspec.json.decode(merges, type=list[tuple[str, str]]) if isinstance(merges, msgspec.Raw) else merges
        )

    @cached_property
    def added(self) -> dict[str, Json]:
        """The tokens that are matched in text before the model runs."""
        return {token["content"]: token for token in self.spec["added_tokens"]}

    @cached_property
    def unknown(self) -> str | None:
        unknown: str | None = self.spec["model"].get("unk_token")
        return unknown

    @cached_property
    def byte_tokens(self) -> set[str]:
        return set(spm.BYTES) & self.ids.keys() if self.spec["model"].get("byte_fallback") else set()

    @cached_property
    def unmatched(self) -> set[str]:
        """Control tokens that only a program can insert."""
        return set(self.config.get(CONTROL_TOKENS, ()))

    @cached_property
    def reserved(self) -> set[str]:
        """Tokens that are not ordinary pieces, and so are never part of a new one."""
        typed = {piece.piece for piece in self.proto.pieces if piece.type != spm.NORMAL} if self.proto else set()
        return typed | self.added.keys() | self.byte_tokens | self.unmatched | {*filter(None, [self.unknown])}

    def kind(self, token: str) -> str:
        if token in self.added:
            return "special" if self.added[token]["special"] else "user_defined"
        return "control" if token in self.unmatched else "byte" if token in self.byte_tokens else "ordinary"

    def is_control(self, token: str) -> bool:
        """Whether some format never produces the token from text."""
        return token in self.unmatched or bool(self.proto and self.proto.pieces[self.ids[token]].type == spm.CONTROL)

    def role(self, name: str) -> str | None:
        token: str | None = self.config.get(f"{name}_token")
        return token

    @property
    def transcribes(self) -> bool:
        """Whether it belongs to a CTC model or a transducer."""
        return classes.transcribes(self.config)

    @property
    def blank(self) -> str | None:
        """The token for "nothing here" of such a model in transformers. In NeMo that output is no token."""
        if not classes.is_parakeet(self.config):
            return None
        return "<blank>" if "<blank>" in self.added else self.role("pad")

    def text(self, token: str) -> bytes:
        """The text that any token stands for."""
        if token in self.byte_tokens:
            return bytes([int(token[3:5], 16)])
        return token.encode() if token in self.reserved else self.spell(token)

    def spell_all(self, pieces: Sequence[str]) -> list[bytes]:
        return list(map(self.spell, pieces))

    def continues_from(self, other: Vocab) -> bool:
        """Whether it has all of the other's tokens, at their ids."""
        return self.tokens[: len(other.tokens)] == other.tokens

    @cached_property
    def backend(self) -> Tokenizer:
        try:
            return Tokenizer.from_buffer(msgspec.json.encode(self.spec | {"truncation": None, "padding": None}))
        except ValueError as error:
            raise TokgraftError(f"This is not a valid tokenizer.json ({error}). Mend it or fetch it again.") from None

    @cached_property
    def processor(self) -> SentencePieceProcessor | None:
        return spm.processor(self.proto) if self.proto else None

    @cached_property
    def pipeline(self) -> Tokenizer:
        """The normaliser and pre-tokenizer alone, which load at once."""
        model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
        parts = {key: self.spec[key] for key in ("normalizer", "pre_tokenizer")}
        return Tokenizer.from_buffer(msgspec.json.encode(parts | {"model": model}))

    @property
    def has_model(self) -> bool:
        """Whether there is a SentencePiece model beside `tokenizer.json`."""
        return self.proto is not None

    @cached_property
    def model_pieces(self) -> list[spm.Piece]:
        return spm.pieces_of(self.proto) if self.proto else []

    def normalizes_apart(self, text: str) -> bool:
        """Whether SentencePiece's rule makes something of the text that `tokenizer.json` does not."""
        if not (self.proto and self.processor and self.proto.normalizer_spec.precompiled_charsmap):
            return False
        return bool(self.processor.normalize(text) != "".join(self.pre_tokens(text)))

    @property
    def marks_word_ends(self) -> bool:
        """Whether the model has `treat_whitespace_as_suffix`, which `tokenizer.json` can't express."""
        return bool(self.proto and self.proto.trainer_spec.treat_whitespace_as_suffix)

    @property
    def has_template(self) -> bool:
        return self.spec["post_processor"] is not None

    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the template puts before and after a text."""
        sample = self.backend.encode("a")
        text = [at for at, added in enumerate(sample.special_tokens_mask) if not added]
        return sample.ids[: text[0]], sample.ids[text[-1] + 1 :]

    @cached_property
    def named(self) -> set[str]:
        """The tokens that the settings or the template name."""
        sample = self.backend.encode("a", "a")
        framing = {self.tokens[id] for id, added in zip(sample.ids, sample.special_tokens_mask, strict=True) if added}
        roles = {token for key, token in self.config.items() if key.endswith("_token") and isinstance(token, str)}
        return framing | roles & self.ids.keys()

    def cuts_like(self, loaded: Tokenizer, texts: Iterable[str]) -> bool:
        """Whether `loaded` has the same kind of model, and hands it these texts in the same parts."""
        spec = msgspec.json.decode(loaded.to_str())
        other = self.edited(normalizer=spec["normalizer"], pre_tokenizer=spec["pre_tokenizer"])
        same_model = spec["model"]["type"] == self.spec["model"]["type"]
        return same_model and all(other.pre_tokens(text) == self.pre_tokens(text) for text in texts)

    @property
    def preprocesses(self) -> bool:
        """Whether anything but the marking of spaces happens to text before the model sees it."""
        marking = all(step.get("prepend", step.get("content")) == spm.SPACE for step in steps(self.spec["normalizer"]))
        return self.spec["pre_tokenizer"] is not None or not marking

    def normalize(self, text: str) -> str:
        return self.pipeline.normalizer.normalize_str(text) if self.spec["normalizer"] else text

    def pre_tokens(self, text: str) -> list[str]:
        text = self.normalize(text)
        if self.spec["pre_tokenizer"] is None:
            return [text]
        return [piece for piece, _ in self.pipeline.pre_tokenizer.pre_tokenize_str(text)]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [each.ids for each in self.backend.encode_batch_fast(texts, add_special_tokens=False)]

    # Editing it

    def edited(self, **changes: Any) -> Self:
        """A copy with some top-level keys of `tokenizer.json` replaced."""
        config = self.config if _PIPELINE.isdisjoint(changes) else classes.plain(self.config)
        return type(self)(self.spec | changes, config, self.proto)

    def with_merges_decoded(self) -> Self:
        return self.edited(model=self.spec["model"] | {"merges": self.merges}) if self.merging else self

    def without_class(self) -> Self:
        """A copy that transformers loads exactly as `tokenizer.json` has it."""
        return self.with_config(classes.plain(self.config))

    def configured(self, **changes: Any) -> Self:
        return self.with_config(self.config | changes)

    def with_config(self, config: Json) -> Self:
        return type(self)(self.spec, config, self.proto)

    def merges_for(self, pieces: Sequence[str]) -> list[tuple[str, str]]:
        """Every way to make these new pieces from one another and the ordinary ones."""
        parts = self.ids | dict.fromkeys(pieces)  # Copying a dict is several times as quick as making a set.
        for token in self.reserved.difference(pieces):
            parts.pop(token, None)
        return all_merges(pieces, parts)

    def extended(self, pieces: Sequence[spm.Piece], **model: Any) -> Self:
        """Append pieces to the vocabulary of each format."""
        model = self.spec["model"] | {"vocab": self._vocab_with(pieces)} | model
        return type(self)(self.spec | {"model": model}, self.config, self.proto and spm.extended(self.proto, pieces))

    def renumbered(self, order: Sequence[str]) -> Self:
        """Keep only the tokens of `order`, at the ids of their places there, wherever a file stores an id."""
        ids = {token: id for id, token in enumerate(order)}
        added = [token | {"id": ids[name]} for name, token in self.added.items() if name in ids]
        spec = self.spec | {"model": self._model_in(ids), "added_tokens": sorted(added, key=lambda token: token["id"])}

        def moved(id: int) -> int:
            return ids[self.tokens[id]]

        spec["post_processor"] = self.spec["post_processor"] and _with_ids(self.spec["post_processor"], moved)
        if padding := self.spec.get("padding"):
            spec["padding"] = padding | {"pad_id": moved(padding["pad_id"])}
        config = dict(self.config)
        for key, value in self.config.items():
            if key in ("additional_special_tokens", CONTROL_TOKENS):
                config[key] = [token for token in value if token in ids]
            elif key.endswith("_token_id") and isinstance(value, int) and 0 <= value < len(self.tokens):
                config[key] = moved(value)
        return type(self)(spec, config, self.proto and spm.reordered(self.proto, map(self.ids.__getitem__, order)))

    def near(self, pieces: Iterable[str]) -> Self:
        """One that cuts these pieces into the same tokens, under other ids, and is loaded several times as fast.

        A token can be left out if its start or its end is in none of them. The one with the lowest score stays, since
        the score of unknown text follows from it.
        """
        if not (self.merging or self.scoring):
            return self
        text = "".join(pieces)
        seen = {text[at : at + _EDGE] for at in range(len(text))}
        seen |= {edge[:length] for edge in seen for length in range(2, _EDGE)}
        needed = self.reserved | {min(self.scores, key=self.scores.__getitem__, default=None)}
        kept = [t for t in self.tokens if (t[:_EDGE] in seen and t[-_EDGE:] in seen) or len(t) == 1 or t in needed]
        bare = self.with_merges_decoded().edited(post_processor=None, padding=None)
        return bare.with_config({CONTROL_TOKENS: self.unmatched}).renumbered(kept)

    def files(self) -> dict[str, bytes]:
        classes.check_kept(self.config)
        files = {"tokenizer.json": to_json(self.spec, indent=-1), "tokenizer_config.json": to_json(self.config)}
        return files | self.model_files()

    def model_files(self) -> dict[str, bytes]:
        """The SentencePiece model alone, if there is one."""
        return {"tokenizer.model": self.proto.SerializeToString()} if self.proto else {}

    def listings(self) -> dict[str, bytes]:
        """The model's pieces and scores, for people to read, and the list without which NeMo refuses a folder."""
        if not self.proto:
            return {}
        return {"tokenizer.vocab": spm.vocab_file(self.proto), "vocab.txt": spm.nemo_file(self.proto)}

    def save(self, folder: Path) -> None:
        write_folder(folder, self.files())

    @cached_property
    def _merge_paths(self) -> MergePaths:
        return MergePaths(self.merges)

    def _characters(self, token: str) -> list[str]:
        return list(token)

    def _vocab_with(self, pieces: Sequence[spm.Piece]) -> Any:
        vocab = self.spec["model"]["vocab"]
        return vocab | {piece: id for id, (piece, _, _) in enumerate(pieces, len(vocab))}

    def _model_in(self, ids: dict[str, int]) -> Json:
        model: Json = self.spec["model"] | {"vocab": ids}
        if "merges" in model and len(ids) < len(self.ids):
            model["merges"] = [(a, b) for a, b in self.merges if b in ids and a in ids and a + b in ids]
        return model

    def _pre_token(self, text: str, term: str) -> str:
        pieces = self.pre_tokens(text)
        if len(pieces) == 1:
            return pieces[0]
        shown = " | ".join(self.spell(piece).decode(errors="replace") for piece in pieces)
        rule = msgspec.json.encode(self.spec["pre_tokenizer"]).decode()
        raise TokgraftError(
            f"The required term {term!r} can't be one token: the base's pre-tokenizer cuts it into {shown}. "
            "List it under `special_tokens`, remove it or, if you haven't, try `boundaries: open`, which lifts most "
            f"cuts but those at digits. The rule is {rule[:400]}{'...' * (len(rule) > 400)}"
        )


def steps(component: Json | None) -> list[Json]:
    """The steps of a normaliser or pre-tokenizer, with nested sequences flattened."""
    if component is None:
        return []
    if component["type"] != "Sequence":
        return [component]
    inner = component.get("pretokenizers") or component.get("normalizers") or []
    return list(itertools.chain.from_iterable(map(steps, inner)))


def _with_ids(processor: Json, moved: Callable[[int], int]) -> Json:
    """A post-processor stores each of its tokens with its id."""
    match processor:
        case {"type": "Sequence", "processors": inner}:
            return processor | {"processors": [_with_ids(each, moved) for each in inner]}
        case {"type": "TemplateProcessing", "special_tokens": tokens}:
            renamed = {name: each | {"ids": list(map(moved, each["ids"]))} for name, each in tokens.items()}
            return processor | {"special_tokens": renamed}
        case {"sep": (sep, sep_id), "cls": (cls, cls_id)}:
            return processor | {"sep": (sep, moved(sep_id)), "cls": (cls, moved(cls_id))}
    return processor


def all_merges(pieces: Iterable[str], vocabulary: Container[str]) -> list[tuple[str, str]]:
    """Every way to make each piece from two others. With these, tokenizers merges as SentencePiece does."""
    return [
        (piece[:at], piece[at:])
        for piece in pieces
        for at in range(1, len(piece))
        if piece[:at] in vocabulary and piece[at:] in vocabulary
    ]


def substrings(pieces: Iterable[str]) -> set[str]:
    return {piece[start:end] for piece in pieces for end in range(len(piece) + 1) for start in range(end)}


def in_merge_order(learned: Iterable[Learned]) -> list[str]:
    return [token.piece for token in sorted(learned, key=lambda token: token.order)]

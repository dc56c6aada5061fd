"""Text to ids and back, without transformers. The class, the NeMo adapter and the commands all run on this."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import msgspec
import tokenizers
from sentencepiece import SentencePieceProcessor, set_random_generator_seed

from tokgraft.config.groups import Runtime
from tokgraft.errors import TokgraftError
from tokgraft.families import presegment, spm
from tokgraft.families.agreement import any_of, doubtful, separators
from tokgraft.families.editing import MODEL_DECIDES, hiding
from tokgraft.families.frame import Frame
from tokgraft.families.presegment import AS_DEBERTA
from tokgraft.families.registry import recognise
from tokgraft.families.to_spm import pieces_model
from tokgraft.families.vocab import Json, Vocab

if TYPE_CHECKING:
    from tokgraft.families.chunks import Chunks

Ids = list[int]
Span = tuple[int, int]
Encoder = Callable[[list[str], Json], list[Ids]]

_CHARACTERS_PER_THREAD = 4000
_LARGE = 10_000
"""Characters in a batch from which words repeat enough to be worth finding."""
_MARKS = str.maketrans("▂▃", " \n")
_IMPORTED_BY = os.getpid()
_BLANK = re.compile(r"\s*")


@dataclass(frozen=True)
class Sampler:
    """`alpha` smooths a unigram model's choice among its `nbest_size` best, or is BPE's chance to drop a merge."""

    alpha: float
    nbest_size: int = -1


class Codec:
    """Gives the ids of `tokenizer.json`, from SentencePiece wherever the two are sure to agree."""

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab
        self.runtime = presegment.runtime_of(vocab.config)
        self._model_decides = bool(vocab.proto and vocab.config.get(MODEL_DECIDES))
        self._as_deberta = bool(vocab.config.get(AS_DEBERTA))

    def __reduce__(self) -> tuple[Callable[..., Codec], tuple[Any, ...]]:
        spec, proto = self.vocab.spec, self.vocab.proto
        return _revive, (msgspec.json.encode(spec), self.vocab.config, proto and proto.SerializeToString())

    def __deepcopy__(self, memo: object) -> Codec:
        return self

    @cached_property
    def literal(self) -> Codec:
        """The same, but it takes special tokens in the text for plain text."""
        return Codec(hiding(self.vocab, {name for name, token in self.vocab.added.items() if token["special"]}))

    # Encoding

    def encode(self, texts: Sequence[str], sampler: Sampler | None = None) -> list[Ids]:
        options = self._options(sampler)
        texts = list(map(self.prepare, texts) if self.runtime != Runtime() else texts)
        try:
            return self._encode(texts, options)
        except TypeError, ValueError, RuntimeError:
            for text in texts:
                str.encode(text)  # Names a lone surrogate, or a value that is no text, as neither library does.
            raise

    def _encode(self, texts: list[str], options: Json) -> list[Ids]:
        if self._as_deberta:
            return self._by_parts(texts, options)
        if self._doubts is None:
            return self._by_json(texts, options)
        return _routed(texts, [self._outside], self._by_parts, self._by_whole, options)

    def _by_whole(self, texts: list[str], options: Json) -> list[Ids]:
        return _routed(texts, self._doubts or [], self._by_json, self._plain, options)

    def prepare(self, text: str) -> str:
        """Apply the run-time segmentation to all but the added tokens."""
        prepare = presegment.prepare_whole if self._as_deberta else presegment.prepare
        if not self.vocab.added:
            return prepare(text, self.runtime)
        parts = self._added.split(text)
        for at in range(0, len(parts), 2):
            # After an inline token no library starts a new word by itself.
            inline = at and self.vocab.added[parts[at - 1]]["normalized"] and not self._as_deberta
            parts[at] = prepare("a" + parts[at], self.runtime)[1:] if inline else prepare(parts[at], self.runtime)
        return "".join(parts)

    def spans(self, text: str) -> list[Span]:
        """Where in `text` each of its tokens came from."""
        prepared = self.prepare(text)
        spans: list[Span] = []
        if self._model_decides:
            for start, part, id in self._parts(prepared):
                inner = (
                    self._processor.encode(part, return_type="offset_mapping")["offsets"]
                    if id is None
                    else [(0, len(part))]
                )
                # SentencePiece gives the first bytes of a character no width.
                spans += [(start + begin, start + min(max(end, begin + 1), len(part))) for begin, end in inner]
        else:
            spans = self.vocab.backend.encode(prepared, add_special_tokens=False).offsets
        origins = presegment.origins(text, prepared)
        return [(origins[begin], origins[end - 1] + 1 if end > begin else origins[begin]) for begin, end in spans]

    def _plain(self, texts: list[str], options: Json) -> list[Ids]:
        """Encode texts that both libraries encode alike."""
        size = sum(map(len, texts))
        # BPE is slow enough on long, spaced texts that finding the repeats pays, unless many cores share the work.
        long = size > max(_LARGE, 200 * len(texts)) and min(_threads(size), len(texts)) <= 4
        if long and not options and self._cuttable and sum(text.count(" ") for text in texts) > size / 12:
            return self._chunks.encode(self._processor.normalize(texts), partial(_run, self._verbatim, options={}))
        return _run(self._processor, texts, options)

    def _by_json(self, texts: list[str], options: Json) -> list[Ids]:
        encoded = self.vocab.encode(texts)
        return [self._resampled(ids, options) for ids in encoded] if options else encoded

    def _by_parts(self, texts: list[str], options: Json) -> list[Ids]:
        split = [list(self._parts(text)) for text in texts]
        encoded = iter(self._by_whole([part for parts in split for _, part, id in parts if id is None], options))
        return [[each for _, _, id in parts for each in (next(encoded) if id is None else [id])] for parts in split]

    def _parts(self, text: str) -> Iterator[tuple[int, str, int | None]]:
        """Cut at the tokens that the model doesn't match itself. Each part has its start and, if it is one, its id."""
        done = 0
        for match in self._outside.finditer(text):
            token, (start, end) = self.vocab.added[match[0]], match.span()
            if token["single_word"] and re.search(r"\w", text[start - 1 : start] + text[end : end + 1]):
                continue
            yield from self._stretches(done, text[done:start].rstrip() if token["lstrip"] else text[done:start])
            yield start, match[0], token["id"]
            done = _BLANK.match(text, end).end() if token["rstrip"] else end  # type: ignore[union-attr]
        yield from self._stretches(done, text[done:])

    def _stretches(self, start: int, text: str) -> Iterator[tuple[int, str, None]]:
        """DeBERTa encodes each punctuation mark, and each stretch between two, as a text of its own."""
        apart = self._as_deberta and self.runtime.split_punctuation
        for stretch in presegment.pattern(f"({presegment.PUNCTUATION})").split(text) if apart else [text]:
            yield start, stretch, None
            start += len(stretch)

    def _resampled(self, ids: Ids, options: Json) -> Ids:
        """Cut each run of ordinary pieces anew."""
        sampled: Ids = []
        for reserved, group in itertools.groupby(ids, self._reserved.__contains__):
            run = list(group)
            sampled += run if reserved else self._verbatim.encode("".join(self.tokens(run)), **options)
        return sampled

    def _options(self, sampler: Sampler | None) -> Json:
        if sampler is None or sampler.nbest_size in (0, 1):
            return {}
        kind = self._sampled and self._sampled.trainer_spec.model_type
        if kind not in (spm.UNIGRAM, spm.BPE):
            raise TokgraftError("Only a SentencePiece unigram or BPE model can sample. Leave `sample_alpha` out.")
        if not 0 <= sampler.alpha <= (1 if kind == spm.BPE else 1e6) or sampler.nbest_size > 512:
            raise TokgraftError(
                f"Can't sample with `sample_alpha` {sampler.alpha} and `nbest_size` {sampler.nbest_size}. The "
                "first is from 0 up, and at most 1 for BPE. The second is at most 512, or -1 for no limit."
            )
        if os.getpid() != _IMPORTED_BY:
            _reseed(os.getpid())
        nbest_size = sampler.nbest_size if kind == spm.UNIGRAM else -1
        return {"enable_sampling": True, "alpha": float(sampler.alpha), "nbest_size": nbest_size}

    @cached_property
    def _doubts(self) -> list[re.Pattern[str]] | None:
        return [] if self._model_decides else doubtful(self.vocab)

    @cached_property
    def _cuttable(self) -> bool:
        """Without a piece for the space mark, a run of unknown characters could span it."""
        proto = self.vocab.proto
        return bool(
            proto
            and proto.trainer_spec.model_type == spm.BPE
            and proto.normalizer_spec.escape_whitespaces
            and spm.SPACE in self.vocab.ids
        )

    @cached_property
    def _chunks(self) -> Chunks:
        from tokgraft.families.chunks import Chunks

        return Chunks(self.vocab.tokens)

    @cached_property
    def _processor(self) -> SentencePieceProcessor:
        assert self.vocab.processor is not None
        return self.vocab.processor

    @cached_property
    def _verbatim(self) -> SentencePieceProcessor:
        """The model for text that is normalised already."""
        assert self._sampled is not None
        return spm.processor(spm.new(self._sampled.trainer_spec.model_type, spm.pieces_of(self._sampled)))

    @cached_property
    def _sampled(self) -> spm.Model | None:
        return self.vocab.proto or pieces_model(self.vocab)

    @cached_property
    def _reserved(self) -> set[int]:
        return {self.vocab.ids[token] for token in self.vocab.reserved}

    @cached_property
    def _added(self) -> re.Pattern[str]:
        return re.compile(f"({any_of(set(self.vocab.added))})")

    @cached_property
    def _outside(self) -> re.Pattern[str]:
        outside = separators(self.vocab)
        if self._as_deberta:
            outside = set(self.vocab.added)
        elif self.vocab.proto and self._model_decides:
            pieces = self.vocab.proto.pieces
            outside = {name for name, token in self.vocab.added.items() if pieces[token["id"]].type != spm.USER_DEFINED}
        return re.compile(any_of(outside) or r"\A(?!)")

    # Decoding

    def tokens(self, ids: Sequence[int]) -> list[str]:
        tokens = self.vocab.tokens
        if ids and not 0 <= min(ids) <= max(ids) < len(tokens):
            wrong = next(id for id in ids if not 0 <= id < len(tokens))
            raise TokgraftError(
                f"There is no token with id {wrong}: ids go from 0 to {len(tokens) - 1}. "
                "Take out placeholders such as -100, and check that the ids are this tokenizer's."
            )
        return [tokens[id] for id in ids]

    def decode(self, ids: Sequence[int], skip_special: bool = False) -> str:
        return self.join(self.tokens([id for id in ids if id not in self.special_ids] if skip_special else ids))

    def join(self, tokens: Sequence[str]) -> str:
        decoder = self._frame.decoder
        return self.restore(decoder.decode(tokens) if decoder else " ".join(tokens))

    def restore(self, text: str) -> str:
        """Undo the run-time segmentation of decoded text."""
        text = presegment.restore(text, self.runtime)
        return text.translate(_MARKS) if self.vocab.config.get("whitespace_marks") else text

    @cached_property
    def special_ids(self) -> set[int]:
        """Special and control tokens, which are no part of the text."""
        special = {token["id"] for token in self.vocab.added.values() if token["special"]}
        return special | {self.vocab.ids[token] for token in self.vocab.unmatched}

    # Templates

    @cached_property
    def _frame(self) -> tokenizers.Tokenizer:
        """The template and the decoder, around a model whose two words stand for the two texts."""
        size = len(self.vocab.tokens)
        model = {"type": "WordLevel", "vocab": {"a": size, "b": size + 1}, "unk_token": "a"}
        parts = {key: self.vocab.spec[key] for key in ("post_processor", "decoder")}
        return tokenizers.Tokenizer.from_buffer(msgspec.json.encode(parts | {"model": model}))

    @cached_property
    def templates(self) -> dict[tuple[bool, bool], Frame]:
        """By whether there are two texts, and whether special tokens are added."""
        templates = {}
        for pair, special in itertools.product((False, True), repeat=2):
            encoding = self._frame.encode("a", "b" if pair else None, add_special_tokens=special)
            templates[pair, special] = Frame.of(encoding, len(self.vocab.tokens))
        return templates


def _routed(
    texts: list[str], patterns: list[re.Pattern[str]], matching: Encoder, other: Encoder, options: Json
) -> list[Ids]:
    """Encode the texts in which a pattern is found in one way, and the rest in another."""
    found = sorted({at for each in patterns for at in itertools.compress(itertools.count(), map(each.search, texts))})
    if not found:
        return other(texts, options)
    rest = sorted(set(range(len(texts))).difference(found))
    ids = dict(zip(found, matching([texts[at] for at in found], options), strict=True))
    if rest:
        ids.update(zip(rest, other([texts[at] for at in rest], options), strict=True))
    return [ids[at] for at in range(len(texts))]


def _run(processor: SentencePieceProcessor, texts: list[str], options: Json) -> list[Ids]:
    if len(texts) <= 1 or options:  # Once seeded, every thread of a batch would draw the same samples.
        return [processor.encode(text, **options) for text in texts]
    ids: list[Ids] = processor.encode(texts, num_threads=_threads(sum(map(len, texts))))
    return ids


@cache
def _reseed(process: int) -> None:
    """Once in each forked process, which would otherwise repeat its parent's samples in every worker and epoch."""
    set_random_generator_seed(int.from_bytes(os.urandom(4)) >> 1)


def _threads(characters: int) -> int:
    """Starting a thread takes as long as a few hundred characters."""
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("false", "0"):
        return 1
    return min(os.process_cpu_count() or 1, characters // _CHARACTERS_PER_THREAD + 1)


def _revive(spec: bytes, config: Json, proto: bytes | None) -> Codec:
    return Codec(recognise(msgspec.json.decode(spec), config, proto and spm.ModelProto.FromString(proto)))

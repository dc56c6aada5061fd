"""`tokgraft.Tokenizer`: the transformers interface, on SentencePiece where there is a model."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tokenizers import AddedToken
from transformers import BatchEncoding

from tokgraft.artifact.folder import lineage
from tokgraft.errors import TokgraftError
from tokgraft.families import presegment
from tokgraft.families.chat import chat_templates
from tokgraft.families.codec import Codec, Ids, Sampler, Span
from tokgraft.families.editing import with_added
from tokgraft.families.presegment import AS_DEBERTA
from tokgraft.families.vocab import ROLES, Json, Vocab
from tokgraft.formats import hub, loading
from tokgraft.use import folders, keywords
from tokgraft.util.files import write

if TYPE_CHECKING:  # Its signatures differ between transformers 4 and 5.
    PreTrainedTokenizer = Any
else:
    from transformers import PreTrainedTokenizer

_FETCHING = ("cache_dir", "force_download", "local_files_only", "proxies", "token")
_CUTTING = ("sample_alpha", "nbest_size", "split_special_tokens")
_BATCHED = {
    *_CUTTING,
    *("add_special_tokens", "padding", "truncation", "max_length", "pad_to_multiple_of", "padding_side", "verbose"),
    *("return_tensors", "return_token_type_ids", "return_attention_mask", "return_special_tokens_mask"),
    *("is_split_into_words", "return_length"),
}
"""The options of a call that a whole batch can take at once."""
_CALLED = {
    *_BATCHED,
    *("stride", "return_overflowing_tokens", "return_offsets_mapping", "sanitize_control_tokens", "tokenizer_kwargs"),
    *("text_target", "text_pair_target", "max_target_length"),
}
_TOKENIZED = _CALLED - {"padding", "truncation", "max_length", "pad_to_multiple_of"}
"""An inherited call hands `tokenize` the options that it doesn't use itself."""


class Tokenizer(PreTrainedTokenizer):  # type: ignore[misc]
    """A tokenizer's folder or a SentencePiece model, with sampling, run-time segmentation and whole words."""

    def __init__(self, vocab: Vocab, **settings: Any) -> None:
        """Use `from_pretrained`."""
        vocab, settings = keywords.applied(vocab, settings)
        template = settings.pop("template", None)
        self.codec = Codec(vocab)
        self._original = self.codec
        self._lineage: dict[str, bytes] = {}
        self._templates = set(chat_templates(vocab.config).values())
        given: Json = keywords.OWN | copy.deepcopy(vocab.config) | settings
        self.sample_alpha: float | None = given.pop("sample_alpha")
        self.nbest_size: int = given.pop("nbest_size")
        super().__init__(added_tokens_decoder=_added_tokens(vocab), **given)
        if template is not None:
            self.codec = Codec(keywords.templated(self.codec.vocab.configured(**self._roles()), template))
            self.model_input_names: Any = settings.get(
                "model_input_names", self.codec.vocab.config["model_input_names"]
            )
        self._loaded = {key: value for key, value in self._settings().items() if key not in settings}

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **settings: Any) -> Self:
        """Load a folder, a `.model` file or a hub id. Keywords override the settings that were saved."""
        name = os.fspath(pretrained_model_name_or_path)
        fetching = [key for key in _FETCHING if settings.pop(key, None)]
        if fetching and not Path(name).exists():
            raise TokgraftError(f"{name} is no local path, and `{fetching[0]}` is not supported. Download it first.")
        path = hub.locate(str(Path(name, settings.pop("subfolder", None) or "")), settings.pop("revision", None))
        vocab = loading.read(path, to_run=True)
        tokenizer = cls(vocab, name_or_path=name, **settings)
        tokenizer._lineage = lineage(path)
        return tokenizer

    def save_pretrained(self, save_directory: str | os.PathLike[str], **options: Any) -> tuple[str, ...]:
        """Write a folder that `AutoTokenizer` loads too. It couldn't load what the inherited method writes."""
        if refused := [key for key in ("filename_prefix", "push_to_hub") if options.get(key)]:
            raise TokgraftError(f"`{refused[0]}` is not supported. Save to a folder, or call the `push_to_hub` method.")
        changed = {key: value for key, value in self._settings().items() if self._loaded.get(key, ...) != value}
        files = folders.files_of(self.codec.vocab.configured(**changed), self._original.vocab, self._lineage)
        folders.save(files, Path(save_directory), self._templates)
        self._templates |= set(chat_templates(self._settings()).values())
        return tuple(os.path.join(save_directory, name) for name in files)

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str]:
        """Write the SentencePiece model alone."""
        if not self.codec.vocab.has_model:
            raise TokgraftError("This tokenizer has no SentencePiece model to write. Use `save_pretrained`.")
        path = Path(save_directory, "-".join(filter(None, [filename_prefix, "tokenizer.model"])))
        folders.check_writable(path)
        write(path, self.codec.vocab.files()["tokenizer.model"])
        return (str(path),)

    def _settings(self) -> Json:
        settings = {key: getattr(self, key) for key in keywords.SAVED}
        if isinstance(self.chat_template, dict):
            settings["chat_template"] = [{"name": name, "template": text} for name, text in self.chat_template.items()]
        roles = self._roles()
        extra = [token for token in self.all_special_tokens if token not in roles.values()]
        return settings | roles | {"additional_special_tokens": extra}

    def _roles(self) -> Json:
        named = {key: token for key, token in self.special_tokens_map.items() if isinstance(token, str)}
        return {f"{role}_token": None for role in ROLES} | named

    # The vocabulary

    @property
    def vocab_size(self) -> int:
        """The size when it was loaded. `len` also counts the tokens added since."""
        return len(self._original.vocab.tokens)

    def __len__(self) -> int:
        return len(self.codec.vocab.tokens)

    def get_vocab(self) -> dict[str, int]:
        return dict(self.codec.vocab.ids)

    def _convert_token_to_id(self, token: str) -> int | None:
        vocab = self.codec.vocab
        return vocab.ids.get(token, vocab.ids.get(vocab.unknown or ""))

    def _convert_id_to_token(self, index: int) -> str:
        return self.codec.tokens([index])[0]

    def _add_tokens(self, new_tokens: Sequence[str | AddedToken], special_tokens: bool = False) -> int:
        """Grow the model too, so that every saved file has the token."""
        before = self.codec.vocab
        tokens = [
            AddedToken(token) if isinstance(token, str) else copy.copy(token) for token in new_tokens if str(token)
        ]
        for token in tokens:
            token.special = token.special or special_tokens or token.content in self.all_special_tokens
        # Matching an ordinary piece before the model runs would cut up every word that holds it.
        tokens = [t for t in tokens if t.special or t.content not in before.ids or t.content in before.unmatched]
        if tokens:
            self.codec = Codec(with_added(before, tokens, filter(None, self._roles().values())))
        added = _added_tokens(self.codec.vocab)
        super()._add_tokens([added[self.codec.vocab.ids[token.content]] for token in tokens])
        return len(self) - len(before.tokens)

    # Encoding

    def tokenize(self, text: str, **options: Any) -> list[str]:
        """`sample_alpha` and `nbest_size` work here as in `encode` and in a call."""
        keywords.check(options, _TOKENIZED, "`tokenize`")
        template = self.codec.templates[False, bool(options.get("add_special_tokens"))]
        return self.codec.tokens(template.ids([self._cut([text], options)])[0])

    def encode(self, text: Any, text_pair: Any = None, *arguments: Any, **options: Any) -> Any:
        keywords.check(options, _CALLED, "`encode`")
        plain = isinstance(text, str) and not arguments and options.keys() <= _BATCHED
        return (
            self(text, text_pair, **options)["input_ids"]
            if plain
            else super().encode(text, text_pair, *arguments, **options)
        )

    def __call__(self, text: Any = None, text_pair: Any = None, *arguments: Any, **options: Any) -> Any:
        """Texts are encoded as one batch. The inherited method takes overflow and rarer calls, a text at a time."""
        keywords.check(options, _CALLED, "A call of the tokenizer")
        if options.get("return_offsets_mapping"):
            raise NotImplementedError("`return_offsets_mapping` is not supported. Use the `offsets` method.")
        words = bool(options.get("is_split_into_words"))
        columns, single = _columns(text, text_pair, words)
        if arguments or not columns or any(options[key] for key in options.keys() - _BATCHED - {"text_target"}):
            return super().__call__(text, text_pair, *arguments, **options)
        target = options.pop("text_target", None)
        rows = self._batch([(self._cut_words if words else self._cut)(column, options) for column in columns], options)
        tensors = options.get("return_tensors")
        encoded = BatchEncoding({key: rows[key][0] for key in rows} if single and not tensors else rows, None, tensors)
        if target is not None:
            encoded["labels"] = self(target, **options)["input_ids"]
        return encoded

    def _cut_words(self, texts: Sequence[Sequence[str]], options: Json) -> list[Ids]:
        ids = iter(self._cut(list(chain.from_iterable(texts)), options))
        return [list(chain.from_iterable(islice(ids, len(words)))) for words in texts]

    def _cut(self, texts: Sequence[str], options: Json) -> list[Ids]:
        alpha, nbest_size, literal = (options.get(key, getattr(self, key)) for key in _CUTTING)
        codec = self.codec.literal if literal else self.codec
        return codec.encode(texts, None if alpha is None else Sampler(alpha, nbest_size))

    def _encode_without_added_tokens(self, text: str) -> Ids:
        """transformers 5 asks for this to sanitise a chat."""
        return self._cut([text], {"split_special_tokens": True})[0]

    def _batch(self, texts: list[list[Ids]], options: Json) -> Json:
        limits = {
            key: options[key]
            for key in ("padding", "truncation", "max_length", "pad_to_multiple_of", "verbose")
            if key in options
        }
        padding, truncation, max_length, _ = self._get_padding_truncation_strategies(**limits)
        template = self.codec.templates[len(texts) == 2, bool(options.get("add_special_tokens", True))]
        if truncation != "do_not_truncate":
            self._truncate(texts, max_length - template.added, truncation)

        def wanted(name: str) -> bool:
            asked = options.get(f"return_{name}")
            return bool(name in self.model_input_names if asked is None else asked)

        encoded = {"input_ids": template.ids(texts)}
        self._eventual_warn_about_too_long_sequence(
            max(encoded["input_ids"], key=len), max_length, options.get("verbose", True)
        )
        if wanted("token_type_ids"):
            encoded["token_type_ids"] = template.type_ids(texts)
        if wanted("attention_mask"):
            encoded["attention_mask"] = [[1] * len(ids) for ids in encoded["input_ids"]]
        if wanted("special_tokens_mask"):
            encoded["special_tokens_mask"] = template.special_mask(texts)
        if padding != "do_not_pad":
            self._widen(
                encoded, max_length if padding == "max_length" else max(map(len, encoded["input_ids"])), options
            )
        return encoded | ({"length": list(map(len, encoded["input_ids"]))} if wanted("length") else {})

    def _widen(self, encoded: Json, width: int, options: Json) -> None:
        """The inherited `pad` is slow, so it pads one empty row, from which all the others take what they lack."""
        sides = {key: options.get(key) for key in ("pad_to_multiple_of", "padding_side")}
        empty: Json = {key: [[]] for key in encoded}
        filler = self.pad(empty, "max_length", width, return_attention_mask="attention_mask" in encoded, **sides)
        left = (sides["padding_side"] or self.padding_side) == "left"
        for key, rows in encoded.items():
            fill = filler[key][0]
            encoded[key] = [fill[len(row) :] + row if left else row + fill[len(row) :] for row in rows]

    def _truncate(self, texts: list[list[Ids]], room: int, strategy: str) -> None:
        for at, length in enumerate(map(sum, zip(*(map(len, column) for column in texts), strict=True))):
            if length > room:
                pair = texts[1][at] if len(texts) == 2 else None
                kept = self.truncate_sequences(texts[0][at], pair, length - room, strategy)
                for column, ids in zip(texts, kept, strict=False):
                    column[at] = ids

    def truncate_sequences(
        self,
        ids: Ids,
        pair_ids: Ids | None = None,
        num_tokens_to_remove: int = 0,
        truncation_strategy: str = "longest_first",
        stride: int = 0,
    ) -> Any:
        """Cut as `AutoTokenizer` does: the longer text of a pair keeps the odd token, and too short a text fails."""
        lengths = len(ids), len(pair_ids or [])
        room = sum(lengths) - num_tokens_to_remove
        limits = {"only_first": lengths[0], "only_second": lengths[1]}
        if num_tokens_to_remove > limits.get(getattr(truncation_strategy, "value", truncation_strategy), sum(lengths)):
            raise ValueError(
                f"The text to truncate is too short to lose {num_tokens_to_remove} tokens. Raise `max_length`."
            )
        if pair_ids is None or truncation_strategy != "longest_first" or num_tokens_to_remove <= 0:
            return super().truncate_sequences(ids, pair_ids, num_tokens_to_remove, truncation_strategy, stride)
        shorter = min(*lengths, room // 2)
        first, second = (room - shorter, shorter) if lengths[0] > lengths[1] else (shorter, room - shorter)
        if self.truncation_side == "left":
            return ids[lengths[0] - first :], pair_ids[lengths[1] - second :], []
        return ids[:first], pair_ids[:second], []

    def prepare_for_model(self, *arguments: Any, **options: Any) -> Any:
        """transformers 5 leaves the overflow out of a row that has none, which puts a batch's rows out of step."""
        encoded = super().prepare_for_model(*arguments, **options)
        if (
            options.get("return_overflowing_tokens")
            and not options.get("return_tensors")
            and not encoded.get("overflowing_tokens")
        ):
            encoded.update(overflowing_tokens=[], num_truncated_tokens=0)
        return encoded

    def build_inputs_with_special_tokens(self, token_ids_0: Ids, token_ids_1: Ids | None = None) -> Ids:
        return self.codec.templates[token_ids_1 is not None, True].ids(_rows(token_ids_0, token_ids_1))[0]

    def create_token_type_ids_from_sequences(self, token_ids_0: Ids, token_ids_1: Ids | None = None) -> Ids:
        return self.codec.templates[token_ids_1 is not None, True].type_ids(_rows(token_ids_0, token_ids_1))[0]

    def get_special_tokens_mask(
        self, token_ids_0: Ids, token_ids_1: Ids | None = None, already_has_special_tokens: bool = False
    ) -> Any:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)
        return self.codec.templates[token_ids_1 is not None, True].special_mask(_rows(token_ids_0, token_ids_1))[0]

    # Decoding

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return self.codec.join(tokens)

    def _decode(
        self,
        token_ids: int | Sequence[int],
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **_: Any,
    ) -> str:
        """transformers 4 would put spaces around added tokens."""
        text = self.codec.decode([token_ids] if isinstance(token_ids, int) else token_ids, skip_special_tokens)
        clean = (
            self.clean_up_tokenization_spaces if clean_up_tokenization_spaces is None else clean_up_tokenization_spaces
        )
        return self.clean_up_tokenization(text) if clean else text

    # Whole words

    def words(self, text: str) -> list[str]:
        """The words that the run-time segmentation finds. Without one, jieba and punctuation decide."""
        cuts = self.codec.runtime
        if self.codec.vocab.config.get(AS_DEBERTA) and cuts.jieba:
            text, cuts = presegment.prepare_whole(text, cuts), replace(cuts, jieba=False)
            return presegment.prepare(text, cuts).split()
        return presegment.prepare(
            text, cuts if cuts.jieba else replace(cuts, jieba=True, split_punctuation=True)
        ).split()

    def continues_word(self, token: str | int) -> bool:
        """Whether a token, or an id, belongs to the word before it. Whole-word masking masks those together."""
        token = token if isinstance(token, str) else self._convert_id_to_token(int(token))
        vocab, cuts = self.codec.vocab, self.codec.runtime
        if token in vocab.byte_tokens or token == vocab.unknown:
            return token not in ("<0x09>", "<0x0A>", "<0x0D>")
        if token in vocab.added or token in vocab.unmatched:
            return False
        text = vocab.spell(token).decode(errors="replace")
        if text[0].isspace():
            return False
        if text[0] == "\ufffd":  # A part of a character, like a byte token.
            return True
        # Where the text is cut at run time, the space mark alone says where a word starts.
        starts = [r"\p{Han}"] * (not cuts.jieba) + [presegment.PUNCTUATION] * (not cuts.split_punctuation)
        return not any(presegment.pattern(start).match(text) for start in starts)

    def offsets(self, text: str) -> list[Span]:
        """For each token of `tokenize(text)`, without sampling, its start and end in `text`."""
        return (self.codec.literal if self.split_special_tokens else self.codec).spans(text)

    def text_under(self, text: str, start: int, end: int) -> str:
        """The part of `text`, as it was written, that gave `tokenize(text)[start:end]`, without spaces around it."""
        spans = self.offsets(text)[start:end]
        return text[spans[0][0] : spans[-1][1]].strip(" ") if spans else ""


def _columns(text: Any, text_pair: Any, words: bool) -> tuple[list[Any], bool]:
    """A call's first texts and any second ones, and whether it is a single row. No columns for any other input."""

    def is_batch(column: Any) -> bool:
        if not isinstance(column, list | tuple) or not column:
            return False
        if words and not set(map(type, column)) <= {list, tuple}:
            return False
        return set(map(type, chain.from_iterable(column) if words else column)) == {str}

    given = [text] if text_pair is None else [text, text_pair]
    if all(is_batch([each]) for each in given):
        return [[each] for each in given], True
    if text_pair is None and not words and isinstance(text, list | tuple) and text:
        paired = all(isinstance(row, list | tuple) and len(row) == 2 for row in text)
        given = list(zip(*text, strict=True)) if paired else given
    return given if all(is_batch(each) and len(each) == len(text) for each in given) else [], False


def _added_tokens(vocab: Vocab) -> dict[int, AddedToken]:
    return {token["id"]: AddedToken(**{k: v for k, v in token.items() if k != "id"}) for token in vocab.added.values()}


def _rows(first: Ids, second: Ids | None) -> list[list[Ids]]:
    return [[list(ids)] for ids in (first, second) if ids is not None]

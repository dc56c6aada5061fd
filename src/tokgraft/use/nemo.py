"""A stand-in for NeMo's `SentencePieceTokenizer`, with its ids and texts. Where that raises, this may answer."""

import itertools
import os
import re
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.codec import Codec, Ids, Sampler
from tokgraft.families.editing import keeping_spaces, model_alone
from tokgraft.families.vocab import ROLES
from tokgraft.formats import hub, loading
from tokgraft.formats.raw_ids import model_file
from tokgraft.use import keywords
from tokgraft.use.nemo_chat import Messages, stretches

Specials = Sequence[str] | Mapping[str, str | Sequence[str]]

_SETTINGS = (*keywords.CUTS, "revision", "whitespace_marks")
_OWN = ("special_tokens", "legacy", "ignore_extra_whitespaces", "chat_template", "spm_separator")


class _Processor(SentencePieceProcessor):
    """With the two members that NeMo's models put on the processor, and that their decoders read."""

    @cached_property
    def vocab_size(self) -> int:  # type: ignore[override]
        return len(self)

    def get_vocab(self) -> dict[str, int]:
        return {self.id_to_piece(id): id for id in range(len(self))}


def _role_id(role: str) -> property:
    def id_of(self: NemoTokenizer) -> int:
        if token := getattr(self, f"{role}_token", None):
            return self.token_to_id(token)
        return self._role_ids[role]

    return property(id_of, doc=f"The id of the {role} token, or -1 as in SentencePiece if there is none.")


class NemoTokenizer:
    """No method adds BOS or EOS: NeMo's callers do."""

    pad_id, bos_id, eos_id, sep_id, cls_id, mask_id = map(_role_id, ("pad", "bos", "eos", "sep", "cls", "mask"))
    pad, bos, eos, eod, sep, cls, mask = pad_id, bos_id, eos_id, eos_id, sep_id, cls_id, mask_id

    def __init__(
        self,
        model_path: str | os.PathLike[str],
        special_tokens: Specials | None = None,
        legacy: bool = False,
        ignore_extra_whitespaces: bool = True,
        chat_template: Mapping[str, Any] | str | None = None,
        trim_spm_separator_after_special_token: bool = True,
        spm_separator: str = spm.SPACE,
        **settings: Any,
    ) -> None:
        """`settings` are those of `Tokenizer` that change how text is cut.

        NeMo takes special tokens only with `legacy`. Here they turn it on.
        """
        keywords.check(settings, (*_SETTINGS, *_OWN), "tokgraft.NemoTokenizer")
        path, revision = Path(model_path), settings.pop("revision", None)
        if not (path.is_file() and model_file(path)):  # NeMo reads a model without the files beside it.
            path = hub.locate(os.fspath(model_path), revision)
        self._whole = Codec(keywords.applied(loading.read(path, to_run=True), settings)[0])
        whole = self._whole.vocab
        vocab = model_alone(whole) if whole.has_model else whole
        self.removed_extra_spaces = bool(vocab.pre_tokens("x  y") == vocab.pre_tokens("x y"))
        if self.removed_extra_spaces and not ignore_extra_whitespaces and not vocab.has_model:
            raise TokgraftError(
                f"{model_path} folds spaces, and has no SentencePiece model in which to turn that off. "
                "Leave `ignore_extra_whitespaces` out, or load the folder that was built."
            )
        self._codec = Codec(vocab if ignore_extra_whitespaces else keeping_spaces(vocab))
        self._role_ids = {role: whole.ids.get(whole.role(role) or "", -1) for role in ROLES}
        if vocab.has_model:
            self._role_ids |= {role: getattr(vocab.processor, f"{role}_id")() for role in spm.ROLES}
        self.legacy, self.ignore_extra_whitespaces = legacy, ignore_extra_whitespaces
        self.chat_template = chat_template or whole.config.get("chat_template")
        self.original_vocab_size = self.vocab_size = len(vocab.tokens)
        self.special_token_to_id: dict[str, int] = {}
        self.id_to_special_token: dict[int, str] = {}
        if spm_separator != spm.SPACE and spm_separator not in vocab.ids:
            raise TokgraftError(f"`spm_separator` names the token to drop, and {spm_separator!r} is no token.")
        self.trim_spm_separator_after_special_token = trim_spm_separator_after_special_token
        self.spm_separator, self.spm_separator_id = spm_separator, self.token_to_id(spm_separator)
        if special_tokens:
            self.add_special_tokens(special_tokens)
        self.space_sensitive = self.text_to_tokens("x y") != self.text_to_tokens("x") + self.text_to_tokens("y")

    @cached_property
    def tokenizer(self) -> Any:
        """The SentencePiece processor or, for a folder without a model, a `Tokenizer`."""
        model = self._codec.vocab.model_files().get("tokenizer.model")
        return _Processor(model_proto=model) if model else self._transformers

    @cached_property
    def _transformers(self) -> Any:
        from tokgraft.use.tokenizer import Tokenizer

        return Tokenizer(self._whole.vocab)

    # Encoding

    def __call__(self, text: str) -> Ids:
        """NeMo's `TokenizerWrapper` calls whatever is not of its own classes."""
        return self.text_to_ids(text)

    def text_to_ids(self, text: str | Messages, sample_alpha: float | None = None) -> Ids:
        """Encode a string, or chat messages through the chat template."""
        if not isinstance(text, str):
            return self.apply_chat_template(text)
        sampler = None if sample_alpha is None else Sampler(sample_alpha)
        return [id for _, ids, _ in self._parts(text, sampler) for id in ids]

    def text_to_tokens(self, text: str) -> list[str]:
        """As in SentencePiece, unknown text stands for itself."""
        tokens: list[str] = []
        for part, ids, trimmed in self._parts(text):
            own = []
            if self.unk_id in ids and self._codec.vocab.has_model:
                own = self.tokenizer.encode(self._codec.prepare(part), out_type=str)[trimmed:]
            tokens += own if own and self.tokenizer.piece_to_id(own) == ids else self.ids_to_tokens(ids)
        return tokens

    def _parts(self, text: str, sampler: Sampler | None = None) -> Iterator[tuple[str, Ids, bool]]:
        """The special tokens and the texts around them, each with its ids, and whether it lost the separator.

        As in NeMo, only a text between two special tokens is trimmed.
        """
        parts = _split(text, list(self.special_token_to_id))
        encoded = self._codec.encode(parts[::2], sampler)
        for at, part in enumerate(parts):
            ids = [self.token_to_id(part)] if at % 2 else encoded[at // 2]
            between = self.trim_spm_separator_after_special_token and at % 2 == 0 and 0 < at < len(parts) - 1
            trimmed = between and ids[:1] == [self._codec.vocab.ids.get(self.spm_separator)]
            yield part, ids[trimmed:], trimmed

    @property
    def has_chat_template(self) -> bool:
        return self.chat_template is not None

    def apply_chat_template(self, messages: Messages) -> Ids:
        """The template is a dict in NeMo's form, or Jinja as in transformers."""
        if self.chat_template is None:
            raise TokgraftError("This tokenizer has no chat template. Pass one as `chat_template`.")
        if not isinstance(messages, Sequence) or not messages or not all(isinstance(m, Mapping) for m in messages):
            raise TokgraftError("Give a string, or a list of messages that each have a `role` and a `content`.")
        if isinstance(self.chat_template, Mapping):
            pairs = stretches(self.chat_template, messages)
            return [id for text, name in pairs for id in (*self.text_to_ids(text), *self._named(name))]
        template = self.chat_template if isinstance(self.chat_template, str) else None
        text = self._transformers.apply_chat_template(messages, chat_template=template, tokenize=False)
        parts = _split(text, list(self.special_token_to_id))
        encoded = self._whole.encode(parts)  # The text of a Jinja template holds its control tokens.
        return [id for at, part in enumerate(parts) for id in ([self.token_to_id(part)] if at % 2 else encoded[at])]

    def _named(self, attribute: str | None) -> Ids:
        if attribute is None:
            return []
        if not isinstance(id := getattr(self, attribute, None), int) or id < 0:
            raise TokgraftError(f"The chat template asks for `{attribute}`, and this tokenizer has no such id.")
        return [id]

    # Decoding

    def ids_to_text(self, ids: Any, remove_special_tokens: bool = False) -> str:
        """Decode a list, an array or a tensor. Added special tokens stand between spaces, and control ids vanish."""
        ids = _listed(ids)
        if remove_special_tokens:
            ids = [id for id in ids if id not in self.id_to_special_token and id not in self._whole.special_ids]
        if not self.legacy:
            return self._decode(ids)
        named = self.id_to_special_token
        runs = ((special, list(run)) for special, run in itertools.groupby(ids, named.__contains__))
        texts = ("".join(f" {named[id]} " for id in run) if special else self._decode(run) for special, run in runs)
        return "".join(texts).strip()

    def _decode(self, ids: Ids) -> str:
        tokens = self._codec.tokens(ids)
        has_model = self._codec.vocab.has_model
        return self._codec.restore(self.tokenizer.decode(ids)) if has_model else self._codec.join(tokens)

    def tokens_to_text(self, tokens: Iterable[str]) -> str:
        if not self._codec.vocab.has_model:
            return self._codec.join(_listed(tokens))
        return self._codec.restore(self.tokenizer.decode(_listed(tokens)))

    # The vocabulary

    def token_to_id(self, token: str) -> int:
        return self.special_token_to_id.get(token, self._codec.vocab.ids.get(token, self.unk_id))

    def tokens_to_ids(self, tokens: str | Iterable[str], tokens_to_skip: Collection[str] = ()) -> Ids:
        listed = [tokens] if isinstance(tokens, str) else tokens
        return [self.token_to_id(token) for token in listed if token not in tokens_to_skip]

    def ids_to_tokens(self, ids: Iterable[int]) -> list[str]:
        return [self.id_to_special_token.get(id) or self._codec.tokens([id])[0] for id in _listed(ids)]

    def add_special_tokens(self, special_tokens: Specials) -> None:
        """Have these tokens match in text, and append the new ones. A mapping names them: `{"pad_token": "<pad>"}`."""
        named = special_tokens if isinstance(special_tokens, Mapping) else {}
        given = list(named.values() if named else special_tokens)
        tokens = [token for each in given for token in ([each] if isinstance(each, str) else each)]
        if isinstance(special_tokens, str) or "" in tokens:
            raise TokgraftError('Give special tokens as a list or a dict of strings that are not empty: ["<a>"].')
        self.legacy = True
        for name, value in named.items():
            setattr(self, f"{name}_token" if name in ROLES else name, value)
        for token in (token for token in tokens if token not in self.special_token_to_id):
            id = self.token_to_id(token)
            if id == self.unk_id:  # NeMo appends even the unknown piece's own text.
                id, self.vocab_size = self.vocab_size, self.vocab_size + 1
            self.special_token_to_id[token], self.id_to_special_token[id] = id, token

    @property
    def unk_id(self) -> int:
        return self._role_ids["unk"]

    @property
    def vocab(self) -> list[str]:
        """The tokens in the order of their ids."""
        return [*self._codec.vocab.tokens, *self.ids_to_tokens(range(self.original_vocab_size, self.vocab_size))]

    @property
    def additional_special_tokens_ids(self) -> Ids:
        """Of the added special tokens, those that have no role."""
        roles = {getattr(self, f"{role}_token", None) for role in ROLES if role != "unk"}
        return [id for token, id in self.special_token_to_id.items() if token not in roles]

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def unique_identifiers(self) -> OrderedDict[str, str]:
        """Megatron's data sets ask for this."""
        return OrderedDict({"class": f"{type(self).__module__}.{type(self).__qualname__}"})


def _split(text: str, tokens: Sequence[str]) -> list[str]:
    """Texts and tokens in turn. As in NeMo, the first of the list wins where two tokens match."""
    return re.split(f"({'|'.join(map(re.escape, tokens))})", text) if tokens else [text]


def _listed(values: Any) -> list[Any]:
    return list(values.tolist() if hasattr(values, "tolist") else values)

"""The interface of NeMo's SentencePiece tokenizer, on `tokgraft.Tokenizer`."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.families.codec import Codec
from tokgraft.families.editing import keeping_spaces
from tokgraft.families.spm import SPACE
from tokgraft.families.vocab import ROLES
from tokgraft.use.tokenizer import Tokenizer

Specials = Sequence[str] | Mapping[str, str | Sequence[str]]


def _role_id(role: str) -> property:
    def id_of(self: "NemoTokenizer") -> int:
        id: int | None = getattr(self.tokenizer, f"{role}_token_id")
        return -1 if id is None else id

    return property(id_of, doc=f"The id of the {role} token, or -1 as in SentencePiece if there is none.")


class NemoTokenizer:
    """No method adds BOS or EOS: NeMo's callers do."""

    pad_id, bos_id, eos_id, sep_id, cls_id, mask_id, unk_id = map(
        _role_id, ("pad", "bos", "eos", "sep", "cls", "mask", "unk")
    )

    def __init__(
        self,
        model_path: str | os.PathLike[str],
        special_tokens: Specials | None = None,
        *,
        ignore_extra_whitespaces: bool = True,
        trim_spm_separator_after_special_token: bool = False,
        spm_separator: str = SPACE,
        legacy: bool = False,
        **settings: Any,
    ) -> None:
        """`settings` go to `Tokenizer.from_pretrained`: `chat_template`, for one.

        In NeMo `legacy` allows special tokens to be added, and here they always are.
        """
        if "template" in settings:
            raise TokgraftError("NemoTokenizer puts no tokens around a text. Leave `template` out, and add their ids.")
        self.tokenizer = Tokenizer.from_pretrained(model_path, **settings)
        if not ignore_extra_whitespaces:
            self.tokenizer.codec = Codec(keeping_spaces(self.tokenizer.codec.vocab))
            single, double = self.tokenizer.codec.encode(["a a", "a  a"])
            if single == double and not self.tokenizer.codec.vocab.has_model:
                raise TokgraftError(
                    f"{model_path} folds spaces, and has no SentencePiece model in which to turn that off. "
                    "Leave `ignore_extra_whitespaces` out, or load the folder that was built."
                )
        self.trim_spm_separator_after_special_token = trim_spm_separator_after_special_token
        self.original_vocab_size = self.tokenizer.vocab_size
        self.add_special_tokens(special_tokens or [])
        self.spm_separator = spm_separator
        if spm_separator != SPACE and not (trim_spm_separator_after_special_token and spm_separator in self.vocab):
            raise TokgraftError(
                f"`spm_separator` names the token to drop after a special one. Check that {spm_separator!r} is a "
                "token, and pass `trim_spm_separator_after_special_token=True`."
            )

    def text_to_ids(self, text: str | Sequence[Mapping[str, Any]], sample_alpha: float | None = None) -> list[int]:
        """Encode a string, or chat messages through the chat template."""
        if not isinstance(text, str):
            if not self.tokenizer.chat_template:
                raise TokgraftError("This tokenizer has no chat template. Pass one as `chat_template`.")
            text = self.tokenizer.apply_chat_template(text, tokenize=False)
        sampling = {} if sample_alpha is None else {"sample_alpha": sample_alpha}
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False, verbose=False, **sampling)
        if not self.trim_spm_separator_after_special_token:
            return ids
        space = self.tokenizer.codec.vocab.ids.get(self.spm_separator)
        special = self.tokenizer.codec.special_ids - {self.unk_id}
        return [id for before, id in zip([None, *ids], ids, strict=False) if not (id == space and before in special)]

    def text_to_tokens(self, text: str) -> list[str]:
        return self.ids_to_tokens(self.text_to_ids(text))

    def tokens_to_text(self, tokens: Iterable[str]) -> str:
        return self.tokenizer.convert_tokens_to_string(list(tokens))

    def ids_to_text(self, ids: Any, remove_special_tokens: bool = False) -> str:
        """Decode a list, an array or a tensor."""
        return str(self.tokenizer.decode(ids, skip_special_tokens=remove_special_tokens))

    def token_to_id(self, token: str) -> int:
        return int(self.tokenizer.convert_tokens_to_ids(token))

    def tokens_to_ids(self, tokens: str | Iterable[str], tokens_to_skip: Collection[str] = ()) -> list[int]:
        listed = [tokens] if isinstance(tokens, str) else tokens
        return [self.token_to_id(token) for token in listed if token not in tokens_to_skip]

    def ids_to_tokens(self, ids: Iterable[int]) -> list[str]:
        return self.tokenizer.codec.tokens(list(map(int, ids)))

    def add_special_tokens(self, special_tokens: Specials) -> None:
        """Append the tokens that are new. A mapping also names them, as in `{"pad_token": "<pad>"}`."""
        if isinstance(special_tokens, str):
            raise TokgraftError(f"Give special tokens as a list or a dict, such as [{special_tokens!r}].")
        if not isinstance(special_tokens, Mapping):
            self.tokenizer.add_tokens(list(special_tokens), special_tokens=True)
            return
        for name, token in special_tokens.items():
            if name.removesuffix("_token") in ROLES:
                self.tokenizer.add_special_tokens({name.removesuffix("_token") + "_token": token})
            else:
                self.tokenizer.add_tokens(token, special_tokens=True)
            setattr(self, name, token)

    @property
    def vocab(self) -> list[str]:
        """The tokens in the order of their ids."""
        return list(self.tokenizer.codec.vocab.tokens)

    @property
    def vocab_size(self) -> int:
        return len(self.tokenizer)

    @property
    def additional_special_tokens_ids(self) -> list[int]:
        """The special and control tokens that have no role."""
        return sorted(self.tokenizer.codec.special_ids - {getattr(self, f"{role}_id") for role in ROLES})

    @property
    def space_sensitive(self) -> bool:
        """Whether two words are encoded otherwise together than apart."""
        both, first, second = self.tokenizer.codec.encode(["x y", "x", "y"])
        return both != first + second

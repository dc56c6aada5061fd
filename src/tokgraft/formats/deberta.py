"""Chinese DeBERTa's folders. Their own class cuts text with jieba, which transformers' class of that name ignores."""

from dataclasses import asdict
from pathlib import Path

from tokenizers import AddedToken

from tokgraft.config.groups import Runtime
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.editing import MODEL_DECIDES, from_model, with_added
from tokgraft.families.presegment import AS_DEBERTA, CONFIG_KEY
from tokgraft.families.templates import with_template
from tokgraft.families.vocab import Json, Vocab
from tokgraft.formats.raw_ids import declared, model_file
from tokgraft.util.text import read_settings

SETTINGS = {"do_lower_case": "lower_case", "split_chinese": "jieba", "split_by_punct": "split_punctuation"}
"""Our name for each of DeBERTa's."""

_ROLES = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_DEFAULTS = {f"{role}_token": token for role, token in ({"bos": "[CLS]", "eos": "[SEP]"} | _ROLES).items()}
_KEPT = ("model_max_length", "padding_side", "truncation_side", "clean_up_tokenization_spaces", "chat_template")


def is_asked_for(config: Json) -> bool:
    """A folder that was saved with our own run-time settings keeps those."""
    return "split_chinese" in config and CONFIG_KEY not in config


def cutting(tokenizer: Vocab, settings: Json) -> Vocab:
    """The tokenizer with the segmentation that DeBERTa's `settings` describe."""
    if tokenizer.proto is None:
        raise TokgraftError("`split_chinese` needs the SentencePiece model. Put `spm.model` into the folder.")
    cuts = Runtime(**{ours: bool(settings.get(theirs)) for theirs, ours in SETTINGS.items()})
    return tokenizer.configured(**{CONFIG_KEY: asdict(cuts), AS_DEBERTA: True, MODEL_DECIDES: True})


def read(folder: Path) -> Vocab:
    """Read the folder as its class does, without running the class's code."""
    config = read_settings(folder / "tokenizer_config.json") | read_settings(folder / "special_tokens_map.json")
    if not (model := model_file(folder)):
        raise TokgraftError(f"{folder} sets `split_chinese`, which needs the SentencePiece model. Add its spm.model.")
    roles = {key: _token(config.get(key) or default, special=True) for key, default in _DEFAULTS.items()}
    extra = [_token(token, special=True) for token in config.get("additional_special_tokens") or ()]
    ids = dict(entry for listing in declared(folder).listings for entry in listing.added)
    tokens = {name: AddedToken(name) for name in sorted(ids, key=ids.__getitem__)}
    described = map(_token, (config.get("added_tokens_decoder") or {}).values())
    tokens |= {token.content: token for token in (*roles.values(), *extra, *described)}

    names = {key: token.content for key, token in roles.items()}
    bare = from_model(spm.parse(model))
    tokenizer = with_added(bare, list(tokens.values()), names.values())
    if moved := [name for name, id in ids.items() if tokenizer.ids[name] != id]:
        raise TokgraftError(f"The files in {folder} disagree about the id of {moved[0]!r}. Mend them.")
    # The model's other pieces are not set aside before jieba cuts the text.
    tokenizer = tokenizer.edited(added_tokens=[token for name, token in tokenizer.added.items() if name in tokens])
    kept = {key: config[key] for key in (*_KEPT, "split_chinese") if key in config}
    tokenizer = tokenizer.configured(**kept, **names, additional_special_tokens=[token.content for token in extra])
    return cutting(with_template(tokenizer, "bert"), config)


def _token(written: str | Json, special: bool = False) -> AddedToken:
    fields = {"content": written} if isinstance(written, str) else written
    flags = {flag: bool(fields.get(flag)) for flag in ("lstrip", "rstrip", "single_word")}
    return AddedToken(fields["content"], special=special or bool(fields.get("special")), **flags)

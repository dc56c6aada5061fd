"""Another tool's folder or `tokenizer.json`, read as transformers and tokenizers read it."""

import json
import logging
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from tokgraft.errors import TokgraftError, first_line
from tokgraft.families import classes, spm
from tokgraft.families.byte_level import BYTES_ONLY, ByteLevelBpe, split_by
from tokgraft.families.from_spm import CONFIG, merges_of
from tokgraft.families.gluing import is_glued
from tokgraft.families.probes import PROBES
from tokgraft.families.registry import recognise
from tokgraft.families.sentencepiece_bpe import SentencePieceBpe
from tokgraft.families.vocab import ROLES, Json, Vocab, steps
from tokgraft.formats import vocab_files
from tokgraft.formats.abridging import abridged
from tokgraft.formats.layout import TEKKEN
from tokgraft.formats.raw_ids import model_file
from tokgraft.formats.tekken import read_tekken
from tokgraft.util.text import read_object, read_settings, read_text

log = logging.getLogger("tokgraft")

_LOADER_KEYS = frozenset(
    [
        "added_tokens_decoder",
        "auto_map",
        "backend",
        "extra_special_tokens",
        "fix_mistral_regex",
        "from_slow",
        "mistral_format",
        "is_local",
        "local_files_only",
        "name_or_path",
        "_name_or_path",
        "cache_dir",
    ]
)
"""Keys that would make transformers edit the tokenizer as it loads, or that describe where it lay."""
_MODEL_FLAGS = ("byte_fallback", "ignore_merges", "max_input_chars_per_word")


def auto_class() -> Any:
    """Importing it takes a second."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    from transformers import AutoTokenizer

    return AutoTokenizer


def auto_tokenizer(folder: Path) -> Any:
    """Load a folder as its users will."""
    loader = auto_class()
    if _needs_remote_code(folder):
        from transformers import PreTrainedTokenizerFast

        loader = PreTrainedTokenizerFast
    # Where mistral-common is installed, transformers would load a tekken.json into a class that has no tokenizer.json.
    settings = {"mistral_format": False} if (folder / TEKKEN).is_file() and loader is auto_class() else {}
    try:
        return loader.from_pretrained(folder, trust_remote_code=False, local_files_only=True, **settings)
    except Exception as error:  # transformers raises every kind.
        reason = first_line(error)
        raise TokgraftError(
            f"transformers can't load the tokenizer in {folder} without remote code: {reason} "
            "Check its files, or copy its vocabulary file elsewhere and name that."
        ) from None


def _needs_remote_code(folder: Path) -> bool:
    """Whether the folder names a class that only its own code has, and has a `tokenizer.json` to read in its place."""
    import transformers

    config = read_settings(folder / "tokenizer_config.json")
    remote = isinstance(mapped := config.get("auto_map") or {}, list) or "AutoTokenizer" in mapped
    name = str(config.get("tokenizer_class")).removesuffix("Fast")
    return remote and (folder / "tokenizer.json").is_file() and not hasattr(transformers, name)


def read_file(file: Path) -> Vocab:
    stored = _backend(file)
    return _running_on(stored, _from_backend(stored, CONFIG))


def read_folder(folder: Path, to_extend: bool, auto: Any = None) -> Vocab:
    """`tokenizer.json` is the truth about the ids, and transformers knows the settings that its class implies."""
    with abridged(folder) if auto is None else nullcontext((folder, None)) as (copy, merges):
        try:
            stored = _backend(file) if (file := copy / "tokenizer.json").exists() else None
            auto = auto_tokenizer(copy) if auto is None else auto
        except TokgraftError as error:
            raise TokgraftError(str(error).replace(str(copy), str(folder))) from None
    if not hasattr(auto, "backend_tokenizer"):
        raise TokgraftError(f"{folder} has no tokenizer.json, and transformers can't make one. Name its `.model` file.")
    if to_extend:
        classes.check_extendable(auto)
    if to_extend and _needs_remote_code(folder):
        log.warning(
            "The base's own tokenizer class is remote code, which was not run: the result follows its tokenizer.json. "
            "If that class puts more around a text, such as ChatGLM's [gMASK]<sop>, set `template`."
        )
    backend = stored or auto.backend_tokenizer
    if stored:
        _follow_settings(stored, auto, folder)
        if moved := [name for name, id in auto.get_added_vocab().items() if stored.token_to_id(name) != id]:
            raise TokgraftError(f"The files in {folder} disagree about the id of {moved[0]!r}. Mend the base.")
        if stored.encode("", "").ids != auto.backend_tokenizer.encode("", "").ids:
            stored.post_processor = auto.backend_tokenizer.post_processor
    tokenizer = _from_backend(backend, _config(folder, auto))
    if not (classes.behaviour(type(auto).__name__) or (stored and _loads_alike(auto, stored, tokenizer))):
        tokenizer = tokenizer.without_class()
    whole = None if merges else stored
    if merges:
        tokenizer = tokenizer.edited(model=tokenizer.spec["model"] | {"merges": merges})
    if (folder / TEKKEN).is_file():
        return _cut_as_tekken(tokenizer, folder / TEKKEN)
    if not (model := model_file(folder)):
        return _running_on(whole, tokenizer)
    spec, proto = tokenizer.spec, _laid_out(spm.without_paths(spm.parse(model)), tokenizer)
    if not stored and isinstance(tokenizer, SentencePieceBpe):
        # transformers 5 orders merges by id and not by score, which changes Mistral's runs of spaces.
        spec = spec | {"model": spec["model"] | {"merges": merges_of(spm.pieces_of(proto))}}
    return _running_on(whole, recognise(spec, tokenizer.config, proto))


def _running_on(stored: Tokenizer | None, tokenizer: Vocab) -> Vocab:
    """Loading a large vocabulary takes a second. If `_from_backend` changed nothing, it needn't be loaded again."""
    if stored and not (stored.padding or stored.truncation) and stored.get_vocab_size(False) == len(tokenizer.tokens):
        tokenizer.backend = stored
    return tokenizer


def _cut_as_tekken(tokenizer: Vocab, file: Path) -> Vocab:
    """Some of Mistral's folders have a wrong pattern in `tokenizer.json`. The model was trained with tekken.json's."""
    split, own = split_by(read_tekken(file, read_object(file)).pattern or ""), steps(tokenizer.spec["pre_tokenizer"])
    if own[:1] == [split] or is_glued(str(own[0].get("pattern", {}).get("Regex")) if own else ""):
        return tokenizer
    return tokenizer.edited(pre_tokenizer={"type": "Sequence", "pretokenizers": [split, BYTES_ONLY]})


def _follow_settings(stored: Tokenizer, auto: Any, folder: Path) -> None:
    """Every release of transformers lets tokenizer_config.json override these parts of tokenizer.json."""
    known, declared = (
        stored.get_added_tokens_decoder(),
        read_settings(folder / "tokenizer_config.json").get("added_tokens_decoder") or {},
    )
    added = sorted(auto.added_tokens_decoder.items())
    stored.add_tokens([t for id, t in added if id not in known or (str(id) in declared and repr(t) != repr(known[id]))])
    for part, kind in (("normalizer", normalizers.BertNormalizer), ("pre_tokenizer", pre_tokenizers.ByteLevel)):
        loaded = getattr(auto.backend_tokenizer, part)
        if isinstance(getattr(stored, part), kind) and isinstance(loaded, kind):
            setattr(stored, part, loaded)


def _loads_alike(auto: Any, stored: Tokenizer, tokenizer: Vocab) -> bool:
    """Whether the base's class gives the file's ids, and cuts text as the file does, so that it will with new tokens.

    transformers 4 loads the file as it is, so it can't tell what 5 would do.
    """
    import transformers

    loaded = auto.backend_tokenizer
    if transformers.__version__.startswith("4.") or type(loaded.model) is not type(stored.model):
        return False
    if tokenizer.config.get("add_prefix_space") is False and not isinstance(tokenizer, ByteLevelBpe):
        return False  # With that setting, transformers 4 converts the SentencePiece model anew.
    if any(getattr(loaded.model, flag, None) != getattr(stored.model, flag, None) for flag in _MODEL_FLAGS):
        return False

    def seen(backend: Tokenizer, text: str) -> object:
        encoding = backend.encode(text, text)
        normal = backend.normalizer.normalize_str(text) if backend.normalizer else text
        cut = [part for part, _ in backend.pre_tokenizer.pre_tokenize_str(normal)] if backend.pre_tokenizer else normal
        return cut, encoding.ids, encoding.type_ids, backend.decode(encoding.ids)

    return all(seen(loaded, text) == seen(stored, text) for text in PROBES)


def _class_name(auto: Any, declared: object) -> str:
    """The name that the base gave it, if that is one of its names. Both releases know it without `Fast`."""
    import transformers

    if ".models." not in type(auto).__module__:
        return classes.PLAIN
    if isinstance(declared, str) and getattr(transformers, declared.removesuffix("Fast"), None) is type(auto):
        return declared
    return type(auto).__name__.removesuffix("Fast")


def _backend(file: Path) -> Tokenizer:
    text = "".join(read_text(file))
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises a bare Exception.
        raise TokgraftError(f"{file} is not a valid tokenizer.json ({error}). Mend it or fetch it again.") from None


def _from_backend(backend: Tokenizer, config: Json) -> Vocab:
    """Copy added tokens into the vocabulary. Otherwise tokenizers would renumber them when it grows."""
    spec = msgspec.json.decode(backend.to_str())
    model = spec["model"]
    outside = [token for token in spec["added_tokens"] if backend.model.token_to_id(token["content"]) is None]
    if model["type"] == "Unigram":
        model["vocab"] += [(token["content"], 0.0) for token in outside]
    else:
        model["vocab"] |= {token["content"]: token["id"] for token in outside}
        vocab_files.check_ids(model["vocab"], "The base")
    return recognise(spec, config)


def _config(folder: Path, auto: Any) -> Json:
    settings = read_settings(folder / "tokenizer_config.json")
    config = {key: value for key, value in settings.items() if key not in _LOADER_KEYS and not key.endswith("_file")}
    named = {key: token for key, token in auto.special_tokens_map.items() if isinstance(token, str)}
    config = {key: value for key, value in config.items() if not (key.endswith("_token") and value)} | CONFIG | named
    config["tokenizer_class"] = _class_name(auto, settings.get("tokenizer_class"))
    if config["tokenizer_class"] == classes.PLAIN:
        config = {key: value for key, value in config.items() if key not in classes.CLASS_KEYS}
    if own := {key: token for key, token in named.items() if key.removesuffix("_token") not in ROLES}:
        config["extra_special_tokens"] = own
    config["additional_special_tokens"] = [token for token in auto.all_special_tokens if token not in named.values()]
    for key in ("model_input_names", "padding_side", "truncation_side", "clean_up_tokenization_spaces"):
        config[key] = getattr(auto, key)
    if auto.model_max_length < 2**63:
        config["model_max_length"] = auto.model_max_length
    else:
        config.pop("model_max_length", None)
    if isinstance(auto.chat_template, dict):
        config["chat_template"] = [
            {"name": name, "template": text} for name, text in sorted(auto.chat_template.items())
        ]
    elif auto.chat_template:
        config["chat_template"] = auto.chat_template
    pre_tokenizer = auto.backend_tokenizer.pre_tokenizer
    if pre_tokenizer and json.loads(pre_tokenizer.__getstate__()).get("add_prefix_space"):
        config["add_prefix_space"] = True  # transformers 4 resets the pre-tokenizer's flag to this.
    elif config.get("add_prefix_space") is not False:
        config.pop("add_prefix_space", None)  # transformers 4 would convert a SentencePiece model anew.
    return config


def _laid_out(proto: spm.Model, tokenizer: Vocab) -> spm.Model:
    """The model with the ids of `tokenizer.json`, which may add sentinels or shift by fairseq's offset."""
    pieces = {piece[0]: piece for piece in spm.pieces_of(proto)}
    kinds = {"special": spm.CONTROL, "user_defined": spm.USER_DEFINED}
    laid_out = [
        pieces.get(name) or (name, 0.0, kinds.get(tokenizer.kind(name), spm.UNUSED)) for name in tokenizer.tokens
    ]
    return spm.with_pieces(proto, laid_out)

"""The transformers class that loads a folder. transformers 5's model classes rebuild the pipeline in their own way."""

from typing import Any

from tokgraft.errors import TokgraftError

PLAIN = "PreTrainedTokenizerFast"
"""The one class that no release rebuilds."""
CLASS_KEYS = ("add_bos_token", "add_eos_token", "legacy")
"""Settings by which a model's class edits the tokenizer as it loads."""

_LANGUAGES = "puts language tags around a text"
_BEHAVIOUR = {
    **dict.fromkeys(("MBart", "MBart50", "Nllb", "SeamlessM4T"), _LANGUAGES),
    **dict.fromkeys(("Parakeet", "Lasr"), "joins repeated tokens as it decodes"),
    "CodeLlama": "lays out prompts for infilling",
    "CodeGen": "can cut a reply short as it decodes",
    "Whisper": "puts a language and a task before a text, and decodes timestamps",
}
"""Classes that do more than `tokenizer.json` says, in ways that tokgraft can keep."""
_REFUSED = dict.fromkeys(("Cpm", "RoFormer"), "cuts text into words with jieba first")
_METHODS = frozenset(["__call__", "tokenize", "decode", "_decode", "_switch_to_target_mode"])
_LOST = "tokgraft_lost_class"
OF_NEMO = "tokgraft_speech"
"""Set in the config of a tokenizer that came out of a `.nemo`."""


def _short(name: str) -> str:
    return name.removesuffix("Fast").removesuffix("Tokenizer")


def behaviour(name: str) -> str | None:
    return _BEHAVIOUR.get(_short(name))


def is_parakeet(config: dict[str, Any]) -> bool:
    return _short(str(config.get("tokenizer_class"))) == "Parakeet"


def transcribes(config: dict[str, Any]) -> bool:
    return is_parakeet(config) or OF_NEMO in config


def check_resizable(config: dict[str, Any]) -> None:
    """Whisper finds its timestamps by counting on from its last special token. A model's config names it too."""
    if _short(str(config.get("tokenizer_class"))) == "Whisper" or config.get("model_type") == "whisper":
        raise TokgraftError(
            "Whisper reads every id after its last special token as a timestamp, so its size and its special tokens "
            "can't change. Build with `mode: replace`, which gives new tokens the ids of rarely used ones, "
            "and without `special_tokens`."
        )


def check_extendable(auto: Any) -> None:
    """Refuse a class whose behaviour can't be kept, or can't be checked."""
    name = type(auto).__name__
    own = {key for each in type(auto).__mro__ if ".models." in each.__module__ for key in vars(each)}
    reason = _REFUSED.get(_short(name))
    if reason is None and own & _METHODS and not behaviour(name):
        reason = "encodes or decodes in a way of its own, which tokgraft can't check"
    if reason:
        raise TokgraftError(f"The base can't be extended: its class, {name}, {reason}. Use another base.")


def plain(config: dict[str, Any]) -> dict[str, Any]:
    """The settings for a pipeline that the model's class would not rebuild."""
    name = config.get("tokenizer_class", PLAIN)
    if name == PLAIN:
        return config
    kept = {key: value for key, value in config.items() if key not in CLASS_KEYS}
    return kept | {"tokenizer_class": PLAIN} | ({_LOST: name} if behaviour(name) else {})


def check_kept(config: dict[str, Any]) -> None:
    if name := config.get(_LOST):
        raise TokgraftError(
            f"The base needs its class, {name}, which {behaviour(name)}, and that class would ignore this change. "
            "Use `boundaries: phrases` and `method: native`, and keep the base's template and roles."
        )

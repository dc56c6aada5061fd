"""The keywords of `Tokenizer`. transformers takes any keyword in silence, so here each is honoured or refused."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import asdict

from tokenizers import AddedToken

from tokgraft.config.groups import Runtime, Template
from tokgraft.errors import TokgraftError
from tokgraft.families.presegment import AS_DEBERTA, CONFIG_KEY, runtime_of
from tokgraft.families.templates import TEMPLATES, with_template
from tokgraft.families.vocab import ROLES, Json, Vocab
from tokgraft.formats import deberta

OWN: Json = {"sample_alpha": None, "nbest_size": -1}
SAVED = (
    "model_max_length",
    "padding_side",
    "truncation_side",
    "model_input_names",
    "clean_up_tokenization_spaces",
    "split_special_tokens",
    "chat_template",
    *OWN,
)
CUTS = (*asdict(Runtime()), *deberta.SETTINGS)
_SETTINGS = {
    *SAVED,
    *CUTS,
    *(f"{role}_token" for role in ROLES),
    *("additional_special_tokens", "extra_special_tokens", "sp_model_kwargs", "template", "whitespace_marks"),
    *("name_or_path", "trust_remote_code", "use_fast", "verbose"),  # These change no id.
}
_INSTEAD = {
    "add_bos_token": 'Load with `template="bos"`, or `template="none"`.',
    "add_eos_token": 'Load with `template="eos"`, or with `template={"single": "{bos} $A {eos}"}`.',
    "alpha": "Use `sample_alpha`.",
    "enable_sampling": "Use `sample_alpha`.",
}


def check(given: Iterable[str], known: Collection[str], taker: str) -> None:
    for key in (key for key in given if key not in known):
        near = [f"Did you mean `{name}`?" for name in difflib.get_close_matches(key, known, 1, 0.75)]
        advice = _INSTEAD.get(key) or (near[0] if near else "Leave it out; docs/using.md lists the keywords.")
        raise TokgraftError(f"{taker} doesn't take `{key}`. {advice}")


def applied(vocab: Vocab, given: Json) -> tuple[Vocab, Json]:
    """The tokenizer with the settings that are ours to apply, and the settings that are left."""
    # transformers lets a model name its own tokens, such as `image_token`. A name close to a role's is a slip.
    named = {key for key, value in given.items() if key.endswith("_token") and isinstance(value, str | AddedToken)}
    own = {key for key in named if not difflib.get_close_matches(key.removesuffix("_token"), ROLES, 1, 0.8)}
    check(given, _SETTINGS | own, "tokgraft.Tokenizer")
    settings = dict(given)
    settings = _sampling(settings.pop("sp_model_kwargs", None) or {}) | settings
    if "whitespace_marks" in settings:
        vocab = vocab.configured(whitespace_marks=settings.pop("whitespace_marks"))
    cuts = {key: settings.pop(key) for key in CUTS if key in settings}
    return _cutting(vocab, cuts), settings


def templated(vocab: Vocab, template: str | Json) -> Vocab:
    """`template` is written as in a config."""
    if isinstance(template, dict) and "single" in template and template.keys() <= {"single", "pair"}:
        return with_template(vocab, Template(**template))
    if isinstance(template, str) and template in TEMPLATES:
        return with_template(vocab, template)
    raise TokgraftError(f"`template` must be one of {', '.join(TEMPLATES)}, or a dict with `single` and `pair`.")


def _sampling(options: Json) -> Json:
    """SentencePiece's own options, with its defaults."""
    if not options:
        return {}
    check(options, ("enable_sampling", "alpha", "nbest_size"), "`sp_model_kwargs`")
    alpha = options.get("alpha", 0.1) if options.get("enable_sampling") else None
    return {"sample_alpha": alpha, "nbest_size": options.get("nbest_size", -1)}


def _cutting(vocab: Vocab, cuts: Json) -> Vocab:
    config = vocab.config
    if CONFIG_KEY not in config:
        # DeBERTa's settings in any other folder are part of tokenizer.json.
        for key in (key for key in deberta.SETTINGS if config.get(key) and key in cuts):
            if not cuts.pop(key):
                raise TokgraftError(f"`{key}` is built into this tokenizer and can't be turned off. Leave it out.")
    if cuts.get("split_chinese") or cuts.get("split_by_punct"):
        if CONFIG_KEY not in config:
            vocab = deberta.cutting(vocab, config)
        elif not config.get(AS_DEBERTA):
            raise TokgraftError("This tokenizer has its own run-time segmentation. Use `jieba` or `split_punctuation`.")
    if not cuts:
        return vocab
    ours = {deberta.SETTINGS.get(key, key): bool(value) for key, value in cuts.items()}
    return vocab.configured(**{CONFIG_KEY: asdict(runtime_of(vocab.config)) | ours})

"""SentencePiece's trainer options: which pass through, and tokgraft's lossless defaults for them."""

import difflib

from tokgraft.config.groups import TrainerOptions

LAYOUT = frozenset(
    [
        "byte_fallback",
        "normalization_rule_name",
        "add_dummy_prefix",
        "remove_extra_whitespaces",
        "control_symbols",
        "user_defined_symbols",
        "unk_id",
        "bos_id",
        "eos_id",
        "pad_id",
        "unk_piece",
        "bos_piece",
        "eos_piece",
        "pad_piece",
        "unk_surface",
    ]
)
"""Options that shape the empty model. The others steer what is learned."""

LEARNING = frozenset(
    [
        "model_type",
        "character_coverage",
        "max_sentencepiece_length",
        "seed_sentencepiece_size",
        "shrinking_factor",
        "num_sub_iterations",
        "num_threads",
        "split_by_unicode_script",
        "split_by_number",
        "split_by_whitespace",
        "split_digits",
        "allow_whitespace_only_pieces",
        "required_chars",
        "train_extremely_large_corpus",
    ]
)

_REPLACED = {
    "input": "use `corpus`",
    "input_format": "use `corpus`",
    "model_prefix": "use `name`",
    "vocab_size": "use the top-level `vocab_size`",
    "input_sentence_size": "use `sample: {documents: ...}`, which is reproducible",
    "shuffle_input_sentence": "use `sample: {documents: ...}`, which is reproducible",
    "max_sentence_length": "no line is dropped for its length",
    "hard_vocab_limit": "a size that the corpus can't fill is built as far as it goes",
    "use_all_vocab": "use `character_coverage: 1.0`",
    "auto_character_coverage": "characters compete for the budget unless you set `character_coverage`",
    "treat_whitespace_as_suffix": "tokenizer.json can't express it",
    "pretokenization_delimiter": "use `boundaries: words`",
    "seed_sentencepieces_file": "use `candidates`",
    "normalization_rule_tsv": "use `normalization_rule_name`",
}
_UNIGRAM = ("num_sub_iterations", "seed_sentencepiece_size", "shrinking_factor")
_TYPES = ("bpe", "unigram", "char", "word")


def problems(options: TrainerOptions) -> list[str]:
    """What is wrong with these options, by name."""
    known = LAYOUT | LEARNING | {"lower_case"}
    found = []
    for key in sorted(options.keys() - known):
        hint = "".join(f". Did you mean `{near}`?" for near in difflib.get_close_matches(key, known, 1))
        found.append(f"`{key}` is not accepted: {_REPLACED[key]}" if key in _REPLACED else f"no option `{key}`{hint}")
    if options.get("model_type", "bpe") not in _TYPES:
        found.append(f"`model_type` must be one of {', '.join(_TYPES)}")
    if options.get("model_type") == "word" and options.get("byte_fallback"):
        found.append("tokenizer.json can't express a word model with `byte_fallback`")
    if options.get("lower_case") and "normalization_rule_name" in options:
        found.append("set `lower_case` or `normalization_rule_name`, not both")
    return found


def idle(options: TrainerOptions) -> list[str]:
    """The options of a model from scratch that the others leave without effect."""
    settings, found = with_defaults(options), []
    if settings["model_type"] != "unigram":
        found += [f"`{key}` needs `model_type: unigram`" for key in _UNIGRAM if key in options]
    for role in ("bos", "eos", "pad"):
        piece = options.get(f"{role}_piece")
        if piece and settings.get(f"{role}_id", -1) == -1 and str(piece) not in str(options.get("control_symbols")):
            found.append(f"`{role}_piece` needs `{role}_id`")
    return found


def with_defaults(options: TrainerOptions) -> TrainerOptions:
    word = options.get("model_type") == "word"
    defaults: TrainerOptions = {
        "model_type": "bpe",
        "normalization_rule_name": "nmt_nfkc_cf" if options.get("lower_case") else "identity",
        "remove_extra_whitespaces": word,
        "byte_fallback": not word,
        "split_digits": not word,
        "bos_id": -1,
        "eos_id": -1,
    }
    return defaults | {key: value for key, value in options.items() if key != "lower_case"}

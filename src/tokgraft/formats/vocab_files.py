"""Bare vocabulary files, which leave part of the tokenizer for `base_options` to say."""

import itertools
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tokgraft.config.groups import BaseOptions
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.byte_level import BYTES_ONLY, PATTERNS, split_by, to_piece
from tokgraft.families.from_spm import CONFIG, blank_spec, from_spm
from tokgraft.families.normalizers import named_normalizer
from tokgraft.families.registry import recognise
from tokgraft.families.specials import matching
from tokgraft.families.templates import with_template
from tokgraft.families.vocab import CONTROL_TOKENS, Json, Vocab, all_merges
from tokgraft.formats.ranks import Ranks, read_ranks
from tokgraft.formats.sniffing import kind_of
from tokgraft.util.text import read_lines

_NAMES = ("control_tokens", "unknown_token")
_MOST_CONTROLS = 100_000
_PATTERN = f"{', '.join(PATTERNS)} or its own regular expression"
_USUAL_ROLES = {
    "unk": ("[UNK]", "<unk>"),
    "pad": ("[PAD]", "<pad>"),
    "cls": ("[CLS]",),
    "sep": ("[SEP]",),
    "mask": ("[MASK]", "<mask>"),
    "bos": ("<s>",),
    "eos": ("</s>", "<|endoftext|>"),
}


def from_json(path: Path, content: Any, options: BaseOptions, exact: bool) -> Vocab:
    """A list of tokens, or a mapping from token to id."""
    if isinstance(content, dict) and all(isinstance(id, int) for id in content.values()):
        check_ids(content, str(path))
        content = sorted(content, key=content.__getitem__)
    if not isinstance(content, list) or not all(isinstance(token, str) for token in content):
        raise TokgraftError(f"{path} is no tokenizer.json, list of tokens or mapping from token to id. Name one.")
    return _from_tokens(path, content, options, exact)


def from_lines(path: Path, options: BaseOptions, exact: bool) -> Vocab:
    """tiktoken ranks, SentencePiece's `.vocab`, or one token a line."""
    if kind_of(path) == "ranks":
        return from_ranks(path, read_ranks(path, options), options, exact)
    lines = list(read_lines(path))
    while lines and not lines[-1].strip(" \t"):
        lines.pop()
    if kind_of(path) == "scores":
        return _from_scores(path, lines, options, exact)
    return _from_tokens(path, [line.rstrip(" \t") for line in lines], options, exact)


def check_options(path: Path, options: BaseOptions, *used: str) -> None:
    """Refuse an option that says nothing about this kind of base."""
    for key, value in asdict(options).items():
        if key not in used and value not in ((), getattr(BaseOptions, key)):
            raise TokgraftError(f"`base_options.{key}` has no effect on a base such as {path}. Remove it.")


def check_ids(vocab: dict[str, int], name: str) -> None:
    if absent := set(range(len(vocab))).difference(vocab.values()):
        raise TokgraftError(
            f"{name} has no token with id {min(absent)}: its ids have a gap or are shared. "
            "Give every id from 0 up exactly one token."
        )


def _from_tokens(path: Path, tokens: list[str], options: BaseOptions, exact: bool) -> Vocab:
    _check_tokens(path, tokens)
    merges = options.merges or (path.with_name("merges.txt") if path.name == "vocab.json" else None)
    prefix = options.continuation_prefix or ("##" if any(token.startswith("##") for token in tokens) else None)
    marker = options.space_marker or next((mark for mark in "Ġ▁" if _marks_words(mark, tokens)), None)
    if marker == "Ġ" and not options.continuation_prefix:
        if merges and merges.is_file():
            return _byte_level(path, tokens, _read_merges(merges, tokens, options), options, exact)
        _need(None, exact, path, "merges", "the merges.txt that belongs to it")
        return _byte_level(path, tokens, all_merges(tokens, set(tokens)), options, exact)
    if prefix and (options.continuation_prefix or not marker):
        return _wordpiece(path, tokens, prefix, options, exact)
    if exact:
        raise TokgraftError(
            f"{path} lists tokens but not how to encode with them. For WordPiece set "
            "`base_options: {continuation_prefix: ...}`. Otherwise name the model file, or use `method: unigram`."
        )
    pieces = [(token.replace(marker or spm.SPACE, spm.SPACE), -1.0) for token in tokens]
    return _sentencepiece(path, pieces, spm.UNIGRAM, options, options.normalization or "identity")


def _marks_words(mark: str, tokens: list[str]) -> bool:
    """A few tokens may start with the character by chance. A space marker starts many."""
    return sum(token.startswith(mark) for token in tokens) * 100 > len(tokens)


def _check_tokens(path: Path, tokens: list[str]) -> None:
    if not tokens or "" in tokens:
        place = tokens.index("") + 1 if tokens else 1
        raise TokgraftError(f"{path}, entry {place} is empty, so the ids after it are in doubt. Fill or remove it.")
    token, count = Counter(tokens).most_common(1)[0]
    if count > 1:
        raise TokgraftError(f"{path} lists {token!r} {count} times. Give each id a token of its own.")


def _need[T](value: T | None, exact: bool, path: Path, key: str, meaning: str) -> T | None:
    if value is None and exact:
        raise TokgraftError(
            f"{path} doesn't hold all that is needed. Set `base_options: {{{key}: ...}}` to {meaning}. "
            "`audit` and `compare` take that as --base-options."
        )
    return value


def _roles(tokens: list[str], options: BaseOptions) -> dict[str, str]:
    present = {*tokens, *(options.control_tokens or ())}
    roles = {role: name for role, names in _USUAL_ROLES.items() for name in reversed(names) if name in present}
    if options.unknown_token and options.unknown_token not in present:
        raise TokgraftError(f"The base has no token {options.unknown_token!r}. Correct `unknown_token`.")
    return roles | ({"unk": options.unknown_token} if options.unknown_token else {})


def _finished(tokenizer: Vocab, options: BaseOptions) -> Vocab:
    """Mark the control tokens. Those that the file lacks follow it, and an id that nothing claims gets a filler."""
    roles, controls, size = _roles(tokenizer.tokens, options), options.control_tokens or (), len(tokenizer.tokens)
    if not isinstance(controls, dict):
        absent = itertools.count(size)
        controls = {token: tokenizer.ids[token] if token in tokenizer.ids else next(absent) for token in controls}
    names = {id: token for token, id in controls.items()}
    for token, id in controls.items():
        if names[id] != token or tokenizer.ids.get(token, max(id, size)) != id or id > size + _MOST_CONTROLS:
            raise TokgraftError(
                f"`control_tokens` can't give {token!r} the id {id}. A token of the file keeps its id, and any other "
                f"needs one of its own from {size} to {size + _MOST_CONTROLS}."
            )
    later = [names.get(id, f"<|unused_{id}|>") for id in range(size, max(names, default=0) + 1)]
    tokenizer = tokenizer.extended([(token, 0.0, spm.CONTROL) for token in later])
    special = [token for token in (*roles.values(), *controls) if token not in tokenizer.added]
    tokenizer = matching(tokenizer, dict.fromkeys(special, True), inline=False)
    fillers = {CONTROL_TOKENS: sorted(set(later) - controls.keys())} if set(later) - controls.keys() else {}
    return tokenizer.configured(**{f"{role}_token": token for role, token in roles.items()}, **fillers)


def _wordpiece(path: Path, tokens: list[str], prefix: str, options: BaseOptions, exact: bool) -> Vocab:
    check_options(path, options, *_NAMES, "lower_case", "continuation_prefix")
    cased = False if any(token.istitle() and token.isascii() and token.isalpha() for token in tokens) else None
    lower_case = cased if options.lower_case is None else options.lower_case
    _need(lower_case, exact, path, "lower_case", "true for an uncased model and false for a cased one")
    roles = _roles(tokens, options)
    _need(roles.get("unk"), True, path, "unknown_token", "its token for unknown words")
    flags = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": bool(lower_case)}
    spec = blank_spec(
        normalizer={"type": "BertNormalizer", **flags},
        pre_tokenizer={"type": "BertPreTokenizer"},
        decoder={"type": "WordPiece", "prefix": prefix, "cleanup": True},
        model=_vocab(
            "WordPiece", tokens, unk_token=roles["unk"], continuing_subword_prefix=prefix, max_input_chars_per_word=100
        ),
    )
    tokenizer = _finished(recognise(spec, CONFIG), options)
    return with_template(tokenizer, "bert") if {"cls", "sep"} <= roles.keys() else tokenizer


def _vocab(kind: str, tokens: list[str], **settings: Any) -> Json:
    return {"type": kind, **settings, "vocab": {token: id for id, token in enumerate(tokens)}}


def _byte_level(
    path: Path, tokens: list[str], merges: list[tuple[str, str]], options: BaseOptions, exact: bool, whole: bool = False
) -> Vocab:
    check_options(path, options, *_NAMES, "pattern", *(() if whole else ("merges", "space_marker")))
    pattern = _need(options.pattern, exact, path, "pattern", _PATTERN)
    sequence = [split_by(PATTERNS.get(pattern or "gpt2", pattern or "")), BYTES_ONLY]
    spec = blank_spec(
        normalizer={"type": "NFC"} if pattern == "qwen2" else None,
        pre_tokenizer={"type": "Sequence", "pretokenizers": sequence},
        decoder=BYTES_ONLY,
        model=_vocab("BPE", tokens, ignore_merges=whole, merges=merges),
    )
    tokenizer = recognise(spec, CONFIG)
    try:
        tokenizer.pre_tokens("a")
    except Exception as error:  # tokenizers raises a bare Exception.
        raise TokgraftError(f"`base_options.pattern` is not a valid regular expression ({error}).") from None
    return _finished(tokenizer, options)


def _read_merges(path: Path, vocabulary: list[str], options: BaseOptions) -> list[tuple[str, str]]:
    tokens, merges = set(vocabulary), []
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip() or line.startswith("#version"):
            continue
        left, _, right = line.strip(" ").partition(" ")
        if not {left, right, left + right} <= tokens:
            raise TokgraftError(
                f"{path}, line {number}: {line!r} is no merge of this vocabulary. Check the pair of files."
            )
        merges.append((left, right))
    explained = {*map("".join, merges), *_roles(vocabulary, options).values(), *(options.control_tokens or ())}
    if absent := all_merges((token for token in vocabulary if token not in explained), tokens):
        raise TokgraftError(
            f"{path} has no merge that makes {''.join(absent[0])!r}, so it may be cut short. Fetch it again or, "
            "if that is a special token, list it under `base_options: {control_tokens: ...}`."
        )
    return merges


def from_ranks(path: Path, read: Ranks, options: BaseOptions, exact: bool) -> Vocab:
    _need(read.pattern, exact, path, "pattern", _PATTERN)
    meaning = "its special tokens, whose ids new tokens would take otherwise, or to `[]` if it has none"
    _need(read.special_tokens, True, path, "control_tokens", meaning)
    ids = {to_piece(text): rank for text, rank in read.ranks.items()}
    ordinary, first = sorted(ids, key=ids.__getitem__), min(ids.values())
    ids |= {token: id for token, id in (read.special_tokens or {}).items() if id < first}
    check_ids(ids, str(path))
    tokens = sorted(ids, key=ids.__getitem__)
    options = replace(options, pattern=read.pattern, control_tokens=read.special_tokens)
    tokenizer = _byte_level(path, tokens, all_merges(ordinary, set(ordinary)), options, exact, whole=True)
    tokenizer = tokenizer.configured(**{f"{role}_token": token for role, token in read.roles.items()})
    tokenizer = tokenizer.configured(chat_template=read.chat_template) if read.chat_template else tokenizer
    return with_template(tokenizer, read.template) if read.template else tokenizer


def _from_scores(path: Path, lines: list[str], options: BaseOptions, exact: bool) -> Vocab:
    pieces = []
    for number, line in enumerate(lines, 1):
        piece, _, score = line.rpartition("\t")
        try:
            pieces.append((piece, float(score)))
        except ValueError:
            raise TokgraftError(f"{path}, line {number} is not a piece, a tab and a score. Mend the file.") from None
    _check_tokens(path, [piece for piece, _ in pieces])
    rule = _need(
        options.normalization, exact, path, "normalization", "the rule it was trained with: identity, nmt_nfkc..."
    )
    ranked = all(score.is_integer() for _, score in pieces)
    return _sentencepiece(path, pieces, spm.BPE if ranked else spm.UNIGRAM, options, rule or "identity")


def _sentencepiece(
    path: Path, pieces: list[tuple[str, float]], model_type: int, options: BaseOptions, rule: str
) -> Vocab:
    check_options(path, options, *_NAMES, "normalization", "byte_token", "space_marker")
    roles = _roles([piece for piece, _ in pieces], options)
    _need(roles.get("unk"), True, path, "unknown_token", "its token for unknown text")
    kinds = dict.fromkeys((*roles.values(), *(options.control_tokens or ())), spm.CONTROL) | {roles["unk"]: spm.UNKNOWN}
    bytes_named = {options.byte_token.format(byte): name for byte, name in enumerate(spm.BYTES)}
    if bytes_named.keys() <= {piece for piece, _ in pieces}:
        pieces = [(bytes_named.get(piece, piece), score) for piece, score in pieces]
        kinds |= dict.fromkeys(spm.BYTES, spm.BYTE)
    typed = [(piece, score, kinds.get(piece, spm.NORMAL)) for piece, score in pieces]
    normalizer = named_normalizer(rule)
    normalizer.add_dummy_prefix = any(piece.startswith(spm.SPACE) for piece, _ in pieces)
    return _finished(from_spm(spm.with_pieces(spm.new(model_type, typed, normalizer), typed, roles)), options)

"""Candidates that SentencePiece learns from the text itself: from scratch, and for `method: unigram`."""

import logging
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import regex

from tokgraft.errors import TokgraftError
from tokgraft.families import Family, spm
from tokgraft.families.unigram import Unigram
from tokgraft.learn.corpus import Corpus
from tokgraft.learn.pool import Pool, missing_characters
from tokgraft.settings import Boundaries, TrainerOptions
from tokgraft.trainer_options import LEARNING, with_defaults

log = logging.getLogger("tokgraft")

_THREADS = 4
"""Unigram scores depend on the trainer's thread count, so it must not follow the machine's."""


def from_scratch(
    corpus: Corpus, stock: Family, boundaries: Boundaries, fewest: int, most: int, trainer: TrainerOptions
) -> Pool:
    """Characters compete for the budget if bytes can stand in for them. Otherwise the coverage decides."""
    options: dict[str, Any] = {"split_by_whitespace": boundaries != "open"} | with_defaults(trainer)
    runs, missing = _runs(corpus, boundaries), missing_characters(corpus, stock)
    if options["model_type"] == "word":
        model = _train(runs, most + 1, options)
        pieces = _ordinary(model)
        return Pool(_uses(runs, model, pieces), {}, str, str, scores=pieces)

    pinning = "character_coverage" in options or not options["byte_fallback"]
    covered = _covered(runs, options.get("character_coverage", 0.9995)) - stock.ids.keys()
    pinned = (covered if pinning else set()) | set(stock.missing(options.get("required_chars", "")))
    if len(pinned) > fewest:
        raise TokgraftError(
            f"The size is too small: the {len(pinned):,} characters to cover need a `vocab_size` of at least "
            f"{len(pinned) + len(stock.tokens):,}, plus any special tokens. Raise it, lower `character_coverage`, "
            "or leave the coverage out so that rare characters fall back to bytes."
        )
    if not pinning:
        options["character_coverage"] = 1.0
    model = _train(runs, most + 2 + (0 if pinning else len(missing)), options, boundaries == "words")
    return _pool(runs, model, stock, missing, _ordinary(model), frozenset(pinned))


def task_adaptive(
    corpus: Corpus,
    stock: Family,
    boundaries: Boundaries,
    most: int,
    trainer: TrainerOptions,
    candidates: Path | None,
    han_only: bool,
) -> Pool:
    """Long unigram pieces that may span spaces (Liu et al., EMNLP 2023)."""
    runs, missing = _runs(corpus, boundaries), missing_characters(corpus, stock)
    options = {
        "model_type": "unigram",
        "max_sentencepiece_length": 32,
        "split_by_whitespace": False,
        "split_by_unicode_script": False,
        "split_digits": True,
        "character_coverage": 1.0,
    }
    # Many trained pieces will be the base's own, and ranking needs some to spare.
    size = 2 * most + len(set("".join(runs))) + min(len(stock.tokens), 16_000)
    model = spm.parse(candidates) if candidates else _train(runs, size, options | trainer, boundaries == "words")
    if model.trainer_spec.model_type != spm.UNIGRAM:
        raise TokgraftError(f"{candidates} is no unigram model, so it has no scores to give. Use `method: native`.")
    trained = _ordinary(model)
    if han_only:
        trained = {p: score for p, score in trained.items() if p not in stock.ids or regex.search(r"\p{Han}", p)}
    return _pool(runs, model, stock, missing, trained, frozenset())


def _runs(corpus: Corpus, boundaries: Boundaries) -> Counter[str]:
    """The text between cuts, or between words, with `▁` for spaces."""
    cuts = (passage.starts & (boundaries == "words") for passage in corpus.passages)
    spelling, runs = corpus.spelling(), Counter[str]()
    for code, count in corpus.runs(cuts, shortest=1).items():
        # The trainer reads a tab as the end of the text, and drops every line that holds U+2585.
        for run in filter(None, code.translate(spelling).replace("▅", "\t").split("\t")):
            runs[run] += count
    return runs


def _covered(runs: Counter[str], coverage: float) -> set[str]:
    """The most frequent characters, until they make up this share of the text."""
    counts = Counter[str]()
    for run, count in runs.items():
        for character in run:
            counts[character] += count
    covered, left = set(), coverage * counts.total()
    for character, count in sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])):
        if left <= 0:
            break
        covered.add(character)
        left -= count
    return covered


def _train(runs: Counter[str], size: int, options: dict[str, Any], words: bool = False) -> spm.Model:
    if not runs:
        raise TokgraftError("The corpus has no text to learn from. Check `corpus` and `scripts`.")
    log.info("training SentencePiece's %s model on %s characters", options["model_type"], f"{sum(map(len, runs)):,}")
    learning = {"num_threads": _THREADS} | {key: value for key, value in options.items() if key in LEARNING}
    lines = (f"{run}\t{count}" for run, count in sorted(runs.items()))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as seeds:
        if words and options["model_type"] == "unigram":
            seeds.writelines(_seeds(runs, options))
            seeds.flush()
            learning["seed_sentencepieces_file"] = seeds.name
        return spm.train(lines, **spm.VERBATIM, **learning, vocab_size=size)


def _seeds(words: Counter[str], options: dict[str, Any]) -> list[str]:
    """Every repeated part of a word. The trainer's own seeds leave out whole lines, and here a line is a word."""
    longest, counts = options.get("max_sentencepiece_length", 16), Counter[str]()
    for word, count in words.items():
        for start in range(len(word) - 1):
            for end in range(start + 2, min(start + longest, len(word)) + 1):
                counts[word[start:end]] += count
    scored = sorted((-count * len(part), part) for part, count in counts.items() if count > 1)
    return [f"{part}\t{-score}\n" for score, part in scored[: options.get("seed_sentencepiece_size", 1_000_000)]]


def _ordinary(model: spm.Model) -> dict[str, float]:
    return {piece: score for piece, score, kind in spm.pieces_of(model) if kind == spm.NORMAL}


def _pool(
    runs: Counter[str],
    model: spm.Model,
    stock: Family,
    missing: dict[str, int],
    trained: dict[str, float],
    pinned: frozenset[str],
) -> Pool:
    new = {piece: score for piece, score in trained.items() if piece not in stock.ids}
    lowest = min(trained.values(), default=0.0)
    new |= {piece: lowest for piece in sorted(pinned) if piece not in new}
    if not isinstance(stock, Unigram):
        return Pool(_uses(runs, model, new), missing, str, str, pinned=pinned)
    rescored = {piece: score for piece, score in trained.items() if piece in stock.scores}
    scores = stock.scores | rescored | new
    whole = spm.new(spm.UNIGRAM, [("<unk>", 0, spm.UNKNOWN), *((p, score, spm.NORMAL) for p, score in scores.items())])
    return Pool(_uses(runs, whole, new), missing, str, str, scores, rescored, pinned)


def _uses(runs: Counter[str], model: spm.Model, pieces: dict[str, float]) -> dict[str, float]:
    """How often the model uses each piece. One that it never uses counts a little, since it was asked for."""
    processor = spm.processor(model)
    encoded = processor.encode(list(runs), return_type="numpy")
    weights = np.repeat(np.fromiter(runs.values(), float), list(map(len, encoded)))
    counts = np.bincount(np.concatenate(encoded), weights, processor.get_piece_size())
    return {piece: float(counts[processor.piece_to_id(piece)]) or 0.01 for piece in pieces}

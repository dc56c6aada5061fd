"""Candidates that SentencePiece learns from the text itself: from scratch, and for `method: unigram`."""

import itertools
import logging
import math
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import regex

from tokgraft.config.groups import Boundaries, TrainerOptions
from tokgraft.config.trainer_options import LEARNING, with_defaults
from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.vocab import Vocab
from tokgraft.learn.candidates import Candidates, missing_characters
from tokgraft.learn.limits import Limits
from tokgraft.learn.symbols import SymbolText

log = logging.getLogger("tokgraft")

_THREADS = 4
"""Unigram scores depend on the trainer's thread count, so it must not follow the machine's."""


def from_scratch(
    corpus: SymbolText,
    stock: Vocab,
    boundaries: Boundaries,
    fewest: int,
    most: int,
    trainer: TrainerOptions,
    limits: Limits,
) -> Candidates:
    """Characters compete for the budget if bytes can stand in for them. Otherwise the coverage decides."""
    options: dict[str, Any] = {"split_by_whitespace": boundaries != "open"} | with_defaults(trainer)
    runs, missing = _runs(corpus, boundaries), missing_characters(corpus, stock)
    if options["model_type"] == "word":
        model = _within(limits, corpus, runs, most + 1, options)
        pieces = _ordinary(model)
        return Candidates(_uses(runs, model, pieces), {}, str, str, scores=pieces)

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
    model = _within(limits, corpus, runs, most + 2 + (0 if pinning else len(missing)), options, boundaries == "words")
    return _pool(runs, model, stock, missing, _ordinary(model), frozenset(pinned))


def task_adaptive(
    corpus: SymbolText,
    stock: Vocab,
    boundaries: Boundaries,
    most: int,
    trainer: TrainerOptions,
    candidates: Path | None,
    han_only: bool,
    limits: Limits,
) -> Candidates:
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
    if candidates:
        model = _allowed(spm.parse(candidates), limits, corpus.spelled())
    else:
        model = _within(limits, corpus, runs, size, options | trainer, boundaries == "words")
    if model.trainer_spec.model_type != spm.UNIGRAM:
        raise TokgraftError(f"{candidates} is no unigram model, so it has no scores to give. Use `method: native`.")
    trained = _ordinary(model)
    if han_only:
        trained = {p: score for p, score in trained.items() if p not in stock.ids or regex.search(r"\p{Han}", p)}
    return _pool(runs, model, stock, missing, trained, frozenset())


def _runs(corpus: SymbolText, boundaries: Boundaries) -> Counter[str]:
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


def _within(
    limits: Limits, corpus: SymbolText, runs: Counter[str], size: int, options: dict[str, Any], words: bool = False
) -> spm.Model:
    """A model of `size` pieces that the limits allow, as far as the corpus has them."""
    text = corpus.spelled()
    if options["model_type"] != "unigram":
        # These trainers list pieces best first, so a larger model begins with the smaller one.
        for asked in (size + size // 4 << step for step in itertools.count()):
            trained = _train(runs, asked, options)
            model = _allowed(trained, limits, text)
            if len(model.pieces) >= size or len(trained.pieces) < asked:
                return _first(model, size)

    if words:
        return _train(runs, size, options, _seeds(runs, options, limits, text))
    asked = size
    while True:
        trained = _train(runs, asked, options)
        if asked == size and len(_allowed(trained, limits, text).pieces) == len(trained.pieces):
            return trained
        # Scores depend on one another. So train again, with the parts of the barred pieces in their place.
        uses = _uses(runs, trained, _ordinary(trained))
        seeds = _seeds(Counter({piece: math.ceil(count) + 1 for piece, count in uses.items()}), options, limits, text)
        model = _train(runs, size, options, seeds)
        if len(model.pieces) >= size or len(trained.pieces) < asked:
            return model
        asked *= 4


def _allowed(model: spm.Model, limits: Limits, text: SymbolText) -> spm.Model:
    kept = set(limits.kept(list(_ordinary(model)), _spell, text))
    return spm.with_pieces(model, [p for p in spm.pieces_of(model) if p[2] != spm.NORMAL or p[0] in kept])


def _first(model: spm.Model, size: int) -> spm.Model:
    """Drop the last of the longer pieces, down to `size`. A BPE lists its characters after them."""
    pieces = list(spm.pieces_of(model))
    longer = [piece for piece, _, kind in pieces if kind == spm.NORMAL and len(piece) > 1]
    spare = set(longer[::-1][: max(len(pieces) - size, 0)])
    return spm.with_pieces(model, [piece for piece in pieces if piece[0] not in spare])


def _spell(piece: str) -> bytes:
    return piece.replace(spm.SPACE, " ").encode()


def _train(runs: Counter[str], size: int, options: dict[str, Any], seeds: list[str] | None = None) -> spm.Model:
    if not runs:
        raise TokgraftError("The corpus has no text to learn from. Check `corpus` and `scripts`.")
    log.info("training SentencePiece's %s model on %s characters", options["model_type"], f"{sum(map(len, runs)):,}")
    learning = {"num_threads": _THREADS} | {key: value for key, value in options.items() if key in LEARNING}
    lines = (f"{run}\t{count}" for run, count in sorted(runs.items()))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        if seeds is not None:
            file.writelines(seeds)
            file.flush()
            learning["seed_sentencepieces_file"] = file.name
        return spm.train(lines, **spm.VERBATIM, **learning, vocab_size=size)


def _seeds(words: Counter[str], options: dict[str, Any], limits: Limits, text: SymbolText) -> list[str]:
    """Every repeated part that is allowed. The trainer's own seeds leave out whole lines, and a line may be a word."""
    longest, counts = options.get("max_sentencepiece_length", 16), Counter[str]()
    for word, count in words.items():
        for start in range(len(word) - 1):
            for end in range(start + 2, min(start + longest, len(word)) + 1):
                counts[word[start:end]] += count
    parts = limits.kept([part for part, count in counts.items() if count > 1], _spell, text)
    scored = sorted((-counts[part] * len(part), part) for part in parts)
    return [f"{part}\t{-score}\n" for score, part in scored[: options.get("seed_sentencepiece_size", 1_000_000)]]


def _ordinary(model: spm.Model) -> dict[str, float]:
    return {piece: score for piece, score, kind in spm.pieces_of(model) if kind == spm.NORMAL}


def _pool(
    runs: Counter[str],
    model: spm.Model,
    stock: Vocab,
    missing: dict[str, int],
    trained: dict[str, float],
    pinned: frozenset[str],
) -> Candidates:
    new = {piece: score for piece, score in trained.items() if piece not in stock.ids}
    lowest = min(trained.values(), default=0.0)
    new |= {piece: lowest for piece in sorted(pinned) if piece not in new}
    if not stock.scoring:
        return Candidates(_uses(runs, model, new), missing, str, str, pinned=pinned)
    rescored = {piece: score for piece, score in trained.items() if piece in stock.scores}
    scores = stock.scores | rescored | new
    whole = spm.new(spm.UNIGRAM, [("<unk>", 0, spm.UNKNOWN), *((p, score, spm.NORMAL) for p, score in scores.items())])
    return Candidates(_uses(runs, whole, new), missing, str, str, scores, rescored, pinned)


def _uses(runs: Counter[str], model: spm.Model, pieces: dict[str, float]) -> dict[str, float]:
    """How often the model uses each piece. One that it never uses counts a little, since it was asked for."""
    processor = spm.processor(model)
    encoded = processor.encode(list(runs), return_type="numpy")
    weights = np.repeat(np.fromiter(runs.values(), float), list(map(len, encoded)))
    counts = np.bincount(np.concatenate(encoded), weights, processor.get_piece_size())
    return {piece: float(counts[processor.piece_to_id(piece)]) or 0.01 for piece in pieces}

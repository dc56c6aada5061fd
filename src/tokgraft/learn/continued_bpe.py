"""Candidates that continue the stock's own encoding: first within words, then over runs of whole words."""

import functools
import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from tokgraft.config.groups import Boundaries
from tokgraft.families import spm
from tokgraft.families.vocab import Vocab
from tokgraft.formats.words_of import texts_of
from tokgraft.learn.candidates import Candidates, missing_characters
from tokgraft.learn.limits import Limits, Spell
from tokgraft.learn.phrases import with_phrases
from tokgraft.learn.splitters import Merges
from tokgraft.learn.symbols import FIRST, SymbolText

log = logging.getLogger("tokgraft")

_REPEATS = 2 / 3
"""What a token counts for when it repeats within a page: one that is spread over many will recur in new text."""
_WORDS = 3 / 8
"""The share of the size that words get first. They merge before any phrase, so phrases seldom break one up."""
_UNLEARNED = re.compile(r"[\n\r]|  |\d.|.\d")
"""No new token holds a line end or a run of spaces, or joins a digit to anything."""


def learn(corpus: SymbolText, stock: Vocab, boundaries: Boundaries, size: int, limits: Limits) -> Candidates:
    log.info("learning words")
    first = size if boundaries == "words" else int(size * _WORDS)
    corpus = corpus.mergeable(np.array([name not in stock.ids for name in corpus.names]))
    spell = _speller(corpus, stock)
    merges = _merges(corpus.runs(passage.starts for passage in corpus.passages), first)
    kept = limits.kept(merges, spell, corpus)
    codes, missing, symbols = _Codes(corpus, stock), missing_characters(corpus, stock), len(corpus.names)
    encoded = corpus.merged(kept)
    del corpus  # The phrases need its memory.
    if boundaries != "words":
        log.info("learning phrases")
        encoded = with_phrases(encoded, size + len(merges) - len(kept), limits, spell)
    elif len(kept) < len(merges) == size:  # Barred merges have taken the places of others.
        encoded = with_phrases(encoded, size - len(kept), limits, spell, across=False)
    if limits.documents > 1 and (room := size - len(encoded.names) + symbols) > 0:
        encoded = _with_characters(encoded, room, limits, spell)
    return _pool(encoded, codes, missing)


def _with_characters(corpus: SymbolText, size: int, limits: Limits, spell: Spell) -> SymbolText:
    """On a byte-level base, join the bytes of characters that are too rare to have been merged so far."""
    begins = np.array([True, *(spell(code)[0] & 0xC0 != 0x80 for code in corpus.names[1:])])
    if begins.all():
        return corpus
    passages = [replace(passage, starts=begins[passage.symbols]) for passage in corpus.passages]
    return with_phrases(replace(corpus, passages=passages), size, limits, spell, across=False)


def given(corpus: SymbolText, stock: Vocab, model: Path, limits: Limits) -> Candidates:
    """The tokens of the user's other tokenizer, with the parts that they need."""
    codes = _Codes(corpus, stock)
    known = FIRST + len(corpus.names)
    texts = [text.encode() for text in sorted(texts_of(model), key=len)]
    wanted = [code for text in texts if (code := codes.code(stock.piece(text))) and ord(max(code)) < known]
    merges, spell = Merges([]), _speller(corpus, stock)
    for code in limits.kept(list(dict.fromkeys(wanted)), spell, corpus):
        merges.admit(code, lambda part: False)
    encoded = corpus.merged(limits.kept(list(merges.order), spell, corpus))
    return _pool(encoded, _Codes(corpus, stock), missing_characters(corpus, stock))


def given_alone(stock: Vocab, model: Path, limits: Limits) -> Candidates:
    """Without a corpus, the other tokenizer's order stands in for counts, by Zipf's law."""
    codes, texts = _Codes(SymbolText([""], []), stock), texts_of(model)
    allowed = limits.allow([text.encode() for text in texts], np.ones(len(texts), bool))
    counts = {
        codes.code(piece): 1e7 / place
        for place, (text, is_allowed) in enumerate(zip(texts, allowed, strict=True), 100)
        if is_allowed and not _UNLEARNED.search(text) and (piece := stock.piece(text.encode())) not in stock.taken
    }
    merges = Merges([])
    for code in counts if stock.merging else ():
        merges.admit(code, lambda part: codes.piece(part) in stock.taken)
    missing = dict.fromkeys((each for code in counts for each in code if codes.piece(each) not in stock.ids), 0.0)
    for code, count in counts.items():
        missing.update({each: missing[each] + count for each in code if each in missing})
    longer = merges.order if stock.merging else (code for code in counts if len(code) > 1)
    uses = missing | {code: counts.get(code, 0.0) for code in longer}
    return Candidates(uses, {}, functools.cache(codes.piece), codes.code)


def _speller(corpus: SymbolText, stock: Vocab) -> Spell:
    texts = {point: stock.spell(name).decode("latin-1") for point, name in corpus.spelling().items() if name}
    return lambda code: code.translate(texts).encode("latin-1")


def _merges(runs: dict[str, int], size: int) -> list[str]:
    """Up to `size` merges, most frequent first."""
    if not runs:
        return []
    model = spm.train(
        (f"{run}\t{count}" for run, count in runs.items()),
        **spm.VERBATIM,
        model_type="bpe",
        vocab_size=size + len(set("".join(runs))) + 1,
        character_coverage=1.0,
        split_by_unicode_script=False,
        num_threads=1,
    )
    return [piece for piece, _, kind in spm.pieces_of(model) if kind == spm.NORMAL and len(piece) > 1]


def _pool(encoded: SymbolText, codes: _Codes, missing: dict[str, int]) -> Candidates:
    uses: dict[str, float] = {}
    for code, count in zip(encoded.names, encoded.counts(_REPEATS).tolist(), strict=True):
        if len(code) > 1 or codes.piece(code) in missing:
            uses[code] = uses.get(code, 0) + count
    return Candidates(uses, missing, functools.cache(codes.piece), codes.code)


class _Codes:
    """Between pieces and codes. A symbol that the corpus lacks gets the next code point."""

    def __init__(self, corpus: SymbolText, stock: Vocab) -> None:
        self._stock = stock
        self._names = {chr(point): name for point, name in corpus.spelling().items()}
        self._codes = {name: code for code, name in self._names.items()}

    def piece(self, code: str) -> str:
        return self._names[code] if len(code) == 1 else self._stock.join([self._names[each] for each in code])

    def code(self, piece: str) -> str:
        symbols = self._stock.symbols(piece)
        for symbol in symbols:
            if symbol not in self._codes:
                self._codes[symbol] = chr(FIRST + len(self._names))
                self._names[self._codes[symbol]] = symbol
        return "".join(self._codes[symbol] for symbol in symbols)

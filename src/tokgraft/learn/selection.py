"""From candidates to a ranking that keeps the promises at every size."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.families.fast_encode import cuts_at_words
from tokgraft.families.learned import Learned
from tokgraft.families.reach import CONTEXTS, displaced, starts_from, unreachable
from tokgraft.families.vocab import Vocab
from tokgraft.learn.candidates import Candidates
from tokgraft.learn.pruning import rank
from tokgraft.learn.ranking import Ranking
from tokgraft.learn.splitters import Lattice, Merges
from tokgraft.util.forking import forked_map

_UNKNOWN = 4.0
"""What it is worth, in tokens, that a character is not lost as unknown."""


def select(
    pool: Candidates, stock: Vocab, required_terms: Sequence[str], protected: Sequence[str], most: int, threads: int = 1
) -> Ranking:
    """Try the candidates on the real tokenizer, and rank those that are fit.

    What holds with `most` of them holds with fewer, so no size needs a trial of its own. Merges are all tried, so
    that they are ranked only once. So is everything with protected text, which bars many.
    """
    if stock.whole_words:
        words = [Learned(word, uses, score=(pool.scores or {})[word]) for word, uses in pool.uses.items()]
        return Ranking([word for word in words if word.piece not in stock.ids], 0, {}, {})
    if pool.scores and stock.scoring:
        pool = _favouring(pool, stock, [piece for term in required_terms for piece in stock.forms(term)])
        stock = stock.rescored(pool.rescored)
    terms = _term_pieces(stock, required_terms)
    barred = stock.taken.difference(terms)
    while True:
        trial = _Trial(pool, stock, terms, barred)
        if stock.merging and not (terms or protected or stock.preprocesses):
            return trial.ranking()  # Only merges stand between text and tokens, and `Merges` has followed those.
        if stock.merging and not protected and threads > 1:  # Then all are nearly always fit.
            steps: list[Any] = [trial.ranking, partial(trial.unfit, ())]
            ranking, unfit = forked_map(operator.call, steps, threads)
        else:
            ranking = None if stock.merging or protected else trial.ranking()
            unfit = trial.unfit(protected, ranking.tokens[: max(most, ranking.required)] if ranking else None)
        if not unfit:
            return ranking or trial.ranking()
        barred |= unfit


def _favouring(pool: Candidates, stock: Vocab, pieces: list[str]) -> Candidates:
    """Score each piece above every other path through a trained model."""
    scores, uses, rescored = dict(pool.scores or {}), dict(pool.uses), dict(pool.rescored)
    lowest = min((scores[code] for code in uses), default=-20.0)
    lattice = Lattice(scores)
    for piece in sorted(set(pieces) - stock.reserved, key=lambda piece: (len(piece), piece)):
        rival = sum(scores.get(part, lowest) for part in lattice.parts(piece)) + 1 if len(piece) > 1 else lowest
        scores[piece] = max(scores.get(piece, lowest), rival, lowest)
        lattice.add(piece, scores[piece])
        if piece in stock.ids:
            rescored[piece] = scores[piece]
        else:
            uses.setdefault(piece, 0.0)
    return replace(pool, scores=scores, uses=uses, rescored=rescored)


def _term_pieces(stock: Vocab, terms: Sequence[str]) -> dict[str, str]:
    """The pieces to add, each with its term."""
    pieces = {}
    for term in terms:
        inside = [token for token in stock.added if token in term and stock.kind(token) == "special"]
        if inside and term not in stock.added:
            raise TokgraftError(f"The required term {term!r} holds the special token {inside[0]!r}. Remove it.")
        for piece in () if term in stock.added else stock.forms(term):
            if piece not in stock.ids:
                pieces[piece] = term
            elif piece in stock.reserved - stock.added.keys() or (stock.merging and unreachable(stock, [piece])):
                raise TokgraftError(
                    f"The required term {term!r} is a token of the base that text can't reach. Remove it."
                )
    return pieces


class _Trial:
    """The candidates that are left without the barred ones, and with the required terms."""

    def __init__(self, pool: Candidates, stock: Vocab, terms: dict[str, str], barred: set[str]) -> None:
        self.pool, self.stock, self.terms = pool, stock, terms
        by_piece = {piece: code for code in reversed(pool.uses) if (piece := pool.piece(code)) not in barred}
        allowed = set(by_piece.values())
        gone = {code for code in pool.uses if len(code) == 1 and code not in allowed}
        codes = [code for code in pool.uses if code in allowed and gone.isdisjoint(code)]
        self.pinned = set(pool.pinned) - gone
        self.loose: list[Learned] = []
        """Required terms that need no parts."""
        if stock.merging:
            self.splitter: Merges | Lattice = Merges(codes)
            characters = [code for code in codes if len(code) == 1]
            for piece, term in terms.items():
                characters += self._admit(self.splitter, piece, term, barred)
            codes = [*characters, *self.splitter.order]
        else:
            self.loose = [Learned(piece) for piece in terms if piece not in by_piece]
            self.pinned |= {by_piece[piece] for piece in terms if piece in by_piece}
            scores = pool.scores or dict.fromkeys(codes, -1.0)
            kept = set(codes)
            self.splitter = Lattice({c: score for c, score in scores.items() if c in kept or c not in pool.uses})
        self.uses = {code: pool.uses.get(code, 0.0) for code in codes}
        self.order = {code: place for place, code in enumerate(self.uses)}
        dropped = [code for code in pool.uses if code not in self.uses and len(code) > 1] if stock.merging else []
        for code in dropped:
            for part in self.splitter.parts(code):
                if part in self.uses:
                    self.uses[part] += pool.uses[code]

    def _admit(self, merges: Merges, piece: str, term: str, barred: set[str]) -> list[str]:
        """Add the merges that a term needs, and return the missing characters that it holds."""
        code = self.pool.code(piece)
        characters = [symbol for symbol in code if self.pool.piece(symbol) not in self.stock.ids]
        if not merges.admit(code, lambda part: self.pool.piece(part) in barred) or not barred.isdisjoint(
            map(self.pool.piece, characters)
        ):
            raise TokgraftError(
                f"The required term {term!r} can't be built from parts that stay out of the protected text. "
                "Remove it, or protect less."
            )
        self.pinned.add(code)
        return characters

    def learned(self, codes: list[tuple[str, float]]) -> list[Learned]:
        scores = self.pool.scores or {}
        return [
            Learned(self.pool.piece(code), round(uses, 2), self.order[code], scores.get(code)) for code, uses in codes
        ]

    def unfit(self, protected: Sequence[str], tokens: list[Learned] | None = None) -> set[str]:
        """Those of `tokens`, or of all candidates, that text can't reach or that fire on protected text.

        On a pretrained unigram model, also those whose score cuts apart a piece that the base has whole.
        """
        stock, piece_of, narrowed = self.stock, self.pool.piece, None
        if stock.merging and not protected:  # Nearly all are reached, and showing that needs few of the old tokens.
            narrowed = stock.near(piece_of(code).join(CONTEXTS[0]) for code in self.uses)
            if cuts_at_words(stock) and starts_from(narrowed, [list(map(piece_of, code)) for code in self.uses]):
                return set()  # `Merges` has followed each from there.
        tokens = self.loose + self.learned(list(self.uses.items())) if tokens is None else tokens
        doubted = [token.piece for token in tokens]
        if narrowed and not (doubted := unreachable(narrowed.graft(tokens), doubted, CONTEXTS[:1])):
            return set()
        grafted, first = stock.graft(tokens), len(stock.tokens)
        fired = {grafted.tokens[id] for ids in grafted.encode(protected) for id in ids if id >= first}
        unfit = fired.union(unreachable(grafted, doubted))
        for piece in self.terms.keys() & unfit:
            reason = "occurs in the protected text" if piece in fired else "is changed or cut by the base's normaliser"
            raise TokgraftError(f"The required term {self.terms[piece]!r} {reason}. Remove it from one or the other.")
        if stock.scoring and not self.pool.scores:
            cutting = {piece for pieces in displaced(grafted, stock, narrowly=True).values() for piece in pieces}
            unfit |= cutting - stock.ids.keys() - self.terms.keys()
        return unfit

    def ranking(self) -> Ranking:
        savings = {code: self._saving(self.pool.piece(code)) for code in self.uses if len(code) == 1}
        ranked, required = rank(self.uses, self.splitter, savings, self.pinned)
        return Ranking(
            self.loose + self.learned(ranked), len(self.loose) + required, self.pool.rescored, self.pool.missing
        )

    def _saving(self, character: str) -> float:
        """An ASCII character saves nothing over its byte, but a readable piece is worth a little."""
        return max(len(character.encode()) - 1, 0.5) if self.stock.byte_tokens else _UNKNOWN

"""Encode passages with the stock, and mark where words start and where no token may cross."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokgraft.config.groups import Runtime
from tokgraft.corpus.secrets import without_secrets
from tokgraft.corpus.shards import Packed, Passage, Segmented
from tokgraft.corpus.words import Mask, Words, at_most, matches, spread
from tokgraft.families.fast_encode import MARK, cuts_at_words, stream
from tokgraft.families.learned import Learned
from tokgraft.families.presegment import prepare
from tokgraft.families.vocab import Vocab
from tokgraft.util.codes import Codes, from_codes, to_codes
from tokgraft.util.forking import forked_map
from tokgraft.util.occurring import occurring
from tokgraft.util.ragged import Integers, spans, sums
from tokgraft.util.repeats import Parts, at_words, parts_of
from tokgraft.util.strings import Spellings

_BATCH = 500_000
"""Characters that are worked on at a time."""
_LONGEST_RUN = 512
"""Symbols between two cuts. It keeps the trainers linear on text without punctuation."""


def cut_up(
    passages: list[Passage],
    tokenizer: Vocab,
    words: Words,
    marks: list[str],
    scripts: list[str],
    open: bool,
    split_digits: bool,
    runtime: Runtime | None,
    threads: int,
) -> Segmented:
    passages = [_private(passage) for passage in passages]
    texts = [_without(marks, tokenizer, passage.documents) for passage in passages]
    if runtime:
        texts = [[prepare(document, runtime) for document in documents] for documents in texts]
    parts = parts_of(
        [text for documents in texts for text in documents], at_words if cuts_at_words(tokenizer) else None
    )
    if not parts.distinct:
        return Segmented([""], [])
    del texts
    batches = _batches(parts.distinct)
    encoder = _complete(tokenizer, batches)
    encoded = forked_map(stream(encoder), batches, threads, "a shard encoded")
    alphabet = _Alphabet(encoder, [ids for ids, _ in encoded], open, split_digits)

    def mark(at: int) -> tuple[Codes, Mask, Integers]:
        ids, sizes = encoded[at]
        symbols, starts, given = _mark(alphabet.places[ids], alphabet, words, scripts, split_digits)
        return symbols, starts, sums(given, sizes)

    marked = forked_map(mark, range(len(batches)), threads, "a shard cut into words")
    return Segmented(alphabet.pieces, list(_packed(passages, parts, *map(np.concatenate, zip(*marked, strict=True)))))


def _batches(texts: list[str]) -> list[list[str]]:
    edges = np.flatnonzero(np.diff(np.cumsum(list(map(len, texts))) // _BATCH)) + 1
    return [texts[start:end] for start, end in pairwise([0, *edges.tolist(), len(texts)])]


def _packed(passages: list[Passage], parts: Parts, symbols: Codes, starts: Mask, sizes: Integers) -> Iterator[Packed]:
    """Put each passage together from the distinct parts, which have so many of these symbols."""
    ends, text, part = np.cumsum(sizes), 0, 0
    for passage in passages:
        counts = parts.counts[text : (text := text + len(passage.documents))]
        uses = parts.uses[part : (part := part + int(counts.sum()))]
        places, numbers = spans(ends[uses], sizes[uses]), _numbers(passage, sums(sizes[uses], counts))
        edges = np.flatnonzero(np.diff(numbers, prepend=-1)).astype(np.uint32)
        arrays = symbols[places], starts[places], edges, numbers[edges].astype(np.uint32)
        yield Packed(passage.weight, *(array.tobytes() for array in arrays))


def is_decomposed(passages: list[Passage], tokenizer: Vocab) -> bool:
    """Whether a hundredth of the documents would take fewer tokens if their characters were composed."""
    texts = [text for passage in passages for text in passage.documents]
    looked_at = [text[:1000] for text in texts[:: len(texts) // 2000 + 1]]
    pairs = [(text, nfc) for text in looked_at if len(nfc := unicodedata.normalize("NFC", text)) < len(text)]
    if 100 * len(pairs) <= len(looked_at):
        return False
    as_is, composed = (sum(map(len, tokenizer.encode(list(side)))) for side in zip(*pairs[:100], strict=True))
    return composed < as_is


def _private(passage: Passage) -> Passage:
    """Take out addresses and keys. Their characters follow, each by itself, so that none becomes unknown."""
    texts, secrets = zip(*map(without_secrets, passage.documents), strict=True)
    characters = sorted(set("".join(map("".join, secrets))))
    numbers = passage.numbers + [(0, 1)] * len(characters)
    return Passage(passage.source, passage.weight, [*texts, *characters], numbers)


def _numbers(passage: Passage, sizes: Integers) -> Integers:
    """The number of each symbol's document, given how many symbols each text has."""
    firsts, counts = np.array(passage.numbers).T
    numbers = np.repeat(firsts, sizes)
    for text, end in zip(np.flatnonzero(counts > 1), np.cumsum(sizes)[counts > 1], strict=True):
        numbers[end - sizes[text] : end] += np.arange(sizes[text]) * counts[text] // sizes[text]
    return numbers


def _without(marks: list[str], tokenizer: Vocab, documents: list[str]) -> list[str]:
    """Put a line end, which no token crosses, in place of each special token."""
    added = [token for token in tokenizer.added if tokenizer.merging or tokenizer.kind(token) == "special"]
    present = occurring([*marks, MARK, *added, *tokenizer.unmatched], "\n".join(documents))
    if not present:
        return documents
    pattern = re.compile("|".join(map(re.escape, sorted(present, key=len, reverse=True))))
    return [pattern.sub("\n", document) for document in documents]


def _complete(tokenizer: Vocab, texts: list[list[str]]) -> Vocab:
    """Give each character that the stock lacks a token, so that it is one symbol."""
    missing = tokenizer.missing(_characters(tokenizer, texts))
    return tokenizer.graft([Learned(piece) for piece in missing]) if missing else tokenizer


def _characters(tokenizer: Vocab, texts: list[list[str]]) -> Iterator[str]:
    """Each once, as the normaliser leaves it. A byte-level stock never asks for them."""
    seen = np.zeros(0x110000, bool)
    for documents in texts:
        whole = "\n".join(documents)
        seen[to_codes(whole)] = True
        if not unicodedata.is_normalized("NFC", whole):
            seen[to_codes(unicodedata.normalize("NFC", whole))] = True
    yield from set(tokenizer.normalize(" ".join(from_codes(np.flatnonzero(seen)))))


class _Alphabet:
    """The tokens that a shard uses, with what `_mark` needs to know about each. The first is the cut."""

    def __init__(self, encoder: Vocab, encoded: Sequence[NDArray[np.int32]], open: bool, split_digits: bool) -> None:
        used = np.zeros(len(encoder.tokens) + 1, bool)
        for ids in encoded:
            used[ids] = True
        used[[-1, *(encoder.ids[token] for token in encoder.reserved if token in encoder.ids)]] = False
        self.places = (np.cumsum(used) * used).astype(np.uint32)
        self.pieces = ["", *(encoder.tokens[id] for id in np.flatnonzero(used).tolist())]

        spelled = [b"\n", *map(encoder.spell, self.pieces[1:])]
        self.spelled = Spellings(spelled)
        self.characters = np.array([len(text.translate(None, bytes(range(0x80, 0xC0)))) for text in spelled])
        self.begins_character = np.array([text[0] & 0xC0 != 0x80 for text in spelled])
        barred = re.compile(r"[\n\r]|  " + (r"|\d.|.\d" if split_digits else ""))
        self.usable = np.array([not barred.search(text.decode(errors="replace")) for text in spelled])
        self.left, self.right = np.array([(0, 0), *(encoder.joinable(p, open) for p in self.pieces[1:])], np.uint8).T


def _mark(
    symbols: Codes,
    alphabet: _Alphabet,
    words: Words,
    scripts: list[str],
    split_digits: bool,
) -> tuple[Codes, Mask, Integers]:
    """Insert the cuts, and say for each symbol whether a word starts with it. Last comes how many each old one gave."""
    text = alphabet.spelled.joined(symbols)[0].decode(errors="ignore")
    codes = to_codes(text + "\n")
    ends = np.minimum(np.cumsum(alphabet.characters[symbols]), len(text))
    begins = np.concatenate([[0], ends[:-1]])
    on_character = alphabet.begins_character[symbols]
    starts = words.starts(text)[begins] & on_character

    usable = alphabet.usable[symbols]
    if scripts:
        others = np.concatenate([[0], np.cumsum(~_written_in(scripts, codes))])
        usable &= others[ends] == others[begins - ~on_character]
    cut = (alphabet.left[symbols] & np.roll(alphabet.right[symbols], 1)) == 0
    if split_digits:
        digit = matches(r"\d")[codes]
        cut |= on_character & (digit[begins] | digit[begins - 1])
    cut |= ~np.roll(usable, 1)

    symbols, starts, cut = symbols[usable], starts[usable], cut[usable]
    cut = at_most(cut, _LONGEST_RUN)
    given = usable.astype(np.int64)
    given[usable] += cut
    return spread(symbols, cut, 0), spread(starts | cut, cut, True), given


def _written_in(scripts: list[str], codes: Codes) -> Mask:
    """The scripts' characters, the letters that they share (`ー`), their marks and joiners, and a word's space."""
    own, shared = ("".join(rf"\p{{{key}={script}}}" for script in scripts) for key in ("Script", "Script_Extensions"))
    wanted: Mask = matches(rf"(?:[{own}]|(?=\p{{L}})[{shared}])")[codes]
    inherits = matches(r"\p{Script=Inherited}")[codes]
    wanted = wanted[np.maximum.accumulate(np.arange(len(codes)) * (wanted | ~inherits))]
    return wanted | np.equal(codes, 0x20) & np.roll(wanted, -1)

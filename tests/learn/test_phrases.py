"""The rounds of merging, against BPE done one merge at a time."""

from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tokgraft.learn import phrases
from tokgraft.learn.limits import Limits
from tokgraft.learn.symbols import FIRST, Documents, SymbolRun, SymbolText

NAMES = "|abcd"


def corpus(*texts, weights=None):
    """`|` is a cut, and a space stands between two words."""
    passages = []
    for text, weight in zip(texts, weights or [1] * len(texts), strict=True):
        words = ("|" + text).replace("|", " | ").split()
        symbols = [NAMES.index(letter) for word in words for letter in word]
        starts = [at == 0 for word in words for at in range(len(word))]
        documents = Documents(np.array([0]), np.array([len(passages)], np.uint32))
        passages.append(SymbolRun(weight, np.array(symbols, np.uint32), np.array(starts), documents))
    return SymbolText(list(NAMES), passages)


def with_phrases(corpus, size, documents=1):
    return phrases.with_phrases(corpus, size, Limits(documents), str.encode)


def learned(result):
    return result.names[len(NAMES) :]


def tokens(result):
    return [result.names[symbol] for passage in result.passages for symbol in passage.symbols]


def merged(parts, name):
    """Join neighbours that spell `name`, from the left."""
    done = []
    for part in parts:
        done[-1:] = [name] if done and done[-1] + part == name else [*done[-1:], part]
    return done


def test_a_pair_that_only_straddles_words_is_not_counted():
    assert learned(with_phrases(corpus("ab cd|" + "ab ca|db cd|db ca|" * 2), 4)) == ["ca", "db", "ab", "cd"]


def test_a_use_that_straddles_words_is_not_counted():
    assert tokens(with_phrases(corpus("b c|b c|b c|ab cd"), 1)) == [*("|", "bc") * 3, "|", "a", "|", "d"]


def test_a_pair_that_lost_its_places_is_not_learned():
    assert learned(with_phrases(corpus("a b c|" * 10 + "a b"), 10)) == ["ab", "abc"]


def test_a_run_of_one_word_merges_from_the_left_and_up_to_the_limit():
    assert tokens(with_phrases(corpus("a a a a a"), 1)) == ["|", "aa", "aa", "a"]
    assert learned(with_phrases(corpus("a " * 256), 10)) == ["a" * length for length in (2, 4, 8, 16)]


def test_weights_count():
    assert learned(with_phrases(corpus("a b|a b", "c d", weights=[1, 3]), 1)) == ["cd"]


def test_a_pair_of_too_few_documents_leaves_its_place_to_another():
    assert learned(with_phrases(corpus("a b|" * 9, "c d", "c d|a", weights=[9, 1, 1]), 1, documents=2)) == ["cd"]


def test_nothing_to_merge():
    assert learned(with_phrases(corpus("a|b"), 5)) == learned(with_phrases(corpus(), 5)) == []


@given(st.lists(st.text("aaabbcd  |", max_size=80), min_size=1, max_size=3), st.integers(1, 30))
def test_the_text_survives_and_no_token_straddles_or_crosses_a_cut(texts, size):
    before = corpus(*texts)
    after = with_phrases(before, size)
    assert len(learned(after)) <= size
    assert not any("|" in name for name in learned(after))
    for old, new in zip(before.passages, after.passages, strict=True):
        if np.count_nonzero(new.symbols == 0) > np.count_nonzero(old.symbols == 0):
            continue  # A straddling token has become a cut.
        parts, starts = [after.names[symbol] for symbol in new.symbols], [*old.starts, True]
        assert "".join(parts) == "".join(NAMES[symbol] for symbol in old.symbols)
        for start, end in pairwise(accumulate(map(len, parts), initial=0)):
            assert (starts[start] and starts[end]) or not any(starts[start + 1 : end])


@given(st.lists(st.text("aabcd", min_size=1, max_size=9), min_size=1, max_size=6, unique=True))
def test_each_merge_is_about_the_most_frequent_when_it_is_made(runs):
    weights = [3**place for place in range(len(runs))]
    result = with_phrases(corpus(*runs, weights=weights), 100)
    texts = list(map(list, runs))
    for name in learned(result):
        counts = Counter()
        for parts, weight in zip(texts, weights, strict=True):
            for pair in {a + b for a, b in pairwise(parts)}:
                counts[pair] += weight * (len(parts) - len(merged(parts, pair)))
        assert counts[name] >= max(counts.values()) / 2
        texts = [merged(parts, name) for parts in texts]
    assert tokens(result) == [part for run in runs for part in ("|", run)]


@given(st.text("abcd|", max_size=60), st.lists(st.text("abcd", min_size=2, max_size=4), unique=True, max_size=8))
def test_a_corpus_is_encoded_as_if_every_symbol_were_looked_at(text, words):
    codes = [word.translate({ord(name): FIRST + place for place, name in enumerate(NAMES)}) for word in words]
    plain = corpus(text)
    parts = [chr(FIRST + symbol) for symbol in plain.passages[0].symbols]
    while ranked := [(codes.index(a + b), at) for at, (a, b) in enumerate(pairwise(parts)) if a + b in codes]:
        at = min(ranked)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    assert tokens(plain.merged(codes)) == parts

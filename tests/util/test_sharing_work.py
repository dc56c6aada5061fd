"""Work that is done once for equal parts, or on several cores, gives what a plain loop gives."""

from itertools import pairwise

import numpy as np
import pytest
import regex
import rjieba
from hypothesis import given
from hypothesis import strategies as st
from support.texts import DATA

from tokgraft.config.groups import Segmenter
from tokgraft.corpus.words import Words
from tokgraft.families.byte_level import PATTERNS
from tokgraft.util.forking import forked_map
from tokgraft.util.repeats import at_words, parts_of
from tokgraft.util.strings import Spellings


@given(st.lists(st.text("aB1'.的é \n\t\u3000\xa0", max_size=12), min_size=1, max_size=4))
def test_texts_cut_at_words_have_the_same_pre_tokens(texts):
    parts = parts_of(texts, at_words)
    assert len(set(parts.distinct)) == len(parts.distinct)
    for text, uses in zip(texts, np.split(parts.uses, np.cumsum(parts.counts)[:-1]), strict=True):
        for pattern in PATTERNS.values():
            found = [word for use in uses for word in regex.findall(pattern, parts.distinct[use])]
            assert found == regex.findall(pattern, text)


def test_a_word_that_recurs_is_one_part():
    assert parts_of(["a b b", "a b"], at_words).distinct == ["a", " b"]
    assert parts_of(["a b", "c", "a b"], None).uses.tolist() == [0, 1, 0]


@pytest.mark.parametrize("count", range(6))
def test_a_forked_map_keeps_the_order_and_raises_what_fails(count):
    assert forked_map(lambda item: -item, range(count), 2) == [-item for item in range(count)]
    for failing in range(count):
        with pytest.raises(ZeroDivisionError):
            forked_map(lambda item: 1 / item, range(-failing, count - failing), 2)


@given(st.lists(st.binary(max_size=4), min_size=1, max_size=5), st.lists(st.integers(0, 99)))
def test_spellings_join_as_bytes_do(texts, picks):
    places = np.array(picks, np.uint32) % len(texts)
    data, edges = Spellings(texts).joined(places)
    assert [data[start:end] for start, end in pairwise(edges)] == [texts[place] for place in places]
    assert edges[-1] == len(data)


def test_a_long_text_has_the_words_that_jieba_gives_each_run():
    runs = regex.findall("[一-龥]{1,200}", (DATA / "medical-zh.txt").read_text("utf-8")) * 4
    text = "，".join(runs)
    assert len(text) > 50_000
    edges = np.flatnonzero(Words(Segmenter()).starts(text))
    words = [text[start:end] for start, end in pairwise(edges)]
    assert [word for word in words if word != "，"] == [word for run in runs for word in rjieba.cut(run)]

"""The quick encoders that training counts with, against the real one."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.bases import SMOLLM2, named

from tokgraft.families.fast_encode import stream
from tokgraft.formats import hub, loading

PARTS = [*"½²，。(.", " ", " the", "The", "'s", "ing", "2020", "心肌", "的", "é", "🙂"]


@pytest.fixture(
    scope="module",
    params=named("qwen_style", "bert_style", SMOLLM2, "FacebookAI/roberta-base", "google-bert/bert-base-uncased"),
)
def encoders(request):
    tokenizer = loading.read(
        hub.locate(request.param) if "/" in request.param else request.getfixturevalue(request.param)
    )
    return tokenizer, stream(tokenizer)


@given(st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=8).map("".join), min_size=1, max_size=3))
@example(["a ½ cup of 250 g"])
@example(["the the", "", "the"])
def test_a_stream_is_the_real_ids_with_cuts(encoders, documents):
    tokenizer, encode = encoders
    ids, sizes = encode(documents)
    found = [part[part != len(tokenizer.tokens)].tolist() for part in np.split(ids, np.cumsum(sizes))]
    assert found == [*tokenizer.encode(documents), []]

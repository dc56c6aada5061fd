"""What calibration reads, and the words in which a model is judged. None of it needs torch."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokgraft.corpus import shards
from tokgraft.corpus.shards import Passage, Turn
from tokgraft.model.calibration.learned import LearnedTokens
from tokgraft.model.calibration.lessons import Lessons
from tokgraft.model.judgement import describe, verdict
from tokgraft.model.material import Material
from tokgraft.model.record import Calibration, Quality, Record, Writing

LEARNED = LearnedTokens({id: [id % 7, id % 5, 1] for id in range(100, 140)})


def test_every_token_comes_up_long_before_the_text_is_read():
    chance = random.Random(0)
    stream = chance.choices([*range(50), 100], k=20_000)
    for id in LEARNED.ids:
        stream[chance.randrange(len(stream))] = id
    batches = itertools.islice(Lessons(stream, LEARNED, 140, 256, 1000).batches(), 21)
    assert {id for batch in batches for ids in batch for id in ids} >= set(LEARNED.ids)


@given(st.lists(st.integers(90, 139), min_size=1, max_size=300), st.integers(3, 80), st.sampled_from([64, 256]))
def test_lessons_are_stretches_of_the_text_that_the_teacher_can_read(stream, longest, size):
    for batch in itertools.islice(Lessons(stream, LEARNED, 140, size, longest).batches(), 7):
        for ids in batch:
            assert ids and bytes(ids) in bytes(stream) and len(LEARNED.expand(ids)) <= longest


def test_chats_are_trained_on_whole_and_held_out_ones_give_the_questions(tmp_path):
    turns = {1: Turn(0, 0, "user"), 2: Turn(0, 3, "assistant")}
    shards.save(tmp_path / "shard", [Passage("a", 1, ["plain", "Why", "So."], turns=turns)])
    material = Material.load([tmp_path / "shard"], tmp_path / "shard", (), None)
    assert material.texts(None) == ["plain", "Why", "So."]
    assert material.texts(lambda chat: "|".join(turn["role"] for turn in chat)) == ["plain", "user|assistant"]
    assert material.questions == [[{"role": "user", "content": "Why"}]]


def judged(calibration=None, **quality):
    return verdict(Record("", "", 0, True, "", "", calibration, {}, quality=quality))


def wrote(looping=1, broken=0):
    return Writing(16, 1.3, 1.4, 0.4, 0.5, 1, looping, 0, broken)


@pytest.mark.parametrize(
    ("name", "quality", "fault"),
    [
        ("heldout", Quality(kl=0.6), "on held-out text its KL"),
        ("heldout", Quality(kl=float("nan")), "its KL"),
        ("protected", Quality(kl=0.3), "on protected text its KL"),
        ("heldout", Quality(distance=0.1), "its vectors"),
        ("heldout", Quality(kl=0.1, writing=wrote(looping=7)), "loops"),
        ("heldout", Quality(kl=0.1, writing=wrote(broken=5)), "broken UTF-8"),
    ],
)
def test_a_poor_model_is_called_poor_with_a_remedy(name, quality, fault):
    assert fault in judged(**{name: quality}) and "calibrate: true" in judged(**{name: quality})
    assert "more `tokens`" in judged(Calibration("causal", 1, 1, True, {}), **{name: quality})


def test_a_good_model_gets_its_figures_alone():
    quality = Quality(0.8, 0.85, 0.3, 0.75, wrote())
    assert judged(heldout=quality) is None
    assert describe(quality).startswith("KL 0.30, agreement 75%, 0.850 bits per byte (base 0.800), 1.30 base tokens")

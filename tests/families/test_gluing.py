"""`boundaries: open` changes no id before tokens are added, whatever the base's merges are."""

import random

import pytest
from support.texts import mixed_texts
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tokgraft.config.groups import Special
from tokgraft.families.byte_level import BYTES_ONLY, PATTERNS, split_by, to_piece
from tokgraft.families.editing import add_specials
from tokgraft.families.from_spm import CONFIG, blank_spec
from tokgraft.families.registry import recognise
from tokgraft.families.vocab import all_merges

TEXTS = mixed_texts(1500)
CUTS = {name: [split_by(pattern), BYTES_ONLY] for name, pattern in PATTERNS.items()} | {
    "prefix space": [BYTES_ONLY | {"use_regex": True, "add_prefix_space": True}],
    "a space before each": [split_by(PATTERNS["llama3"]), BYTES_ONLY | {"add_prefix_space": True}],
    "inverted": [split_by(PATTERNS["llama3"]) | {"behavior": "Removed", "invert": True}, BYTES_ONLY],
    "gaps": [split_by(r" ?\p{L}{1,3}|\p{M}"), BYTES_ONLY],
}


def vocab(tokens, merges, cuts, ignore_merges):
    model = {"type": "BPE", "vocab": {t: id for id, t in enumerate(tokens)}, "merges": merges}
    cutting = {"type": "Sequence", "pretokenizers": cuts}
    return recognise(blank_spec(pre_tokenizer=cutting, model=model | {"ignore_merges": ignore_merges}), CONFIG)


def bytes_and(*texts):
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *(to_piece(text.encode()) for text in texts)]
    return vocab(tokens, all_merges(tokens, set(tokens)), CUTS["llama3"], True)


@pytest.fixture(scope="module")
def unruly():
    """Tokens that were learned without the pattern, so that they span its joints, and some that no merge makes."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(" ", "merged_with_next"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend.train_from_iterator(TEXTS, trainers.BpeTrainer(vocab_size=420, initial_alphabet=alphabet))
    tokens = sorted(backend.get_vocab(), key=backend.token_to_id)
    words = [word for text in TEXTS[:150] for word in (text, *text.split(" ")) if word]
    unmerged = {to_piece((space + word).encode()) for word in words for space in ("", " ")}
    return [*tokens, *sorted(unmerged - set(tokens))], all_merges(tokens, set(tokens))


@pytest.mark.parametrize("ignore_merges", [False, True])
@pytest.mark.parametrize("cuts", CUTS)
def test_no_id_changes(unruly, cuts, ignore_merges):
    base = vocab(*unruly, CUTS[cuts], ignore_merges)
    opened, words = base.opened(), [base.spell(token).decode(errors="ignore") for token in base.tokens]
    choose = random.Random(0).choices
    texts = [*TEXTS, *words, *("".join(choose(words, k=3)) for _ in range(1500))]
    assert opened.encode(texts) == base.encode(texts)
    assert sum(len(opened.pre_tokens(text)) < len(base.pre_tokens(text)) for text in TEXTS) > 100
    assert opened.opened().spec == opened.spec


def test_marks_join_their_letters():
    for text in ("हिन्दी में लिखें", "தமிழ் மொழி", "ที่นี่", "مُحَمَّد", "نمی\u200cشود"):
        assert len(bytes_and().pre_tokens(text)) > 1 == len(bytes_and().opened().pre_tokens(text))


def test_a_word_that_only_a_look_up_gives_stays_alone():
    opened = bytes_and(" việc").opened()
    assert [len(opened.pre_tokens(text)) for text in ("làm việc này", "làm việcx này")] == [3, 1]


@pytest.mark.parametrize("first", [True, False])
def test_a_control_token_is_not_looked_up_in_glued_text(first):
    control = [Special("[sys]", kind="control")]
    made = add_specials(bytes_and(), control, 0).opened() if first else add_specials(bytes_and().opened(), control, 0)
    assert made.encode(["[sys]"]) == bytes_and().encode(["[sys]"])


def test_a_very_long_line_is_glued_in_stretches():
    base = bytes_and(*(f" {letter}ệc" for letter in "abcdefghijklmnopqrstuvwxyz"))
    assert len(base.opened().pre_tokens("हिन्दी ab " * 200_000)) == 1000

"""What tokenizer.json makes of a bare SentencePiece model, against SentencePiece itself."""

import unicodedata

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from support.builds import build
from support.folders import auto, contents, ids, spm
from support.texts import DATA

from tokgraft.formats import loading

DEFINED = ["▁▁", "▁▁▁", "\n", "\n\n", "\t", "<b>", "a▁b"]
WORDS = ["Việt", "Ệ", "한글", "ｶﾞｽ", "ガ", "مُحَم\u0651\u064eد", "ปู่", "น้ำ", "தொ", "क़्", "École", "A\u200d", "ශ්\u200dරී", "❤️"]


def train(folder, **options):
    options = {"model_type": "bpe", "vocab_size": 500, "byte_fallback": True, "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(input=str(DATA / "english.txt"), model_prefix=str(folder / "m"), **options)
    return folder / "m.model"


@pytest.fixture(scope="module", params=[False, True], ids=["as Gemma", "with a prefix"])
def with_defined(request, tmp_path_factory):
    options = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    path = train(tmp_path_factory.mktemp("m"), **options, user_defined_symbols=DEFINED, add_dummy_prefix=request.param)
    return path, loading.read(path), spm(path)


@pytest.fixture(scope="module", params=["nmt_nfkc", "nmt_nfkc_cf", "nfkc"])
def with_rule(request, tmp_path_factory):
    path = train(tmp_path_factory.mktemp("m"), normalization_rule_name=request.param)
    return loading.read(path), spm(path)


def test_case_29_indentation(tmp_path, with_defined):
    path, _, base = with_defined
    result, text = auto(build(tmp_path, base=path, new_tokens=50, scripts="Han")[50]), "if x:\n    y"
    assert ids(result, text) == base.encode(text) and base.piece_to_id("▁▁▁") in ids(result, text)
    assert result.decode(ids(result, text)) == text


@given(st.lists(st.sampled_from([" ", "  ", "\n", "\t", "a", "b", "<b>", "the"]), max_size=8).map("".join))
def test_user_defined_pieces_match_as_in_sentencepiece(with_defined, text):
    _, tokenizer, base = with_defined
    assert tokenizer.encode([text + "."]) == base.encode([text + "."])


@given(st.lists(st.sampled_from([*WORDS, "\r\n", "\u00a0"]), max_size=5), st.sampled_from(["NFC", "NFD"]))
def test_a_normalisation_rule_treats_marks_as_in_sentencepiece(with_rule, words, form):
    tokenizer, base = with_rule
    texts = [" ".join(words), unicodedata.normalize(form, "".join(words))]
    assert tokenizer.encode(texts) == base.encode(texts)


def test_case_33_a_base_that_folds_whitespace_drops_the_space_before_a_tag(tmp_path):
    path, tags = train(tmp_path), ["[indonesia]", {"token": "<mask>", "role": "mask", "kind": "special"}]
    result = auto(build(tmp_path, base=path, new_tokens=0, special_tokens=tags, template="roberta")[0])
    first, second = spm(path).encode(["saya", "nasi"])
    assert result("[indonesia] saya <mask> nasi").input_ids == [1, 500, *first, 501, *second, 2]


def test_case_36_a_missing_bos_is_said_last(on_llama, tmp_path, llama_style):
    assert "template: bos" in on_llama.output.partition("Built and verified")[2]
    assert "template: bos" not in build(tmp_path, base=llama_style, new_tokens=5, template="none").output


def test_the_paths_that_trained_the_base_are_not_published(tmp_path):
    path = train(tmp_path)
    assert b"english.txt" in path.read_bytes()
    assert not any(b"english.txt" in data for data in contents(build(tmp_path, base=path, new_tokens=5)[5]).values())

"""The NeMo interface, on transformers 4.57 and 5."""

import pickle

import numpy as np
import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from support.bases import train
from support.texts import ENGLISH

from tokgraft import NemoTokenizer, TokgraftError


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It folds spaces, as SentencePiece's models do by default."""
    return train(
        tmp_path_factory.mktemp("nemo") / "asr.model", vocab_size=600, byte_fallback=True, control_symbols=["<sys>"]
    )


@pytest.fixture(scope="module")
def keeping(model):
    return NemoTokenizer(model, ignore_extra_whitespaces=False)


def test_it_answers_as_sentencepiece_does(model):
    nemo, processor = NemoTokenizer(model), sentencepiece.SentencePieceProcessor(str(model))
    for line in [*ENGLISH, "a  b <sys> 心"]:
        ids, tokens = processor.encode(line), processor.encode(line, return_type=str)
        assert nemo.text_to_ids(line) == nemo.tokens_to_ids(tokens) == ids
        assert nemo.text_to_tokens(line) == nemo.ids_to_tokens(np.array(ids)) == tokens
        assert nemo.ids_to_text(np.array(ids)) == nemo.tokens_to_text(tokens) == processor.decode(ids)
    assert nemo.vocab == processor.id_to_piece(list(range(len(processor))))
    assert (nemo.unk_id, nemo.bos_id, nemo.eos_id, nemo.pad_id, nemo.mask_id) == (0, 1, 2, -1, -1)
    assert nemo.tokens_to_ids(["<s>", "no such", "</s>"], tokens_to_skip=["<s>"]) == [0, 2]
    assert nemo.tokens_to_ids("</s>") == [nemo.token_to_id("</s>")] == [2]
    assert len({tuple(nemo.text_to_ids(ENGLISH[1], sample_alpha=0.1)) for _ in range(20)}) > 1


def test_special_tokens_are_appended(model):
    nemo = NemoTokenizer(model, ["<a>", "</s>"])
    size = nemo.original_vocab_size
    nemo.add_special_tokens({"pad_token": "<pad>", "cls_token": "<s>", "sep_token": "<a>", "mask_token": "<m>"})
    nemo.add_special_tokens({"additional_special_tokens": ["<b>", "<sys>"]})
    nemo = pickle.loads(pickle.dumps(nemo))
    assert (nemo.sep_id, nemo.pad_id, nemo.mask_id, nemo.cls_id) == (size, size + 1, size + 2, 1)
    assert (nemo.vocab_size, nemo.original_vocab_size) == (size + 4, size)
    assert nemo.additional_special_tokens_ids == [3, size + 3]
    ids = nemo.text_to_ids("the<b><sys>")
    assert ids[-2:] == [size + 3, 3]
    assert (nemo.ids_to_text(ids), nemo.ids_to_text(ids, remove_special_tokens=True)) == ("the<b><sys>", "the")
    with pytest.raises(TokgraftError, match="list or a dict"):
        nemo.add_special_tokens("<c>")


@given(st.text(" ab☯心", max_size=12))
def test_runs_of_spaces_are_kept(keeping, text):
    assert keeping.ids_to_text(keeping.text_to_ids(text)) == text


def test_keeping_spaces_changes_no_other_ids(model, keeping):
    folding = NemoTokenizer(model)
    assert folding.ids_to_text(folding.text_to_ids("a   b")) == "a b"
    assert keeping.text_to_ids(ENGLISH[1]) == folding.text_to_ids(ENGLISH[1])


def test_the_lone_mark_after_a_special_token_can_be_dropped(model):
    kept = NemoTokenizer(model).text_to_tokens("</s>心 心")
    assert kept[:2] == ["</s>", "▁"] and kept.count("▁") == 2
    trimmed = NemoTokenizer(model, trim_spm_separator_after_special_token=True).text_to_tokens("</s>心 心")
    assert trimmed == [kept[0], *kept[2:]]


def test_chat_messages(model):
    chat = [{"role": "user", "content": "the river"}]
    nemo = NemoTokenizer(model, chat_template="{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}")
    assert nemo.text_to_ids(chat) == [1, *nemo.text_to_ids("the river"), 2]
    with pytest.raises(TokgraftError, match="no chat template"):
        NemoTokenizer(model).text_to_ids(chat)


def test_space_sensitive(model, tmp_path):
    assert not NemoTokenizer(model).space_sensitive
    assert NemoTokenizer(train(tmp_path / "no-prefix.model", add_dummy_prefix=False)).space_sensitive


def test_case_35_nemos_keywords_are_honoured_or_refused(model):
    kept = NemoTokenizer(model, legacy=True).text_to_tokens("</s>the heart")
    trimming = NemoTokenizer(model, trim_spm_separator_after_special_token=True, spm_separator=kept[1])
    assert trimming.text_to_tokens("</s>the heart") == [kept[0], *kept[2:]]
    for keyword, value in {"spm_separator": "no token", "template": "bos", "ignore_extra_whitespace": False}.items():
        with pytest.raises(TokgraftError, match=f"`{keyword}`"):
            NemoTokenizer(model, **{keyword: value})

"""The NeMo interface, on transformers 4.57 and 5. tests/speech compares it with NeMo's own class."""

import pickle

import numpy as np
import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from support.bases import train
from support.folders import auto, ids
from support.texts import ENGLISH

from tokgraft import NemoTokenizer, Tokenizer, TokgraftError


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
    for line in [*ENGLISH, "a  b <sys> 心 <s><unk>", ""]:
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
    assert nemo.tokenizer.vocab_size == size
    nemo = pickle.loads(pickle.dumps(nemo))
    assert nemo.tokenizer.vocab_size == len(nemo.tokenizer.get_vocab()) == size
    assert (nemo.sep_id, nemo.pad_id, nemo.mask_id, nemo.cls_id) == (size, size + 1, size + 2, 1)
    assert (nemo.vocab_size, nemo.original_vocab_size) == (size + 4, size)
    assert nemo.additional_special_tokens_ids == [2, size + 3, 3]
    ids = nemo.text_to_ids("the<b><sys>")
    assert ids[-2:] == [size + 3, 3]
    assert (nemo.ids_to_text(ids), nemo.ids_to_text(ids, remove_special_tokens=True)) == ("the <b>  <sys>", "the")
    with pytest.raises(TokgraftError, match="list or a dict"):
        nemo.add_special_tokens("<c>")


@given(st.text(" ab☯心", max_size=12))
def test_runs_of_spaces_are_kept(keeping, text):
    assert keeping.ids_to_text(keeping.text_to_ids(text)) == text


def test_keeping_spaces_changes_no_other_ids(model, keeping):
    folding = NemoTokenizer(model)
    assert folding.ids_to_text(folding.text_to_ids("a   b")) == "a b"
    assert keeping.text_to_ids(ENGLISH[1]) == folding.text_to_ids(ENGLISH[1])


def test_the_lone_mark_between_special_tokens_is_dropped(model):
    kept = NemoTokenizer(model, ["</s>"], trim_spm_separator_after_special_token=False).text_to_tokens("</s>心 心</s>")
    assert kept[:2] == ["</s>", "▁"] and kept.count("▁") == 2
    trimmed = NemoTokenizer(model, ["</s>"]).text_to_tokens("</s>心 心</s>")
    assert trimmed == [kept[0], *kept[2:]]


def test_chat_messages(model):
    chat = [{"role": "user", "content": "the river"}]
    nemo = NemoTokenizer(model, chat_template="{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}")
    assert nemo.text_to_ids(chat) == [1, *nemo.text_to_ids("the river"), 2]
    with pytest.raises(TokgraftError, match="no chat template"):
        NemoTokenizer(model).text_to_ids(chat)
    nemo = NemoTokenizer(model, chat_template={"prefix": "{_bos_id_}", "roles": {"user": "{_content_}{_eos_id_}"}})
    assert nemo(chat) == nemo.apply_chat_template(chat) == [1, *nemo("the river"), 2]
    for messages, template, message in (
        ([{"role": "tool", "content": "a"}], nemo.chat_template, "one of user"),
        ([], nemo.chat_template, "list of messages"),
        (chat, {}, "no chat template"),
        (chat, {"prefix": "a"}, "needs `roles`"),
        (chat, {"roles": {"user": "{_pad_id_}"}}, "no such id"),
    ):
        with pytest.raises(TokgraftError, match=message):
            NemoTokenizer(model, chat_template=template).text_to_ids(messages)


def test_a_folder_without_a_model(on_qwen):
    nemo, chat = NemoTokenizer(on_qwen[300]), [{"role": "user", "content": "患者 the"}]
    assert nemo("患者<|tool|> the") == ids(auto(on_qwen[300]), "患者<|tool|> the")
    assert nemo.ids_to_text(nemo("患者 the")) == nemo.tokens_to_text(nemo.text_to_tokens("患者 the")) == "患者 the"
    assert nemo(chat) == auto(on_qwen[300]).apply_chat_template(chat, return_dict=False)


def test_a_saved_folder_lists_its_pieces_for_nemo(model, tmp_path):
    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.save_pretrained(tmp_path)
    before = (tmp_path / "vocab.txt").read_text("utf-8").splitlines()
    assert len(before) == len(tokenizer) - 4 and {"the", "##e", "##<0x41>"} <= set(before)
    Tokenizer.from_pretrained(train(tmp_path / "other.model", vocab_size=100)).save_pretrained(tmp_path)
    assert len((tmp_path / "vocab.txt").read_text("utf-8").splitlines()) == 97


def test_space_sensitive(model, tmp_path):
    assert not NemoTokenizer(model).space_sensitive
    assert NemoTokenizer(train(tmp_path / "no-prefix.model", add_dummy_prefix=False)).space_sensitive


def test_case_35_nemos_keywords_are_honoured_or_refused(model):
    kept = NemoTokenizer(model, ["</s>"], legacy=True).text_to_tokens("</s>the heart</s>")
    trimming = NemoTokenizer(model, ["</s>"], spm_separator=kept[1])
    assert trimming.text_to_tokens("</s>the heart</s>") == [kept[0], *kept[2:]]
    for keyword, value in {"spm_separator": "no token", "template": "bos", "ignore_extra_whitespace": False}.items():
        with pytest.raises(TokgraftError, match=f"`{keyword}`"):
            NemoTokenizer(model, **{keyword: value})

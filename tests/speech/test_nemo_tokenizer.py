"""`NemoTokenizer` and our folders beside NeMo's own."""

import copy
import inspect

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from nemo.collections.common.tokenizers.aggregate_tokenizer import TokenizerWrapper
from nemo.collections.common.tokenizers.chat_template_mixin import ChatTemplateMixin
from nemo.collections.common.tokenizers.sentencepiece_tokenizer import SentencePieceTokenizer, create_spt_model
from support.asr import SOUNDS, model, transcripts
from support.bases import train
from support.builds import build
from support.texts import DATA, ENGLISH

from tokgraft import NemoTokenizer, Tokenizer

SYMBOLS = {"control_symbols": ["<sys>"], "user_defined_symbols": ["<noise>"]}
ROLES = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "cls_token": "[C]", "sep_token": "[C][S]"}
SPECIALS = ROLES | {"mask_token": "<sys>", "unk_token": "<unk>", "tool": "<noise>", "word": "ing"}
SETTINGS = {
    "plain": {},
    "legacy": {"legacy": True},
    "special": {"legacy": True, "special_tokens": SPECIALS},
    "listed": {"legacy": True, "special_tokens": ["[C][S]", "[C]", "</s>"], "spm_separator": "▁the"},
    "untrimmed": {"legacy": True, "special_tokens": SPECIALS, "trim_spm_separator_after_special_token": False},
}
WORDS = [
    *SPECIALS.values(),
    " ",
    "  ",
    "\n",
    "\t",
    "the",
    " river",
    "x",
    "心",
    "患者",
    "é",
    "▁",
    "<0x41>",
    "，",
    "<|tool|>",
]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=8).map("".join)


@pytest.fixture(scope="module", params=["unigram", "bpe with bytes", "extended"])
def path(request, tmp_path_factory):
    if request.param == "extended":
        return request.getfixturevalue("on_llama")[300] / "tokenizer.model"
    options = {"model_type": "bpe", "byte_fallback": True, "vocab_size": 600} if "bpe" in request.param else {}
    return train(tmp_path_factory.mktemp("spm") / "asr.model", pad_id=3, **SYMBOLS, **options)


@pytest.fixture(scope="module", params=SETTINGS)
def pair(request, path):
    """Ours is given the whole folder, where there is one."""
    options = SETTINGS[request.param]
    ours = NemoTokenizer(path.parent if path.name == "tokenizer.model" else path, **options)
    return ours, SentencePieceTokenizer(str(path), **options)


def test_it_has_every_member_and_the_same_arguments(pair):
    ours, theirs = pair
    # NeMo keeps runs of spaces with a stand-in character, which ours does without.
    assert {name for name in dir(theirs) if name[0] != "_"} - set(dir(ours)) == {"extra_space_token"}
    for name, method in inspect.getmembers(type(theirs), inspect.isfunction):
        if (name[0] != "_" and name != "apply_chat_template") or name == "__init__":
            expected, found = (inspect.signature(each).parameters for each in (method, getattr(type(ours), name)))
            assert list(found)[: len(expected)] == list(expected), name
            assert all(found[key].default in (each.default, ()) for key, each in expected.items()), name


def test_attributes_agree_wherever_nemo_has_an_answer(pair):
    ours, theirs = pair
    compared = set()
    for name in set(dir(theirs)) - {"tokenizer", "name", "unique_identifiers", "extra_space_token"}:
        try:
            expected = getattr(theirs, name)
        except AttributeError, NameError:
            continue
        if name[0] != "_" and not callable(expected):
            assert getattr(ours, name) == expected, name
            compared.add(name)
    assert compared >= {"vocab", "special_token_to_id", "id_to_special_token", "unk_id", "space_sensitive"}
    assert not hasattr(theirs, "tool") or compared >= {"bos", "eos", "pad", "cls", "sep", "mask", "eod"}
    assert (ours.name, ours.unique_identifiers.keys()) == ("NemoTokenizer", theirs.unique_identifiers.keys())


@settings(max_examples=50)
@given(TEXTS)
def test_text_is_encoded_alike(pair, text):
    ours, theirs = pair
    tokens = theirs.text_to_tokens(text)
    assert ours.text_to_tokens(text) == tokens
    assert TokenizerWrapper(ours)(text) == ours.text_to_ids(text) == theirs.text_to_ids(text)
    assert ours.tokens_to_text(tokens) == theirs.tokens_to_text(tokens)
    assert ours.tokens_to_ids(tokens, ["x"]) == theirs.tokens_to_ids(tokens, ["x"])
    assert (ours.token_to_id(text), ours.tokens_to_ids(text)) == (theirs.token_to_id(text), theirs.tokens_to_ids(text))


@settings(max_examples=50)
@given(st.lists(st.integers(-8, 300), max_size=8), st.sampled_from([list, np.array, torch.tensor]))
def test_ids_are_decoded_alike(pair, ids, kind):
    ours, theirs = pair
    ids = kind([id % theirs.vocab_size for id in ids])
    assert ours.ids_to_text(ids) == theirs.ids_to_text(ids)
    assert ours.ids_to_tokens(ids) == theirs.ids_to_tokens(ids)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(["user", "assistant", "tool"]), TEXTS), min_size=1, max_size=4))
def test_chats_agree(pair, turns):
    ours, theirs = map(copy.copy, pair)
    roles = {"user": "[C] {_content_} [C]", "assistant": "{_content_}{_unk_id_} a", "tool": "{_unk_id_}{_content_}"}
    ours.chat_template = theirs.chat_template = {"prefix": "the{_unk_id_}th", "roles": roles}
    chat = [{"role": role, "content": content} for role, content in turns]
    # In NeMo's class, the stub of `TokenizerSpec` hides this method.
    assert ours(chat) == ours.apply_chat_template(chat) == ChatTemplateMixin.apply_chat_template(theirs, chat)


@pytest.mark.parametrize("text", ["the  river", " the", "the ", "a   b  c", ENGLISH[1]])
def test_runs_of_spaces_agree(tmp_path, text):
    path = str(train(tmp_path / "asr.model"))
    ours, theirs = (each(path, ignore_extra_whitespaces=False) for each in (NemoTokenizer, SentencePieceTokenizer))
    assert ours.text_to_ids(text) == theirs.text_to_ids(text)


def test_vocab_txt_is_what_nemo_writes(tmp_path):
    options = {"bos": True, "pad": True, "byte_fallback": True, **SYMBOLS}
    path, listing = create_spt_model(str(DATA / "english.txt"), 500, -1, False, output_dir=str(tmp_path), **options)
    Tokenizer.from_pretrained(path).save_pretrained(tmp_path / "ours")
    assert (tmp_path / "ours/vocab.txt").read_bytes() == (tmp_path / listing).read_bytes()


@pytest.mark.parametrize("kind", ["ctc", "rnnt"])
def test_models_are_made_from_our_folders_and_run_with_our_class(kind, on_llama, once):
    config = {"corpus": DATA / "speech.jsonl", "vocab_size": 400, "special_tokens": ["<noise>"]}
    for folder in (on_llama[300], once("speech_scratch", lambda folder: build(folder, **config))[400]):
        made = model(kind, folder)
        assert made.tokenizer.vocab == NemoTokenizer(folder).vocab
        expected = transcripts(made, SOUNDS)
        made.tokenizer = NemoTokenizer(folder)
        made.change_decoding_strategy(made.cfg.decoding)
        assert made.decoding.tokenizer is made.tokenizer
        assert transcripts(made, SOUNDS) == expected and any(expected)

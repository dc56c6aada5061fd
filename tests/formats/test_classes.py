"""A base's transformers class, and the settings that change its ids."""

import json
import shutil

import pytest
import sentencepiece
from support.bases import SMOLLM2
from support.builds import build
from support.folders import auto, ids, manifest
from support.texts import DATA

from tokgraft.errors import TokgraftError
from tokgraft.families.probes import PROBES
from tokgraft.formats import hub, loading
from tokgraft.verify import behaviour


@pytest.fixture(scope="module", params=["MBart50Tokenizer", "NllbTokenizer"])
def translator(request, tmp_path_factory):
    """The real class, on a small SentencePiece model."""
    folder = tmp_path_factory.mktemp("translator")
    sentencepiece.SentencePieceTrainer.train(
        input=str(DATA / "english.txt"),
        model_prefix=str(folder / "sentencepiece.bpe"),
        model_type="bpe" if "Nllb" in request.param else "unigram",
        vocab_size=300,
        minloglevel=2,
    )
    tags = ["fra_Latn", "deu_Latn", "eng_Latn"] if "Nllb" in request.param else ["fr_XX", "de_DE"]
    config = {"tokenizer_class": request.param, "additional_special_tokens": tags}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    auto(folder).save_pretrained(folder / "saved")
    return folder / "saved", tags[:2]


def test_case_30_language_tags(tmp_path, translator):
    from transformers import AutoTokenizer

    base, (source, target) = translator
    folder = build(tmp_path, base=base, new_tokens=100, scripts="Han", special_tokens=["<|tool|>"])[100]
    old, new = (AutoTokenizer.from_pretrained(each, src_lang=source, tgt_lang=target) for each in (base, folder))
    encoded = new("the river", text_target="the town")
    assert dict(encoded) == dict(old("the river", text_target="the town"))
    assert new.convert_tokens_to_ids([source, target]) == [encoded["input_ids"][0], encoded["labels"][0]]
    assert max(ids(new, "患者的")) >= len(old)
    (finding,) = [each for each in manifest(folder)["findings"] if each["check"] == "behaviour"]
    assert finding["applies"] and f"language {target}" in behaviour.observe(new)


def test_a_change_that_the_needed_class_would_ignore_is_refused(tmp_path, translator):
    assert "language tags" in build(tmp_path, base=translator[0], new_tokens=9, template="eos", ok=False).output


def test_lost_language_tags_fail_the_check(tmp_path, translator):
    folder = shutil.copytree(translator[0], tmp_path / "plain")
    config = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"tokenizer_class": "PreTrainedTokenizerFast"}))
    found = behaviour.behaves_alike(behaviour.observe(auto(folder)), behaviour.observe(auto(translator[0])), ())
    assert found.broken and "the language" in found.examples[0]


def test_a_class_that_encodes_in_its_own_way_is_refused(tmp_path, bert_style):
    shutil.copy(bert_style / "tokenizer.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "LayoutLMv2Tokenizer"}')
    with pytest.raises(TokgraftError, match="in a way of its own"):
        loading.read(tmp_path, to_extend=True)


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("google-t5/t5-small", "T5Tokenizer"),
        ("openai-community/gpt2", "GPT2Tokenizer"),
        (SMOLLM2, "PreTrainedTokenizerFast"),  # transformers 5's class drops its rule for digits.
    ],
)
@pytest.mark.heavy
def test_the_class_stays_where_it_is_right(name, kept):
    tokenizer = loading.read(hub.locate(name))
    assert tokenizer.config["tokenizer_class"] == kept
    assert tokenizer.opened().config["tokenizer_class"] == "PreTrainedTokenizerFast"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("openai-community/gpt2", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}),
        ("google-bert/bert-base-cased", {"tokenizer_class": "BertTokenizer", "do_lower_case": True}),
    ],
)
@pytest.mark.heavy
def test_settings_that_override_the_file_are_followed(tmp_path, name, settings):
    shutil.copy(hub.locate(name) / "tokenizer.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    base = auto(tmp_path)
    assert loading.read(tmp_path).encode(PROBES) == [ids(base, text) for text in PROBES]
    assert ids(base, "The end") != ids(auto(name), "The end")

"""Run-time segmentation, and docs/using.md, whose examples use it."""

import doctest
import itertools
import json
import os
import re
import shutil
import string
import subprocess
import unicodedata

import jieba
import pytest
import sentencepiece
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.builds import build, python
from support.texts import DATA, ROOT
from transformers import AutoTokenizer

from tokgraft import Tokenizer
from tokgraft.config.groups import Runtime
from tokgraft.families import presegment
from tokgraft.families.presegment import origins, prepare, restore

ALL = Runtime(lower_case=True, jieba=True, split_punctuation=True)
TEXTS = st.text("我爱北京天安门，。aBİΣé 1.-\n\tかな", max_size=20)
RUNTIMES = st.builds(Runtime, st.booleans(), st.booleans(), st.booleans())


@pytest.fixture(scope="module")
def deberta(tmp_path_factory):
    config = yaml.safe_load((ROOT / "examples" / "deberta-chinese.yaml").read_text("utf-8"))
    built = build(tmp_path_factory.mktemp("deberta"), **config | {"corpus": ROOT / config["corpus"]})
    return built.folder / "results" / "deberta-chinese" / "2000"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (Runtime(), "我爱北京，Café-Bar かな"),
        (Runtime(lower_case=True), "我爱北京，café-bar かな"),
        (Runtime(jieba=True), "我 爱 北京 ，Café-Bar かな"),
        (Runtime(split_punctuation=True), "我爱北京 ， Café - Bar かな"),
        (ALL, "我 爱 北京 ， café - bar かな"),
    ],
)
def test_each_step_is_optional(settings, expected):
    assert prepare("我爱北京，Café-Bar かな", settings) == expected


@given(TEXTS, RUNTIMES)
def test_only_spaces_are_added_and_each_character_is_traced(text, settings):
    prepared = prepare(text, settings)
    assert prepared.replace(" ", "") == (text.lower() if settings.lower_case else text).replace(" ", "")
    assert prepared.count("  ") == text.count("  ")
    places = origins(text, prepared)
    for character, place in zip(prepared, places[:-1], strict=True):
        assert character in " ς" + text[place] + text[place].lower()


@given(st.text("我爱北京天安门，。“”", max_size=20), RUNTIMES)
def test_chinese_is_restored(text, settings):
    assert restore(prepare(text, settings), settings) == text


def test_jieba_gets_short_runs(monkeypatch):
    engine, lengths = presegment._jieba(), []
    cut = engine.cut
    monkeypatch.setattr(engine, "cut", lambda run: lengths.append(len(run)) or cut(run))
    assert prepare("哈" * 3000, ALL).replace(" ", "") == "哈" * 3000
    assert max(lengths) <= 256


def test_the_example_has_debertas_layout(deberta):
    tokenizer = Tokenizer.from_pretrained(deberta)
    assert tokenizer.convert_ids_to_tokens([0, 1, 2, 3]) == ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
    ids = tokenizer.encode("心[MASK]肺")
    assert tokenizer.convert_ids_to_tokens(ids) == ["[CLS]", "▁心", "[MASK]", "▁肺", "[SEP]"]
    assert tokenizer.decode(tokenizer.encode("我爱北京"), skip_special_tokens=True) == "我爱北京"


def test_ids_are_those_of_the_prepared_text(deberta):
    lines = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    expected = AutoTokenizer.from_pretrained(deberta)([prepare(line, ALL) for line in lines])
    assert dict(Tokenizer.from_pretrained(deberta)(lines)) == dict(expected)


def test_a_word_starts_after_an_added_token(deberta):
    tokenizer = Tokenizer.from_pretrained(deberta)
    tokenizer.add_tokens(["<Noise>"])
    assert tokenizer.tokenize("心<Noise>肺") == ["▁心", "<Noise>", "▁肺"]
    assert tokenizer.text_under("心<Noise>肺", 1, 3) == "<Noise>肺"


def test_whole_words_are_jiebas(deberta):
    tokenizer, text = Tokenizer.from_pretrained(deberta), "我爱北京天安门，患者的CT正常。"
    tokens = tokenizer.tokenize(text)
    starts = [at for at, token in enumerate(tokens) if not tokenizer.continues_word(token)]
    raw = [tokenizer.text_under(text, *span) for span in zip(starts, [*starts[1:], len(tokens)], strict=True)]
    assert raw == ["我", "爱", "北京", "天安门", "，", "患者", "的", "CT", "正常", "。"]
    assert tokenizer.words(text) == [word.lower() for word in raw]


def test_settings_for_a_bare_model_are_saved(llama_style, tmp_path):
    Tokenizer.from_pretrained(llama_style, jieba=True, lower_case=True).save_pretrained(tmp_path)
    plain = Tokenizer.from_pretrained(llama_style)
    assert Tokenizer.from_pretrained(tmp_path).encode("The 我爱北京") == plain.encode("the 我 爱 北京")
    assert Tokenizer.from_pretrained(tmp_path, jieba=False).encode("The 我爱北京") == plain.encode("the 我爱北京")


SPECIALS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
SETTINGS = ("do_lower_case", "split_chinese", "split_by_punct")
PARTS = [*"我爱北京，。Aé.-%\n\t か ", "Node.js", "3.5%", "T恤", "C++", "\r\n", "<n>", "[MASK]", "[SEP]"]


def debertas_ids(processor, text, lower, chinese, punctuation):
    """The rule of Chinese DeBERTa's class, on jieba and SentencePiece themselves."""
    ids = []
    for part in re.split(r"(\[MASK\]|\[SEP\])", text):
        if part in SPECIALS:
            ids.append(len(processor) if part == "[MASK]" else processor.piece_to_id(part))
            continue
        part = part.lower() if lower else part
        stretches = [""]
        for each in " ".join(jieba.cut(part)) if chinese else part:
            if punctuation and (each in string.punctuation or unicodedata.category(each)[0] == "P"):
                stretches += [each, ""]
            else:
                stretches[-1] += each
        ids += [id for stretch in stretches for id in processor.encode(stretch)]
    return [1, *ids, 2]


@pytest.fixture(scope="module", params=[True, False], ids=["folding", "keeping"])
def foreign(request, tmp_path_factory):
    """A folder as Chinese DeBERTa's makers save it, and its model."""
    folder = tmp_path_factory.mktemp("foreign")
    lines = [" ".join(jieba.cut(line)) for line in (DATA / "medical-zh.txt").read_text("utf-8").splitlines()]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, "node.js t恤 c++ 3.5% - é"]),
        model_prefix=str(folder / "spm"),
        vocab_size=1500,
        hard_vocab_limit=False,
        character_coverage=1.0,
        user_defined_symbols=["<n>"],
        remove_extra_whitespaces=request.param,
        minloglevel=2,
        **{f"{role}_id": id for id, role in enumerate(("pad", "bos", "eos", "unk"))},
        **{f"{role}_piece": token for token, role in zip(SPECIALS, ("pad", "bos", "eos", "unk"), strict=False)},
    )
    config = dict.fromkeys(SETTINGS, True) | {"tokenizer_class": "DebertaV2Tokenizer", "sp_model_kwargs": {}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder, sentencepiece.SentencePieceProcessor(str(folder / "spm.model"))


def test_case_34_a_chinese_deberta_folder_gives_its_own_ids(foreign, tmp_path):
    folder, processor = foreign
    Tokenizer.from_pretrained(folder).save_pretrained(tmp_path)
    lines = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    expected = [debertas_ids(processor, line, True, True, True) for line in lines]
    for place in (folder, tmp_path):
        assert Tokenizer.from_pretrained(place)(lines)["input_ids"] == expected
    tokenizer = Tokenizer.from_pretrained(folder)
    assert tokenizer.words("北京的Node.js") == ["北京", "的", "node", ".", "js"]
    assert tokenizer.text_under("心，[MASK]CT", 0, 99) == "心，[MASK]CT"


def test_case_34_on_any_text_and_with_each_setting(foreign):
    folder, processor = foreign
    tokenizers = {
        flags: Tokenizer.from_pretrained(folder, **dict(zip(SETTINGS, flags, strict=True)))
        for flags in itertools.product((True, False), repeat=3)
    }

    @given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join))
    def check(text):
        for flags, tokenizer in tokenizers.items():
            assert tokenizer.encode(text) == debertas_ids(processor, text, *flags)
            assert len(tokenizer.offsets(text)) == len(tokenizer.tokenize(text))

    check()


def test_case_34_a_folder_saved_with_jieba_keeps_its_ids(llama_style, tmp_path):
    Tokenizer.from_pretrained(llama_style, jieba=True).save_pretrained(tmp_path)
    file = tmp_path / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | dict.fromkeys(SETTINGS, True)))
    expected = sentencepiece.SentencePieceProcessor(str(llama_style)).encode("The Node.js 我 爱 北京")
    assert Tokenizer.from_pretrained(tmp_path).encode("The Node.js我爱北京") == expected


def test_the_manual(deberta, tmp_path, monkeypatch):
    shutil.copytree(deberta, tmp_path / "results" / "deberta-chinese" / "2000")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "using.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(code, {}, "using.md", None, 0))
    assert outcome.attempted > 20 and not outcome.failed

    commands = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert commands
    for command, expected in commands:
        script = f'tokgraft() {{ "$PYTHON" -m tokgraft "$@"; }}; {command}'
        printed = subprocess.check_output(script, shell=True, env=os.environ | {"PYTHON": str(python())})
        assert printed.decode() == expected

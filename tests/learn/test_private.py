"""What is never learned, and what doesn't decide the figures. The stages are called as functions."""

import json
import random
import string

import numpy as np
import pytest
import rjieba
from hypothesis import given
from hypothesis import strategies as st
from support.bases import SMOLLM2, named
from support.builds import build
from support.folders import rows, saved
from support.texts import DATA

from tokgraft.config.groups import BaseOptions, Sampling, Segmenter
from tokgraft.config.sources import InputFile, Source
from tokgraft.corpus import shards
from tokgraft.corpus.secrets import without_secrets
from tokgraft.corpus.words import Words
from tokgraft.families import spm
from tokgraft.formats import hub, stored
from tokgraft.formats.prepare import prepare
from tokgraft.learn.ranking import Ranking
from tokgraft.learn.spread import widespread
from tokgraft.learn.symbols import FIRST, Documents, SymbolRun, SymbolText
from tokgraft.stages.ingest import ingest
from tokgraft.stages.sample import sample
from tokgraft.stages.segment import segment
from tokgraft.stages.train import train
from tokgraft.util.files import read_json

ENGLISH = (DATA / "english.txt").read_text("utf-8").split()
CHINESE = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
KEY = "sk-Zq8Vx3KpW7mJr2TbY9cHd4Lf"

METHODS = {
    "llama": {"base": "llama"},
    "words": {"base": "llama", "boundaries": "words"},
    "qwen": {"base": "qwen", "boundaries": "open"},
    "wordpiece": {"base": "bert", "boundaries": "open"},
    "t5": {"base": "t5", "boundaries": "open"},
    "smollm2": {"base": SMOLLM2, "boundaries": "open"},
    "google/wordpiece": {"base": "google-bert/bert-base-cased", "boundaries": "open"},
    "google/t5": {"base": "google-t5/t5-small", "boundaries": "open"},
    "task adaptive": {"base": "llama", "method": "unigram"},
    "candidates": {"base": "llama", "candidates": "bpe"},
    "unigram candidates": {"base": "llama", "method": "unigram", "candidates": "unigram"},
    "scratch": {},
    "bpe": {"trainer": {"model_type": "bpe", "split_by_whitespace": False, "split_by_unicode_script": False}},
    "unigram": {"trainer": {"model_type": "unigram", "split_by_whitespace": False, "split_by_unicode_script": False}},
    "unigram words": {"trainer": {"model_type": "unigram"}, "boundaries": "words"},
    "word": {"trainer": {"model_type": "word"}},
}


def prose(count, seed=0):
    chance = random.Random(seed)
    starts = [[chance.randrange(len(ENGLISH)) for _ in range(3)] for _ in range(count)]
    return [" ".join(word for at in line for word in ENGLISH[at : at + 9]) for line in starts]


def sampled(folder, lines, share=0.0, weight=1.0, count=1):
    path = folder / "corpus.txt"
    source = Source(saved(path, *lines), weight=weight)
    ingest(folder / "ingested", {0: InputFile(path, "", source)}, Sampling(), share)
    parts = [folder / f"shard{number}" for number in range(count)]
    sample([folder / "ingested"], parts, folder / "heldout", folder / "statistics", [source], Sampling(), split=True)
    return parts


@pytest.fixture
def learn(tmp_path, request):
    """Returns the text of every token that any size could have."""

    def run(lines, base=None, method="native", boundaries="phrases", trainer=None, candidates=None, **options):
        path = base and (hub.locate(base) if "/" in base else request.getfixturevalue(f"{base}_style"))
        open, layout = boundaries == "open", None if base else trainer or {}
        stock = prepare(path, BaseOptions(), method, open, base_score=-50, trainer=layout, runtime=None)[1]
        stock.save(tmp_path / "stock")
        parts = sampled(tmp_path, lines, weight=options.pop("weight", 1.0), count=options.pop("shards", 1))
        done, scripts = [part.with_suffix(".cut") for part in parts], options.pop("scripts", [])
        for part, segmented in zip(parts, done, strict=True):
            segment(part, tmp_path / "stock", segmented, Segmenter(), [], scripts, open)
        if candidates:
            loose = {"split_by_whitespace": False, "split_by_unicode_script": False, "hard_vocab_limit": False}
            model = spm.train(lines, model_type=candidates, vocab_size=6000, character_coverage=1.0, **loose)
            (candidates := tmp_path / "given.model").write_bytes(model.SerializeToString())
        options = {"most": 8000, "method": method, "trainer": trainer, "candidates": candidates} | options
        train(done, tmp_path / "stock", tmp_path / "ranking", boundaries=boundaries, **options)
        stock, ranking = stored.load(tmp_path / "stock"), read_json(tmp_path / "ranking", Ranking)
        return [stock.spell(token.piece).decode(errors="ignore") for token in ranking.tokens]

    return run


def holding(tokens, *parts):
    return [token for token in tokens if any(part in token for part in parts)]


@pytest.mark.parametrize("method", named(*METHODS))
def test_case_45_and_46_nothing_rare_long_or_secret_is_learned(learn, method):
    lines = prose(200) + CHINESE[:60]
    for at in range(3):
        lines[at] += " The door opens to Xylophant!Brumble" * 4
        lines[-1 - at] += "患者张示例确诊某某病。" * 4
    for at in range(30):
        lines[10 + at] += f" Write to qzv.jxw@kvq.org for results. Use {KEY} here."
    lines += lines[:3] * 20 + lines[-3:] * 20
    tokens = learn(lines, **METHODS[method], weight=50.0)
    assert len(tokens) > 200
    assert not holding(tokens, "Xy", "loph", "Brum", "张示", "示例", "某某", "qz", "jx", "kv", "Zq", "Vx", "Kp")
    assert not [token for token in holding(tokens, "@") if token.strip() != "@"]
    distinct = {" " + line for line in lines}
    if method.removeprefix("google/") not in ("wordpiece", "t5", "word"):  # These normalise the text.
        assert not [token for token in tokens if len(token) > 1 and sum(token in line for line in distinct) < 5]
    assert max(sum(any(map(str.isalnum, word)) for word in rjieba.cut(token)) for token in tokens) <= 4


@pytest.mark.parametrize("method", ["llama", "bpe", "unigram"])
def test_the_limits_can_be_lifted_but_secrets_stay_out(learn, method):
    lines = [f"{line} opens qzv.jxw@kvq.org" for line in prose(9)] + ["Xylophant is a Xylophant."] * 30 + prose(300, 1)
    tokens = learn(lines, **METHODS[method], min_documents=1, max_words=None)
    assert holding(tokens, "Xyl") and not holding(tokens, "qz", "kv")
    assert max(len(token.split()) for token in tokens) > 4


@pytest.mark.parametrize(("documents", "learned"), [(4, False), (5, True)])
def test_five_documents_are_enough(learn, documents, learned):
    lines = [f"{line} Xylophant" for line in prose(documents)] + prose(50, 1)
    assert (" Xylophant" in learn(lines, "llama")) == learned


def test_a_rare_character_is_learned(learn):
    assert "鼹" in learn([*prose(30), "鼹"], "llama")
    assert "鼹" in learn([*prose(30), "鼹"], "qwen")


def test_a_long_document_counts_by_its_stretches(learn):
    def record(lines, seed):
        return " Xylophant ".join(prose(lines, seed))

    assert len(record(90, 1)) < 16_000 < 19_000 < len(record(120, 1)) < 25_000
    assert not holding(learn([record(90, seed) for seed in range(4)], "llama"), "Xy")
    assert " Xylophant" in learn([record(120, 1)], "llama")
    assert not holding(learn([record(120, 1), *prose(12_000, 2)], "llama"), "Xy")


@pytest.mark.parametrize("method", ["words", "llama", "bpe", "unigram", "word"])
def test_barred_tokens_leave_their_places_to_others(learn, method):
    chance = random.Random(0)
    noise = " ".join("".join(chance.choices("qxzjvk", k=7)) for _ in range(600))
    assert len(learn([noise] * 100 + prose(300), **METHODS[method], most=300)) >= 300


def test_shards_change_nothing(learn):
    lines = prose(4000) + [f"{line} {KEY}" for line in CHINESE]
    assert learn(lines, "llama", shards=1) == learn(lines, "llama", shards=4, threads=2)


def test_a_build_has_the_limits_by_default_and_says_when_they_leave_it_short(tmp_path, llama_style):
    lines = [f"{line} Xylophant" for line in prose(3)] + prose(60, 1)
    done = build(tmp_path, base=llama_style, corpus=saved(tmp_path / "c.txt", *lines), new_tokens=8000, min_documents=5)
    assert not holding([row["token"] for row in rows(done[8000])], "Xy")
    assert "to give within `min_documents: 5`" in done.output


@pytest.mark.parametrize(
    "secret",
    [
        "some.one+tag@mail.example.org",
        "józef@example.pl",
        "root@localhost",
        "a＠example.jp",
        KEY,
        "AKIAIOSFODNN7EXAMPLE",
        "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        "ghp_abcdefghijklmnopqrstuvwx",
        "123e4567-e89b-12d3-a456-426614174000",
        "deadbeefcafebabedeadbeefcafebabe",
        "QwErTyUiOpAsDfGhJk",
    ],
)
def test_secrets_are_found(secret):
    assert without_secrets(f"Use {secret}. Then") == ("Use \n. Then", [secret])
    assert without_secrets(f"请用{secret}登录") == ("请用\n登录", [secret])


def test_random_keys_are_found_and_long_names_are_not():
    chance = random.Random(0)
    for alphabet in (
        string.ascii_letters + string.digits,
        string.ascii_letters + string.digits + "-_",
        "0123456789abcdef",
    ):
        assert sum(bool(without_secrets("".join(chance.choices(alphabet, k=32)))[1]) for _ in range(500)) >= 495
    names = (
        "CustomResourceDefinition tidb_enable_1pc_mode docs/concepts/overview electroencephalography @Override a @ b"
    )
    assert without_secrets(names) == (names, [])
    assert without_secrets("致：张三@example.cn，") == ("致：\n，", ["张三@example.cn"])


def test_words_are_counted():
    texts = [" of the", "a, b, c.", " - - -", "====", "在2020年", "我们的教堂", "", "نمی\u200cشود"]
    assert Words(Segmenter()).count(texts).tolist() == [2, 3, 3, 1, 3, 3, 0, 1]


@given(
    st.lists(st.tuples(st.integers(0, 5), st.text("ab|", min_size=1, max_size=20)), max_size=12),
    st.lists(st.text("ab", min_size=1, max_size=5), unique=True, max_size=20),
    st.integers(2, 4),
)
def test_documents_are_counted_as_a_plain_search_does(documents, wanted, least):
    def symbols(text):
        return np.array(["|ab".index(letter) for letter in text], np.uint32)

    passages = []
    for pair in (documents[at : at + 2] for at in range(0, len(documents), 2)):
        text, edges = "".join("|" + text for _, text in pair), [0, len(pair[0][1]) + 1][: len(pair)]
        numbers = np.array([number for number, _ in pair], np.uint32)
        passages.append(SymbolRun(1, symbols(text), np.ones(len(text), bool), Documents(np.array(edges), numbers)))
    codes = ["".join(map(chr, symbols(text) + FIRST)) for text in wanted]
    expected = [len({number for number, text in documents if part in text}) >= least for part in wanted]
    assert widespread(SymbolText(list("|ab"), passages), codes, least).tolist() == expected


@pytest.mark.parametrize("trainer", [None, {"model_type": "bpe"}, {"model_type": "unigram"}])
@pytest.mark.parametrize("word", ["نمی\u200cشود", "ශ්\u200dරී"])
def test_case_55_a_joiner_is_part_of_its_word(learn, word, trainer):
    lines = [f"{line} {word} کتاب خانه {line}" for line in prose(40)]
    assert " " + word in learn(lines, trainer=trainer, boundaries="words")
    assert " " + word in learn(lines, trainer=trainer, boundaries="words", scripts=["Arabic", "Sinhala"])


def test_case_56_a_script_keeps_the_space_before_its_words(learn):
    lines = prose(200) + CHINESE[:40]
    tokens = learn(lines, "llama", scripts=["Latin"])
    assert sum(token.startswith(" ") for token in tokens) > len(tokens) / 2
    assert all(token.replace(" ", "").isalpha() and token.isascii() for token in tokens)


def test_case_58_repeats_do_not_decide_the_figure_or_the_advice(tmp_path, llama_style):
    footers = [f"Sent from the archive of the county library, room {letter}." for letter in string.ascii_letters]
    sampled(tmp_path, CHINESE + footers, Sampling().heldout_share)
    aside = {text for passage in shards.load(tmp_path / "heldout", list[shards.Passage]) for text in passage.documents}
    summaries = []
    for held in (True, False):
        footer = next(footer for footer in footers if (footer in aside) == held)
        corpus = saved(tmp_path / "c.txt", *CHINESE, *[footer] * 600)
        done = build(tmp_path, base=llama_style, corpus=corpus, new_tokens=1000, min_documents=5)
        texts = [
            t for p in shards.load(done.results / ".work/heldout.msgpack", list[shards.Passage]) for t in p.documents
        ]
        assert texts.count(footer) == held
        summaries.append(json.loads((done.results / "summary.json").read_text("utf-8")))
    one, other = (summary["recommended"] for summary in summaries)
    assert one["savings"] == pytest.approx(other["savings"], abs=0.02)
    assert one["size"] == pytest.approx(other["size"], rel=0.2)


def test_overlap_and_measuring_on_training_text_are_said(tmp_path, llama_style):
    heldout = saved(tmp_path / "h.txt", CHINESE[0], CHINESE[0], "别的")
    assert "1 of the 2 held-out documents" in build(tmp_path, base=llama_style, heldout=heldout, new_tokens=9).output
    assert "measured on the training" in build(tmp_path, base=llama_style, corpus=heldout, new_tokens=9).output

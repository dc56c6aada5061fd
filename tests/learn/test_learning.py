"""What is learned, and from which text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bases import on_bases
from support.builds import build
from support.folders import auto, contents, fast, ids, manifest, rows, saved, spm
from support.texts import DATA

from tokgraft.config.groups import Segmenter
from tokgraft.config.sources import InputFile, Source
from tokgraft.corpus.words import Words
from tokgraft.families import spm as models
from tokgraft.learn.pruning import rank
from tokgraft.learn.splitters import Merges
from tokgraft.util.files import read_json

CHINESE = (DATA / "medical-zh.txt").read_text("utf-8")


def cut(text, segmenter):
    starts = Words(segmenter).starts(text)
    return "".join("|" * bool(start) + character for start, character in zip(starts, text, strict=False))[1:].split("|")


def sources(folder):
    return read_json(folder.parent / ".work" / "statistics.json")["sources"].values()


def dictionary(path, content):
    path.write_bytes(content)
    return (InputFile(path, "", Source(str(path))),)


def test_the_engines_agree_on_han_text():
    rust, python, none = (Words(Segmenter(engine)).starts(CHINESE) for engine in ("rjieba", "jieba", "none"))
    assert [CHINESE[at - 1 : at + 1] for at in (rust != python).nonzero()[0]] == ["常在"]  # Their one difference.
    assert (rust != none).sum() > 5000


def test_other_scripts_stay_whole():
    assert cut("Привет café 远处的教堂Node.js", Segmenter()) == [
        "Привет",
        " café",
        " 远处",
        "的",
        "教堂",
        "Node",
        ".",
        "js",
    ]


@pytest.mark.parametrize("engine", ["rjieba", "jieba"])
def test_a_dictionary_with_a_bom_and_crlf(tmp_path, engine):
    files = dictionary(tmp_path / "d.txt", "\ufeff打底裤 100000 n\r\n\r\n云计算\r\nT恤 n\r\n".encode())
    assert "打底裤" not in cut("买打底裤", Segmenter(engine))
    assert cut("买打底裤，T恤，云计算", Segmenter(engine, files)) == ["买", "打底裤", "，", "T恤", "，", "云计算"]


def test_a_dictionary_steers_the_build(tmp_path, llama_style):
    config = {
        "base": llama_style,
        "corpus": saved(tmp_path / "c.txt", "买打底裤", "卖打底裤"),
        "new_tokens": 50,
        "boundaries": "words",
    }
    assert "打底裤" not in fast(build(tmp_path, **config)[50]).get_vocab()
    assert (
        "打底裤"
        in fast(
            build(tmp_path, **config, dictionary=saved(tmp_path / "d.txt", "打底裤 100000"), segmenter="jieba")[50]
        ).get_vocab()
    )


def test_words_need_no_jieba_at_run_time(tmp_path, llama_style):
    corpus = saved(tmp_path / "c.txt", "远处的教堂传来钟声", "自己的事", "这是他自己", "他们自己")
    folder = build(tmp_path, base=llama_style, corpus=corpus, new_tokens=100)[100]
    assert auto(folder).tokenize("那座教堂")[-1] == "教堂"

    base, parts = spm(llama_style), {row["token"]: row["base_ids"] for row in rows(folder)}
    assert parts["自己"] == base.piece_to_id(["自", "己"])
    assert parts["▁自己"] == base.encode("自己")
    assert base.id_to_piece(parts["▁自己"][0]).startswith("▁")
    assert parts["教"] == base.piece_to_id(["<0xE6>", "<0x95>", "<0x99>"])


def test_a_small_corpus_gives_what_it_can(tmp_path, qwen_style):
    done = build(
        tmp_path,
        base=qwen_style,
        corpus=saved(tmp_path / "c.txt", "心肌缺血", "心肌梗死", "血压升高"),
        new_tokens=5000,
    )
    found = manifest(done[5000])
    assert found["asked"] == 5000 and 0 < found["obtained"] == len(rows(done[5000])) < 100
    assert f"{found['obtained']} new tokens of the 5,000 asked for" in done.output


def test_one_long_line(tmp_path, llama_style):
    line = "".join(f"{chr(0x4E00 + 7 * n)}的冠状动脉，" for n in range(1000))
    corpus = saved(tmp_path / "c.txt", line)
    folder = build(tmp_path, base=llama_style, corpus=corpus, new_tokens=12, boundaries="words", min_documents=5)[12]
    assert "冠状动脉" in fast(folder).get_vocab()
    (counts,) = sources(folder)
    assert counts["sampled"]["bytes"] == len(line.encode()) > 20_000


@pytest.mark.parametrize("trainer", [None, {"model_type": "unigram"}])
def test_no_character_is_taken_for_a_marker(tmp_path, trainer):
    lines = [f"{word}|教堂\t▅☯\U00020000教堂" for word in ("一", "二", "三", "四")]
    processor = spm(build(tmp_path, corpus=saved(tmp_path / "c.txt", *lines), new_tokens=50, trainer=trainer)[50])
    pieces = processor.encode(lines[0], out_type=str)
    assert processor.decode(pieces) == lines[0]
    assert all(any(each in piece for piece in pieces) for each in ("教堂", "|", "☯", "\U00020000"))


def test_no_fragment_of_a_special_token_is_learned(tmp_path, llama_style):
    corpus = saved(tmp_path / "c.txt", *(f"{word}x<n>218 qx<n>218" for word in "甲乙丙丁"))
    folder = build(tmp_path, base=llama_style, corpus=corpus, new_tokens=50, special_tokens=["<n>"])[50]
    assert [row["token"] for row in rows(folder) if {"<", ">"} & set(row["token"])] == ["<n>"]


def test_required_terms(tmp_path, llama_style):
    terms = saved(tmp_path / "terms.txt", "越来越", "心肌", "A/B测试", "stent 2")
    folder = build(tmp_path, base=llama_style, new_tokens=40, required_terms=terms)[40]
    result = auto(folder)
    assert len(result) == len(spm(llama_style)) + 40
    for term in ("越来越", "心肌", "A/B测试", "stent 2"):
        assert len(ids(result, term)) == len(spm(folder).encode(term)) == 1
    assert "心肌" in result.tokenize("急性心肌炎")
    assert result.decode(ids(result, "急性心肌炎")) == "急性心肌炎"
    assert "Ask for at least" in build(tmp_path, base=llama_style, new_tokens=5, required_terms=terms, ok=False).output


@pytest.mark.parametrize(
    ("base", "parts"),
    [("qwen_style", "A | /B测试"), pytest.param("openai-community/gpt2", "A | / | B测试", marks=pytest.mark.heavy)],
    indirect=["base"],
)
def test_required_terms_on_a_byte_level_base(tmp_path, base, parts):
    config = {"base": base, "new_tokens": 20}
    result = auto(build(tmp_path, **config, required_terms=saved(tmp_path / "t.txt", "café"))[20])
    for text in ("café", " café"):
        (id,) = ids(result, text)
        assert result.decode([id]) == text
    refused = build(tmp_path, **config, required_terms=saved(tmp_path / "t.txt", "A/B测试"), ok=False)
    assert f"pre-tokenizer cuts it into {parts}" in refused.output


@pytest.mark.heavy
def test_a_required_term_breaks_no_longer_word(tmp_path):
    terms = saved(tmp_path / "t.txt", "tern", "A/B测试")
    result = auto(
        build(tmp_path, base="google-bert/bert-base-multilingual-cased", new_tokens=5, required_terms=terms)[5]
    )
    assert result.tokenize("international tern") == ["international", "tern"]
    assert len(ids(result, "A/B测试")) == 1


@on_bases("llama_style", "qwen_style", "t5_style", "bert_style", "google-t5/t5-small", "google-bert/bert-base-cased")
def test_protected_text_keeps_its_ids_and_the_budget_is_refilled(tmp_path, llama_style, base):
    protected = (DATA / "nusantara.txt").read_text("utf-8").splitlines()[:10]
    corpus = [str(DATA / "nusantara.txt"), str(DATA / "medical-zh.txt")]
    folder = build(tmp_path, base=base, corpus=corpus, new_tokens=800, protect=saved(tmp_path / "p.txt", *protected))[
        800
    ]
    old = (
        spm(llama_style).encode(protected)
        if base == str(llama_style)
        else [ids(auto(base), text) for text in protected]
    )
    result = auto(folder)
    assert [ids(result, text) for text in protected] == old
    assert len(rows(folder)) == 800


def test_the_script_filter(tmp_path, qwen_style):
    corpus = [str(DATA / "nusantara.txt"), str(DATA / "medical-zh.txt")]
    folder = build(tmp_path, base=qwen_style, corpus=corpus, new_tokens=800, scripts="Han")[800]
    backend = fast(folder)
    characters = {character for row in rows(folder) for character in backend.decode([row["id"]])}
    assert len(rows(folder)) == 800
    assert all("\u4e00" <= character <= "\u9fff" for character in characters - {"\ufffd", " "})


def test_weights_lift_a_small_language(tmp_path, llama_style):
    def latin(weight):
        corpus = [{"path": str(DATA / "nusantara.txt"), "weight": weight}, str(DATA / "medical-zh.txt")]
        return sum(
            row["token"][-1].isascii()
            for row in rows(build(tmp_path, base=llama_style, corpus=corpus, new_tokens=300)[300])
        )

    assert latin(20) > 3 * latin(1)


def test_a_tiny_sample_of_a_larger_corpus_still_has_text_set_aside(tmp_path, llama_style):
    built = build(tmp_path, base=llama_style, new_tokens=10, sample={"documents": 3, "heldout_share": 0.02})
    (counts,) = sources(built[10])
    assert counts["sampled"]["documents"] == 3 and 0 < counts["heldout"]["documents"] < 17


def test_the_sample_does_not_depend_on_the_files(tmp_path, llama_style):
    lines = CHINESE.splitlines()
    parts = [saved(tmp_path / f"part{n}.txt", *lines[n * 50 : n * 50 + 50]) for n in range(4)]
    config = {"base": llama_style, "new_tokens": 200, "min_documents": 1, "sample": {"megabytes": 0.02}}
    whole, split = build(tmp_path / "a", **config)[200], build(tmp_path / "b", **config, corpus=parts)[200]
    assert contents(whole) == contents(split)
    (counts,) = sources(whole)
    assert 20_000 <= counts["sampled"]["bytes"] < 21_000 < counts["dropped_by_sampling"]["bytes"]
    assert counts["read"]["documents"] == len(lines)
    assert contents(build(tmp_path / "a", **config | {"sample": {"megabytes": 0.02, "seed": 1}})[200]) != contents(
        split
    )


@given(st.dictionaries(st.text("abc", min_size=2, max_size=6), st.integers(1, 50), max_size=40))
def test_every_prefix_of_a_ranking_is_reachable_for_sentencepiece(uses):
    merges = Merges(uses)
    order = dict(merges.order)
    ranked, _ = rank({code: float(uses[code]) for code in order}, merges, {}, ())
    assert {code for code, _ in ranked} == order.keys()
    for size in range(1, len(ranked) + 1):
        codes = [code for code, _ in ranked[:size]]
        pieces = [
            ("<unk>", 0, models.UNKNOWN),
            *((code, -order.get(code, 0), models.NORMAL) for code in [*"abc", *codes]),
        ]
        assert models.processor(models.new(models.BPE, pieces)).encode(codes, out_type=str) == [
            [code] for code in codes
        ]

import itertools
import json
import math
import re

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from support.bases import named
from support.builds import build, tokgraft
from support.reports import heldout_of, page_of, rows_of, summary_of
from support.texts import DATA

from tokgraft.config.groups import Segmenter
from tokgraft.corpus.words import Words
from tokgraft.families.learned import Learned
from tokgraft.formats import loading, stored
from tokgraft.learn.ranking import Ranking
from tokgraft.report import chart, curve
from tokgraft.report.curve import Point
from tokgraft.report.embeddings import embeddings_of, parameters
from tokgraft.report.usage import Encoding, Meter, TokenTexts
from tokgraft.util.files import read_json


def encode(folder, texts):
    backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return [id for each in backend.encode_batch(texts, add_special_tokens=False) for id in each.ids]


def test_figures_of_each_size_and_source_match_a_fresh_encoding(mixed):
    rows, sources = rows_of(mixed), ["(all)", str(DATA / "medical-zh.txt"), "./=1+1.txt"]
    assert [(row["size"], row["source"]) for row in rows] == list(itertools.product(["100", "400"], sources))
    for row in rows:
        texts = heldout_of(mixed, None if row["source"] == "(all)" else row["source"].removeprefix("./"))
        ids, base = encode(mixed[row["size"]], texts), encode(mixed.results / ".work" / "original", texts)
        uses = [ids.count(id) for id in range(903, 903 + int(row["size"]))]
        expected = {
            "documents": len(texts),
            "tokens": len(ids),
            "savings": 1 - len(ids) / len(base),
            "bytes_per_token": len("".join(texts).encode()) / len(ids),
            "unknown_share": 0,
            "byte_fallback_share": sum(3 <= id < 259 for id in ids) / len(ids),
            "rare_new_tokens": sum(0 < count < 5 for count in uses),
            "unused_new_tokens": uses.count(0),
            "protected_changed": 0,
        }
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, abs=1e-6)


def test_the_three_files_agree(on_qwen):
    summary, page = summary_of(on_qwen), page_of(on_qwen)
    for size, row in zip(summary["sizes"], rows_of(on_qwen)[::2], strict=True):
        figures = size["sources"]["(all)"]
        assert {key: float(row[key]) for key in figures} == figures
        assert f"<td>{figures['tokens']:,}</td>" in page and size["version"] in page
        assert size["parameters"] == (size["size"] + 1) * 64


def test_from_scratch_has_no_savings(scratch_unigram):
    summary = summary_of(scratch_unigram)
    assert {row["savings"] for row in rows_of(scratch_unigram)} == {""}
    assert summary["base"] is None and len(summary["curve"]) > 20
    assert re.search(rf"<h1>Use (about )?{summary['recommended']['size']:,} tokens", page_of(scratch_unigram))


@pytest.mark.parametrize("name", named("on_llama", "on_qwen", "on_smollm2"))
def test_the_curve_is_near_the_truth_at_sizes_not_built(request, name):
    built = request.getfixturevalue(name)
    points, work = summary_of(built)["curve"], built.results / ".work"
    stock, ranking = stored.load(work / "stock"), read_json(work / "ranking.json", Ranking)
    assert [point["added"] for point in points if point["kind"] == "measured"] == [0, 300, 1200]
    assert all(one["tokens"] >= other["tokens"] for one, other in itertools.pairwise(points))
    for point in [point for point in points if point["kind"] == "estimated"][10::30]:
        truth = sum(map(len, stock.graft(ranking.tokens[: point["added"]]).encode(heldout_of(built))))
        assert point["tokens"] == pytest.approx(truth, rel=0.02)


def test_a_base_that_loses_the_text_is_explained_and_passages_can_be_left_out(on_lossy):
    summary, page = summary_of(on_lossy), page_of(on_lossy)
    assert summary["base_is_lossy"] and summary["sizes"][-1]["sources"]["(all)"]["savings"] < 0
    assert summary["recommended"]["new_tokens"] > 500 and summary["recommended"]["savings"] is None
    assert "The base can't spell" in page and "<th>Savings</th>" not in page
    assert 'id="passages"' not in page


def test_unigram_method_has_only_measured_points_and_says_what_changed(by_unigram):
    summary, page = summary_of(by_unigram), page_of(by_unigram)
    assert {point["kind"] for point in summary["curve"]} == {"measured"}
    assert summary["sizes"][0]["other_changed"] > 0
    assert "Given up" in page and "<samp>" not in page


def test_a_size_of_zero_and_sizes_that_the_corpus_cannot_fill(tmp_path, llama_style):
    (tmp_path / "tiny.txt").write_text("自己的心\n" * 3, "utf-8")
    built = build(tmp_path, base=llama_style, corpus="tiny.txt", new_tokens=[0, 500, 5000])
    assert summary_of(built)["recommended"]["size"] == 500
    assert "The corpus gave only" in page_of(built) and "The figures flatter" in page_of(built)


def test_markup_in_the_corpus_is_escaped(mixed):
    page = page_of(mixed)
    assert "onerror" in page
    assert page.count("</script") == 2 and "<img" not in page and "<!--" not in page and "\u202e" not in page


def test_snakemake_report_includes_the_page(mixed):
    done = tokgraft("build", "--cores", 1, "--report", "snakemake.html", cwd=mixed.folder)
    assert done.returncode == 0, done.stderr
    assert "How many tokens to add" in (mixed.folder / "snakemake.html").read_text("utf-8")


def test_straddling(llama_style):
    pieces = ["我", "们", "教", "堂", "我们", "教堂", "们的", "的教", "我们的"]
    tokenizer = loading.read(llama_style).graft([Learned(piece) for piece in pieces])

    def share(*documents):
        encoding = Encoding.of([[tokenizer.ids[piece] for piece in each.split()] for each in documents])
        return Meter(Segmenter()).straddling(TokenTexts(tokenizer), encoding) / max(len(encoding.ids), 1)

    assert share("我们 的 教堂") == share("我们的 教 堂") == share() == 0
    assert share("我们 的教 堂") == 1 / 3
    assert share("我 们的 教堂", "<0xE6> 的") == 1 / 5


def test_texts_that_continue_the_bases_are_those_worked_out_afresh(toy):
    base, result = stored.load(toy[1].results / ".work/original"), stored.load(toy[1][1200])
    shared, afresh = TokenTexts(result, TokenTexts(base)), TokenTexts(result)
    assert result.continues_from(base)
    assert (shared.texts, sorted(shared.fallback)) == (afresh.texts, sorted(afresh.fallback))


@pytest.fixture(scope="module")
def byte_level(on_qwen):
    return TokenTexts(stored.load(on_qwen[1200])), Meter(Segmenter()), Words(Segmenter())


@given(st.lists(st.lists(st.sampled_from([*"患者的心肌梗死治疗，。 ", "the", "'s", "🙂"])).map("".join), max_size=4))
def test_straddling_matches_a_plain_count(byte_level, documents):
    vocabulary, meter, words = byte_level
    encoded, expected = vocabulary.tokenizer.encode(documents), 0
    for text, ids in zip(documents, encoded, strict=True):
        starts = {len(text[:at].encode()) for at in np.flatnonzero(words.starts(text))}
        edges = itertools.accumulate((len(vocabulary.texts[id]) for id in ids), initial=0)
        expected += sum(any(a < at < b for at in starts) and not {a, b} <= starts for a, b in itertools.pairwise(edges))
    assert meter.straddling(vocabulary, Encoding.of(encoded)) == expected


def test_the_rule():
    """On this curve, 1,000 more tokens save 1% at a size of 20,000."""

    def advice(*built, offset=0):
        kinds = dict.fromkeys(range(100, 50_000, 100), "estimated") | dict.fromkeys(built, "measured")
        return curve.recommend([Point(n, round(1e9 * math.pow(n, -0.201)), kind) for n, kind in kinds.items()], offset)

    assert advice(4000, 16_000, 32_000).added == 16_000
    assert (advice(4000, 48_000).added, advice(4000, 48_000).kind) == (20_000, "estimated")
    assert advice(4000, offset=151_669).added + 151_669 == 172_000
    assert curve.recommend([Point(0, 1000, "measured"), Point(1000, 995, "measured")]).added == 0


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"vocab_size": 100, "n_embd": 8}, 400),
        ({"vocab_size": 128, "hidden_size": 8, "tie_word_embeddings": False}, 352),
        ({"text_config": {"vocab_size": 200, "hidden_size": 8}}, 0),
        ({"vocab_size": 100}, None),
    ],
)
def test_parameters(tmp_path, config, expected):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert parameters(embeddings_of(tmp_path), 150) == expected


@given(st.floats(1, 1e10))
def test_ticks(most):
    assert 2 <= len(chart.ticks(most)) <= 6 and chart.ticks(most)[-1] <= most

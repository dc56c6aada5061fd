"""Special tokens with whitespace, merging two tokenizers, and the advice to use `open`."""

import re

import pytest
from support.bases import train
from support.builds import build
from support.folders import auto, ids, rows
from support.texts import DATA

from tokgraft.config.schema import parse
from tokgraft.errors import TokgraftError
from tokgraft.formats import loading

pytestmark = pytest.mark.slow


def test_special_tokens_with_whitespace(tmp_path, toy):
    specials = [{"token": "\n", "kind": "user_defined"}, "\t", "<end of turn>"]
    result = auto(build(tmp_path, base=toy[0], new_tokens=20, special_tokens=specials)[20])
    line_end, tab, turn = result.convert_tokens_to_ids(["\n", "\t", "<end of turn>"])
    encoded = ids(result, "the\n\nriver\tis<end of turn>")
    assert [id for id in encoded if id in (line_end, tab, turn)] == [line_end, line_end, tab, turn]
    assert result.decode(encoded, skip_special_tokens=True).count("\n") == 2


def test_candidates_without_a_corpus(tmp_path, toy):
    lines = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    other = train(tmp_path / "other.model", lines, model_type="bpe", vocab_size=2200, add_dummy_prefix=False)
    done = build(tmp_path, base=toy[0], corpus=None, candidates=other, new_tokens=[100, 5000])
    assert "There is no corpus" in done.output and len(rows(done[100])) == 100
    small, large = loading.read(done[100]), loading.read(done[5000])
    words = [token for token in loading.read(other).tokens if re.fullmatch("[一-龥]{2,}", token)]
    whole = [word for word, each in zip(words, large.encode(words), strict=True) if len(each) <= 1 + large.has_model]
    assert len(words) > 200 and len(whole) > 0.9 * len(words)
    assert words[0] == "患者" and any(
        "患" in small.text(row["token"]).decode(errors="ignore") for row in rows(done[100])
    )


def test_only_candidates_on_a_base_can_do_without_a_corpus():
    for config in ({"base": "b"}, {"candidates": "c"}, {"base": "b", "candidates": "c", "mode": "replace"}):
        with pytest.raises(TokgraftError, match="corpus"):
            parse({"name": "a", "new_tokens": 1} | config)


def test_a_build_says_what_open_would_save(tmp_path, qwen_style):
    words = ["the river", "is cold", "in the morning", "and the town", "was quiet"]
    lines = [" ".join(words[number // 5**place % 5] for place in range(5)) for number in range(3125)]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    config = {"base": qwen_style, "corpus": tmp_path / "text.txt", "new_tokens": 20}
    closed, opened = build(tmp_path / "a", **config), build(tmp_path / "b", **config, boundaries="open")
    told = re.search(r"needed (\d+)% fewer tokens than `phrases`. The cost: llama.cpp", closed.output)
    before, after = (len(ids(auto(each[20]), "\n".join(lines[::7]))) for each in (closed, opened))
    assert int(told[1]) / 100 == pytest.approx(1 - after / before, abs=0.1)
    assert f"{told[1]}% fewer tokens than <code>phrases</code>" in (closed.results / "report.html").read_text("utf-8")
    assert "limits this build" not in opened.output

"""What the report and the closing message say when tokens go."""

import numpy as np
import pytest
from support.bases import train
from support.builds import build
from support.folders import auto, fast, saved
from support.reports import heldout_of, summary_of
from support.texts import DATA, ENGLISH

from tokgraft.families.removing import staying
from tokgraft.formats import loading
from tokgraft.learn.removal import rank_removals
from tokgraft.report.curve import Point
from tokgraft.report.removal import recommend_trim


def count(folder, texts):
    return sum(len(each.ids) for each in fast(folder).encode_batch(texts, add_special_tokens=False))


@pytest.mark.parametrize("mode", ["replace", "trim"])
def test_what_went_is_counted_by_script_and_named_at_the_end(removing, qwen_style, mode):
    built, _ = removing("qwen", mode)
    old = auto(qwen_style)
    for size in summary_of(built)["sizes"]:
        new = auto(built[size["size"]])
        gone = {old.convert_tokens_to_string([token]) for token in old.vocab.keys() - new.vocab.keys()}
        scripts = size["loss"]["scripts"]
        assert sum(each["removed"] for each in scripts) == size["removed"] == len(old.vocab.keys() - new.vocab.keys())
        assert scripts[0]["script"] == "Latin" and set(scripts[0]["examples"]) <= gone
        assert size["sources"]["(all)"]["tokens"] == count(built[size["size"]], heldout_of(built))
        assert size["parameters"] < 0 if mode == "trim" else size["parameters"] == 0
        assert f"Size {size['size']} removes {size['removed']} of the base's tokens" in built.output
    assert ("The report recommends `vocab_size: " in built.output) == (" MB." in built.output) == (mode == "trim")


def test_the_curve_of_a_trim_is_near_the_truth_at_a_size_not_built(tmp_path, qwen_style):
    config, size = {"base": qwen_style, "mode": "trim", "corpus": DATA / "english.txt"}, len(auto(qwen_style))
    curve = summary_of(build(tmp_path, **config, vocab_size=size - 20))["curve"]
    assert curve[0]["kind"] == "estimated" and curve[0]["tokens"] > 1.1 * curve[-1]["tokens"]
    built = build(tmp_path, **config, vocab_size=size + curve[0]["added"])
    assert curve[0]["tokens"] == pytest.approx(count(built[size + curve[0]["added"]], heldout_of(built)), rel=0.03)


def test_the_rule_of_a_trim():
    """On this curve, the text has grown by 1% at a size of 41,230."""
    curve = [Point(size - 100_000, 100_000 + max(42_230 - size, 0), "estimated") for size in range(10, 100_001, 10)]

    def advice(*built, other=lambda added: 0):
        measured = [Point(each.added, each.tokens, "measured") for each in curve if each.added + 100_000 in built]
        best = recommend_trim(curve, measured, 100_000, other)
        return best.added + 100_000, best.kind

    assert advice(30_000, 60_000) == (42_000, "estimated")
    assert advice(30_000, 45_000, 60_000) == (45_000, "measured")
    assert advice(45_000, other=lambda added: -added / 40) == (60_000, "estimated")


def test_a_tiny_corpus_is_no_reason_for_a_drastic_trim(tmp_path, qwen_style):
    corpus, size = saved(tmp_path / "tiny.txt", "the patient", "a dose"), len(auto(qwen_style))
    summary = summary_of(build(tmp_path, base=qwen_style, mode="trim", corpus=corpus, vocab_size=size // 2))
    assert summary["sizes"][0]["sources"]["(all)"]["savings"] == 0
    assert 0.8 * size < summary["recommended"]["size"] < size


def test_characters_rank_by_their_own_order_though_they_are_listed_last(tmp_path):
    """No merge holds a Greek letter, but each of the first two is commoner than most words."""
    lines = [*ENGLISH, *["1α1λ"] * 300, "1ψ"]
    options = {"model_type": "bpe", "vocab_size": 1200, "character_coverage": 1.0, "byte_fallback": True}
    base = loading.read(train(tmp_path / "m.model", lines, **options))
    gone = [each.token for each in rank_removals(base, np.zeros(len(base.tokens)), staying(base, [], False))]
    assert gone.index("ψ") < len(gone) / 2 < min(map(gone.index, "αλ"))

"""SentencePiece's own trainers and options."""

import pytest
from support.builds import build
from support.folders import auto, ids, saved, spm
from support.texts import DATA

SPEECH = str(DATA / "speech.jsonl")


@pytest.mark.parametrize("model_type", ["bpe", "unigram", "char", "word"])
def test_every_type(tmp_path, model_type):
    trainer = {"model_type": model_type, "lower_case": True, "byte_fallback": False, "character_coverage": 1.0}
    folder = build(tmp_path, corpus=SPEECH, vocab_size=150, trainer=trainer)[150]
    processor = spm(folder)
    pieces = processor.encode("You THE", out_type=str)
    assert processor.encode("You THE") == ids(auto(folder), "you the")
    assert pieces == (list("▁you▁the") if model_type == "char" else ["▁you", "▁the"])
    assert len(processor) == 150 or model_type == "char"
    listed = (folder / "vocab.txt").read_text("utf-8").splitlines()
    assert len(listed) == len(processor) - 1
    assert ("##e" if model_type == "char" else "the") in listed


def test_too_small_for_full_coverage(tmp_path):
    corpus = saved(tmp_path / "c.txt", "".join(chr(0x4E00 + n) for n in range(500)))
    done = build(tmp_path, corpus=corpus, vocab_size=300, trainer={"character_coverage": 1.0}, ok=False)
    assert "`vocab_size` of at least 758" in done.output and "lower `character_coverage`" in done.output
    assert "training SentencePiece" not in (done.results / "logs/train.log").read_text("utf-8")


def test_unknown_characters_are_listed(tmp_path):
    corpus = saved(tmp_path / "c.txt", "abab " * 200, "ba☯b☯a")
    folder = build(
        tmp_path, corpus=corpus, vocab_size=10, trainer={"character_coverage": 0.99, "byte_fallback": False}
    )[10]
    assert (folder / "unknown.tsv").read_text("utf-8").splitlines()[1:] == ["U+262F\t'☯'\t2"]


def test_options_reach_the_trainer(tmp_path):
    corpus = saved(tmp_path / "c.txt", *(f"in 2020 of the {word}" for word in ("year", "month", "week", "day")))
    trainer = {
        "split_by_whitespace": False,
        "split_digits": False,
        "max_sentencepiece_length": 7,
        "user_defined_symbols": ["<a,b>"],
        "control_symbols": ["<c>"],
        "remove_extra_whitespaces": True,
    }
    processor = spm(build(tmp_path, corpus=corpus, new_tokens=80, trainer=trainer)[80])
    pieces = [processor.id_to_piece(id) for id in range(len(processor))]
    assert any("2020" in piece for piece in pieces) and any("▁" in piece[1:] for piece in pieces)
    assert max(map(len, pieces)) == 7
    assert "<a,b>" in processor.encode("x<a,b>", out_type=str) and processor.is_control(pieces.index("<c>"))
    assert processor.encode(" of   the ") == processor.encode("of the")

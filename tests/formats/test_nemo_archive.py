"""The tokenizer of a `.nemo`, which needs neither torch nor NeMo. tests/speech has archives that NeMo wrote."""

import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bases import train
from support.builds import build, tokgraft
from support.folders import recipe, rows, spm
from support.texts import DATA

from tokgraft.errors import TokgraftError
from tokgraft.formats import loading, nemo_archive
from tokgraft.model.nemo_config import with_tokens

CONFIG = b"tokenizer: {type: bpe, dir: /data/tokenizer, model_path: 'nemo:0a_tokenizer.model'}"
HINDI = DATA / "hindi.txt"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("nemo") / "asr.model", vocab_size=200, bos_id=-1, eos_id=-1)


def packed(path, model, config=CONFIG, name="./0a_tokenizer.model", mode="w"):
    with tarfile.open(path, mode) as tar:
        for member, data in ((tarfile.TarInfo("./model_config.yaml"), config), (tarfile.TarInfo(name), model)):
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def test_a_build_adds_every_character_and_joins_no_words(model, tmp_path):
    (tmp_path / "rare.txt").write_text("".join(f"one {chr(0x3B1 + at)}\n" for at in range(24)), "utf-8")
    base, sample = packed(tmp_path / "a.nemo", model.read_bytes()), {"heldout_share": 0.5}
    run = build(tmp_path, base=base, corpus=[str(HINDI), "rare.txt"], new_tokens=150, sample=sample)
    processor, text = spm(run[150]), HINDI.read_text("utf-8") + (tmp_path / "rare.txt").read_text("utf-8")
    assert processor.unk_id() in spm(model).encode(text) and processor.unk_id() not in processor.encode(text)
    assert recipe(run[150])["settings"]["boundaries"] == "words"
    assert len(rows(run[150])) == 150 and not any("▁" in row["token"][1:] for row in rows(run[150]))
    assert tokgraft("audit", run[150], "--base", base).returncode == 0
    again = build(tmp_path, base=base, corpus=HINDI, new_tokens=150, checkpoint={"calibrate": True}, ok=False)
    assert "is a speech model" in again.output


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "w:gz"},
        {"config": b"tokenizer: {type: BPE}", "name": "tokenizer.model"},
        {"config": b"model: {tokenizer: {type: bpe, model_path: /once/here/x.model}}", "name": "x.model"},
    ],
)
def test_older_archives_open(model, tmp_path, options):
    assert loading.read(packed(tmp_path / "a", model.read_bytes(), **options)).tokens == loading.read(model).tokens


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": b"tokenizer: {type: agg}"}, "a tokenizer for each language"),
        ({"config": b"labels: [a, b]"}, "no tokenizer"),
        ({"config": b"[a"}, "is no config"),
        ({"config": b"a: &a [*a]"}, "is no config"),
        ({"name": "../0a_tokenizer.model"}, "holds no 0a_tokenizer.model"),
        ({"model": b"text"}, "SentencePiece model"),
    ],
)
def test_other_archives_are_refused(model, tmp_path, options, message):
    with pytest.raises(TokgraftError, match=message):
        loading.read(packed(tmp_path / "a.nemo", **{"model": model.read_bytes()} | options))


@pytest.mark.parametrize("mode", ["w", "w:gz"])
@pytest.mark.parametrize("length", [0, 100, 600, 2000, 20_000])
def test_a_truncated_archive_is_refused(model, tmp_path, mode, length):
    path = packed(tmp_path / "a.nemo", model.read_bytes(), mode=mode)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(TokgraftError, match="not a whole NeMo archive"):
        loading.read(path)


@given(st.lists(st.text() | st.sampled_from(["1e3", "1.5e-3", "no", "null", "~", "0x1", "1_0", "2020-01-01", "="])))
def test_tokens_stay_text_in_the_config(tmp_path_factory, tokens):
    path, config = tmp_path_factory.getbasetemp() / "tokens.nemo", {"labels": tokens, "rate": 1e-05}
    nemo_archive.write_archive(path, config, {})
    with nemo_archive.opened(path) as archive:
        assert archive.config() == config


@pytest.mark.parametrize("token", ["???", "a${"])
def test_a_token_that_nemo_would_misread_is_refused(token):
    with pytest.raises(TokgraftError, match="meaning of its own"):
        with_tokens({}, [], [token])

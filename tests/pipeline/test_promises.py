"""The promises, on generated text, through the stock loaders."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bases import SMOLLM2, named
from support.builds import build
from support.folders import auto, contents, fast, ids, rows, spm
from support.texts import DATA

from tokgraft.formats import hub

pytestmark = pytest.mark.slow

CORPUS = (DATA / "medical-zh.txt").read_text("utf-8") + (DATA / "english.txt").read_text("utf-8")
EXCERPTS = st.builds(lambda at, size: CORPUS[at : at + size], st.integers(0, len(CORPUS)), st.integers(1, 30))
AWKWARD = st.sampled_from([" ", "  ", "\n", "\t", "'s", "，", "“", "(", ".", "12", "<0x41>", "🙂", "▅", "\U00020000"])
ANY = st.text(st.characters(codec="utf-8", exclude_characters="▁\0"), max_size=4)
SPECIAL = re.compile(r"<(/?s|unk|[be]os|pad|\|\w+\|)>")  # The libraries differ on these for the base too.
TEXTS = st.lists(EXCERPTS | AWKWARD | ANY, max_size=8).map("".join).filter(lambda text: not SPECIAL.search(text))
BOTH = [str(DATA / "medical-zh.txt"), str(DATA / "english.txt")]
SPOKEN = [str(DATA / "medical-zh.txt"), str(DATA / "speech.jsonl")]


@pytest.fixture(scope="module")
def opened(tmp_path_factory, qwen_style):
    return build(tmp_path_factory.mktemp("open"), base=qwen_style, corpus=SPOKEN, new_tokens=3000, boundaries="open")


@pytest.fixture(scope="module")
def scratch_bpe(tmp_path_factory):
    return build(tmp_path_factory.mktemp("scratch"), corpus=BOTH, vocab_size=[1000, 2000])


@pytest.fixture(scope="module")
def llama(on_llama, llama_style):
    return spm(llama_style), spm(on_llama[1200]), fast(on_llama[1200]), auto(on_llama[1200])


@pytest.fixture(scope="module", params=named("phrases", "open", "smollm2 phrases", "smollm2 open"))
def byte_level(request, tmp_path_factory, qwen_style):
    base, boundaries = SMOLLM2 if "smollm2" in request.param else str(qwen_style), request.param.split()[-1]
    config = {"base": base, "corpus": BOTH if base == SMOLLM2 else SPOKEN, "boundaries": boundaries}
    folder = build(tmp_path_factory.mktemp("bytes"), **config, new_tokens=3000)[3000]
    return fast(hub.locate(base)), auto(folder), {row["id"]: row["base_ids"] for row in rows(folder)}


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def scratch(request, scratch_bpe, scratch_unigram):
    folder = (scratch_bpe if request.param == "bpe" else scratch_unigram)[2000]
    return spm(folder), auto(folder)


@given(TEXTS)
def test_llama_style(llama, text):
    base, processor, backend, loaded = llama
    encoded = processor.encode(text)
    assert ids(backend, text) == ids(loaded, text) == encoded
    assert processor.decode(encoded) == loaded.decode(encoded) == text
    assert encoded == base.encode(text) or max(encoded) >= len(base)


@given(TEXTS)
def test_byte_level_ids_are_the_bases_with_some_joined(byte_level, text):
    base, loaded, parts = byte_level
    encoded, old = ids(loaded, text), ids(base, text)
    assert [part for id in encoded for part in parts.get(id, [id])] == old
    assert loaded.decode(encoded) == base.decode(old)


@given(TEXTS)
def test_from_scratch_is_lossless(scratch, text):
    processor, loaded = scratch
    encoded = processor.encode(text)
    assert ids(loaded, text) == encoded
    assert processor.decode(encoded) == loaded.decode(encoded) == text


def test_full_width_marks_and_odd_whitespace_round_trip(scratch, llama):
    for text in ("你好，世界？", "  体温 37.5℃\n\t🙂"):
        for processor, loaded in (scratch, (llama[1], llama[3])):
            assert processor.decode(processor.encode(text)) == loaded.decode(ids(loaded, text)) == text


def test_english_keeps_its_ids_after_chinese_training(llama):
    base, processor, _, loaded = llama
    text = "In 2020 we paid 15%."
    assert processor.encode(text) == ids(loaded, text) == base.encode(text)


def test_base_ids_keep_token_and_kind(llama):
    base, processor, backend, _ = llama
    for id in range(len(base)):
        assert processor.id_to_piece(id) == backend.id_to_token(id) == base.id_to_piece(id)
        assert (processor.is_control(id), processor.is_byte(id)) == (base.is_control(id), base.is_byte(id))
    assert len(processor) == backend.get_vocab_size() == len(base) + 1200 + 1


def test_smaller_sizes_are_prefixes(on_llama, on_qwen, scratch_bpe):
    for small, large, count in (
        (on_llama[300], on_llama[1200], 300),
        (on_qwen[300], on_qwen[1200], 300),
        (scratch_bpe[1000], scratch_bpe[2000], 1000),
    ):
        assert rows(small)[:count] == rows(large)[:count]
        assert len(rows(small)) >= count


def test_a_size_does_not_depend_on_the_sweep_the_folder_or_the_cores(on_llama, llama_style, tmp_path):
    alone = build(tmp_path, "--cores", 1, fresh=True, base=llama_style, new_tokens=300, special_tokens=["<|tool|>"])
    assert contents(alone[300]) == contents(on_llama[300])


def test_unigram_training_is_reproducible(scratch_unigram, tmp_path):
    roles = [{"token": f"<{role}>", "role": role} for role in ("bos", "eos", "pad")]
    again = build(
        tmp_path,
        "--cores",
        1,
        fresh=True,
        corpus=BOTH,
        vocab_size=2000,
        trainer={"model_type": "unigram"},
        special_tokens=roles,
    )
    assert contents(again[2000]) == contents(scratch_unigram[2000])


def test_boundaries(opened, llama_style, tmp_path):
    def learned(folder):
        backend = fast(folder)
        return [backend.decode([row["id"]]) for row in rows(folder)]

    assert len([text for text in learned(opened[3000]) if re.search(r"\w \w", text)]) > 10
    assert not [text for text in learned(opened[3000]) if re.search(r"\d.|.\d|\n", text)]
    words = learned(build(tmp_path / "w", base=llama_style, corpus=BOTH, new_tokens=2000, boundaries="words")[2000])
    phrases = learned(build(tmp_path / "p", base=llama_style, corpus=BOTH, new_tokens=2000)[2000])
    crossing = re.compile(r"\S |\w[，。]|[，。]\w")
    assert not list(filter(crossing.search, words))
    assert len(list(filter(crossing.search, phrases))) > 50


def test_open_on_a_long_paragraph(tmp_path, qwen_style):
    """`open` makes one pre-token of the last English line, whose 256th character ends inside ` pockets`."""
    folder = build(tmp_path, base=qwen_style, corpus=BOTH, new_tokens=3000, boundaries="open")[3000]
    assert len(rows(folder)) == 3000

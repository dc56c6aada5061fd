"""The ways of sparing work on a large vocabulary, each against the whole tokenizer."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.texts import DATA, ENGLISH
from tokenizers import Tokenizer

from tokgraft.config.groups import Special
from tokgraft.families.editing import add_specials
from tokgraft.families.fast_encode import stream
from tokgraft.families.learned import Learned
from tokgraft.families.reach import starts_from, unreachable
from tokgraft.families.seams import Seams
from tokgraft.formats import abridging, loading, stored
from tokgraft.learn.splitters import Merges
from tokgraft.use.append import append
from tokgraft.util.files import read_folder

CHINESE = (DATA / "medical-zh.txt").read_text("utf-8")[:20_000]
TEXTS = st.builds(
    lambda text, start, length: text[start % len(text) :][:length],
    st.sampled_from([CHINESE, " ".join(ENGLISH)]),
    st.integers(0, 20_000),
    st.integers(1, 40),
)


@pytest.fixture(scope="module", params=["qwen", "llama", "t5"])
def built(request):
    """It has tokens of several Han characters, and of parts of one."""
    return stored.load(request.getfixturevalue(f"on_{request.param}")[1200])


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_a_near_vocabulary_cuts_its_pieces_as_the_whole_one_does(built, texts):
    pieces = [built.piece(text.encode()) for text in texts]
    near = built.near(pieces)
    assert len(near.tokens) < len(built.tokens)
    assert list(map(near.symbols, pieces)) == list(map(built.symbols, pieces))
    assert built.parts_of_all(spelled := list(map(str.encode, texts))) == list(map(built.parts, spelled))


@pytest.fixture(scope="module")
def stock(qwen_style):
    return loading.read(qwen_style)


@given(st.lists(TEXTS.map(lambda text: text[:4]) | st.text("哈a '，", min_size=1, max_size=6), min_size=1, max_size=4))
def test_candidates_that_start_from_their_symbols_are_reached(stock, texts):
    codes, merges = {}, Merges([])
    for text in texts:
        symbols = stock.symbols(stock.piece(text.encode()))
        merges.admit(
            "".join(codes.setdefault(symbol, chr(0x20000 + len(codes))) for symbol in symbols), lambda _: False
        )
    names = {code: symbol for symbol, code in codes.items()}
    candidates = [[names[each] for each in code] for code in merges.order]
    pieces = list(map("".join, candidates))
    assume(pieces and stock.taken.isdisjoint(pieces) and starts_from(stock, candidates))
    assert not unreachable(stock.graft([Learned(piece, order=at) for at, piece in enumerate(pieces)]), pieces)


@pytest.mark.parametrize(
    ("text", "starts"), [("心肌炎", True), ("，心肌", True), ("心肌，", False), ("of the", False), ("e\u0301", False)]
)
def test_a_candidate_must_be_one_pre_token(stock, text, starts):
    assert starts_from(stock, [stock.symbols(stock.piece(text.encode()))]) == starts


def test_a_candidate_must_have_the_stocks_own_symbols_and_no_added_token(stock):
    assert starts_from(stock, [symbols := stock.symbols("Ġtheqz")])
    assert not starts_from(stock, [list("Ġtheqz")])
    assert not starts_from(add_specials(stock, [Special("eqz", kind="user_defined")], 0), [symbols])


@given(st.text("a 的一心é🙂", min_size=1, max_size=12), st.data())
def test_no_token_spans_a_seam(text, data):
    whole = text.encode()
    edges = st.integers(0, len(whole))
    spans = data.draw(st.lists(st.tuples(edges, edges), max_size=4))
    seams = np.flatnonzero(Seams(whole[start:end] for start, end in spans).within(whole))
    assert not any(start < seam < end for start, end in spans for seam in seams)


def test_chinese_is_cut_where_no_token_spans():
    text = "心肌的心肌炎".encode()
    cuts = np.flatnonzero(Seams(["心肌".encode(), "肌炎".encode()]).within(text))
    assert [text[start:end].decode() for start, end in pairwise([0, *cuts, None])] == ["心肌", "的", "心肌炎"]


def test_chinese_in_parts_has_the_real_ids(on_qwen):
    tokenizer, lines = stored.load(on_qwen[1200]), CHINESE.split("\n")
    ids, _ = stream(tokenizer)(lines)
    assert ids[ids != len(tokenizer.tokens)].tolist() == [id for each in tokenizer.encode(lines) for id in each]


@pytest.mark.parametrize("written", [list, " ".join])
def test_a_base_that_is_read_abridged_keeps_every_merge(qwen_style, tmp_path, monkeypatch, written):
    monkeypatch.setattr(abridging, "_KEPT", 10)
    file = shutil.copytree(qwen_style, tmp_path / "base") / "tokenizer.json"
    spec = json.loads(file.read_bytes())
    spec["model"]["merges"] = list(map(written, spec["model"]["merges"]))
    file.write_text(json.dumps(spec))
    read, own = loading.read(file.parent), Tokenizer.from_file(str(file))
    assert len(read.merges) == len(spec["model"]["merges"]) > 10
    assert read.encode(ENGLISH) == [each.ids for each in own.encode_batch(ENGLISH)]


def test_the_stock_is_parsed_again_when_its_files_change(on_qwen, tmp_path):
    folder = shutil.copytree(on_qwen[300], tmp_path / "stock")
    first = stored.load_stock(folder)
    assert stored.load_stock(on_qwen[300]) is first
    shutil.copy2(on_qwen[1200] / "tokenizer.json", folder)
    assert stored.load_stock(folder).tokens == stored.load(on_qwen[1200]).tokens != first.tokens


def test_a_result_that_begins_as_the_stock_does_is_read_whole(on_qwen, removing):
    swept, sizes = removing("qwen", "replace")
    stored.load_stock(on_qwen.results / ".work/stock")
    for folder in (on_qwen[300], on_qwen.results / ".work/stock", swept[sizes[0]]):
        written = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        assert list(stored.load(folder).ids.items()) == list(written.items())


def test_a_folder_whose_json_was_indented_saves_as_the_clean_one_does(on_qwen, tmp_path):
    file = shutil.copytree(on_qwen[300], tmp_path / "indented") / "tokenizer.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()), indent=2, ensure_ascii=False), "utf-8")
    for name, source in (("a", on_qwen[300]), ("b", file.parent)):
        append(source, ["<new>"], tmp_path / name, "user_defined")
    assert read_folder(tmp_path / "a") == read_folder(tmp_path / "b")

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow
import pytest
from conftest import DATA, build
from helpers import contents, manifest, saved
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from xopen import xopen

from tokgraft.corpus.readers import read_documents
from tokgraft.corpus.reservoir import Document, Reservoir
from tokgraft.errors import TokgraftError
from tokgraft.settings import Source
from tokgraft.text import MAX_DOCUMENT

LINES = ['心肌, "缺血"', " a;b\tc ", "x\u2028y"]
PLAIN = "\n".join(LINES).encode()


def table(documents, header="text", **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([["id", header], [], *enumerate(documents), ["", ""]])
    return out.getvalue()


def json_lines(documents, key="text"):
    return "".join(json.dumps({"id": float("nan"), key: document}) + "\r\n\r\n" for document in documents)


def read(tmp_path, name, data, **options):
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return [text for text in read_documents(tmp_path / name, Source(name, **options)) if text.strip()]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("a.txt", b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n\r\n"), {}),
        ("a.txt", PLAIN.replace(b"\n", b"\r"), {}),
        ("a.txt", PLAIN.decode().encode("utf-16"), {}),
        ("a.txt", PLAIN.decode().encode("gb18030"), {"encoding": "gb18030"}),
        ("a.TXT.GZ", gzip.compress(PLAIN, mtime=0), {}),
        ("a.txt.bz2", bz2.compress(PLAIN), {}),
        ("a.jsonl.xz", lzma.compress(json_lines(LINES).encode()), {}),
        ("a.JSON", "\ufeff" + json_lines(LINES, "TEXT"), {}),
        ("a.dat", json_lines(LINES, "body"), {"format": "jsonl", "column": "body"}),
        ("a.CSV", "\ufeff" + table(LINES, " Text"), {}),
        ("a.csv", table(LINES, delimiter=";"), {"delimiter": ";"}),
        ("a.tsv", table(LINES, delimiter="\t").encode("utf-16"), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_as_users_save_it(tmp_path, name, data, options):
    assert read(tmp_path, name, data, **options) == LINES


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"one\ntwo\n" + "心肌".encode("gb18030"), r"a.txt, line 3: .* encoding: gb18030"),
        ("a.txt", "one".encode("utf-16-le"), "UTF-16 without a BOM"),
        ("a.txt.gz", gzip.compress(PLAIN * 50, mtime=0)[:-20], "truncated"),
        ("a.txt.xz", lzma.compress(PLAIN)[:-9], "truncated"),
        ("a.txt.gz", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b\n', "line 2: not a JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"body": "b"}\n', "line 2: no columns named 'text' among 'body'"),
        ("a.jsonl", '{"text": ["a"]}\n', "line 1: the text is of type list"),
        ("a.jsonl", '{"text": "\\ud83d"}\n', "half of a surrogate pair"),
        ("a.csv", table(["a"], delimiter=";"), "`delimiter`"),
        ("a.csv", "My export\n" + table(LINES), "title above the header"),
        ("a.csv", "id,text\n1,a, b\n", "line 2: 3 fields"),
        ("a.tsv", 'id\ttext\n1\t"a" b\n', "quoted: false"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_bad_input_names_its_cause(tmp_path, name, data, message):
    with pytest.raises(TokgraftError, match=message):
        read(tmp_path, name, data)


def test_the_document_limit(tmp_path):
    with pytest.raises(TokgraftError, match="line 2: a document may hold at most"):
        read(tmp_path, "a.txt", b"a\n" + b"b" * (MAX_DOCUMENT + 1))


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff"), min_size=1).filter(str.strip)))
def test_tables_keep_any_document(tmp_path_factory, documents):
    folder = tmp_path_factory.getbasetemp()
    assert read(folder, "any.csv", table(documents)) == read(folder, "any.jsonl", json_lines(documents)) == documents


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 500)), max_size=60), st.integers(1, 5))
def test_a_sample_of_samples_is_the_sample_of_the_whole(entries, parts):
    documents = [Document(priority, 0, row, size, "") for row, (priority, size) in enumerate(entries)]
    whole, joined = Reservoir(0.002), Reservoir(0.002)
    whole.extend(documents)
    for start in range(parts):
        part = Reservoir(0.002)
        part.extend(documents[start::parts])
        joined.extend(part.documents())
    assert joined.documents() == whole.documents()


def test_every_format_gives_the_same_tokenizer(tmp_path, llama_style, on_llama):
    documents = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    data = tmp_path / "我的 data"
    data.mkdir()
    (data / "1.CSV").write_bytes(table(documents[:50], "TEXT").encode("utf-8-sig"))
    parquet.write_table(pyarrow.table({"text": [*documents[50:100], None]}), data / "2.parquet")
    with xopen(data / "3.jsonl.zst", "wb", threads=0) as file:
        file.write(json_lines(documents[100:150]).encode())
    (data / "4.txt").write_bytes("\r\n".join(documents[150:]).encode("utf-16"))
    folder = build(tmp_path, base=llama_style, corpus=data, new_tokens=300, special_tokens=["<|tool|>"])[300]
    assert contents(folder) == contents(on_llama[300])
    (counts,) = manifest(folder)["corpus"]["sources"].values()
    assert counts["sampled"]["documents"] + counts["heldout"]["documents"] == len(documents)
    assert counts["dropped_as_empty"]["documents"] == 2 + 1 + 50


def test_a_glob_leaves_the_heldout_file_out(tmp_path, llama_style):
    saved(tmp_path / "data/train.txt", "心肌缺血")
    saved(tmp_path / "data/test.txt", "血压升高")
    done = build(tmp_path, base=llama_style, corpus="data/*.txt", heldout="data/test.txt", new_tokens=50)
    sources = manifest(done[50])["corpus"]["sources"]
    assert sources["data/*.txt"]["read"]["documents"] == sources["data/test.txt"]["heldout"]["documents"] == 1


def test_an_empty_corpus(tmp_path):
    assert (
        "`corpus` is empty" in build(tmp_path, corpus=saved(tmp_path / "c.txt", "", " "), new_tokens=5, ok=False).output
    )

"""JSON arrays, Arrow, workbooks and archives; and files that are none of these."""

import gzip
import io
import json
import tarfile
import tracemalloc
import unicodedata
import zipfile
from unittest import mock

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather, parquet
from support.builds import build
from support.folders import contents, saved
from support.real_datasets import datasets
from support.texts import DATA

from tokgraft.config.groups import Segmenter
from tokgraft.config.sources import Source
from tokgraft.corpus import archives, shards, tables
from tokgraft.corpus.readers import read_all, read_documents
from tokgraft.errors import TokgraftError
from tokgraft.planning.inputs import Inputs
from tokgraft.stages.segment import segment

TEXTS = ['心肌, "缺血"', "two\nlines", "42"]
ARRAY = json.dumps([{"id": 2**70, "score": float("nan"), "text": text} for text in TEXTS], indent=1).encode()


def read(path, **options):
    return read_all(Inputs(path.with_name("memory")).files("corpus", [Source(str(path), **options)]))


def packed(path, files):
    if path.suffix == ".zip" or path.suffix == ".docx":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")).filter(str.strip)),
    st.booleans(),
    st.integers(2, 40),
)
def test_a_json_array_keeps_any_document_wherever_reading_pauses(tmp_path_factory, documents, bare, chunk):
    path = tmp_path_factory.getbasetemp() / "any.json"
    items = documents if bare else [{"text": text, "n": [float("-inf"), 1.5e-9, None]} for text in documents]
    path.write_text("\n" + json.dumps(items, ensure_ascii=bare), "utf-16")
    with mock.patch("tokgraft.util.text._CHUNK", chunk):
        assert list(read_documents(path, Source(""))) == documents


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('["a",\n"b"\n"c"]', "line 3: not valid JSON"),
        ('["a",]', "not valid JSON"),
        ('["a"]\n["b"]', "not valid JSON"),
        ('["a", "\\ud83d"]', "item 2: the text holds half of a surrogate pair"),
        ("[1]", "item 1: the text is of type int"),
    ],
)
def test_a_broken_json_array(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(TokgraftError, match=message):
        read(tmp_path / "a.json")


def test_a_saved_data_set_is_read_without_what_was_computed_from_it(tmp_path):
    datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": TEXTS})).save_to_disk(tmp_path / "saved")
    datasets.load_from_disk(tmp_path / "saved").map(lambda row: {"text": "mapped"})
    assert list(tmp_path.glob("saved/train/cache-*"))
    assert read(tmp_path / "saved") == TEXTS
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.glob("saved/**/*.*")}
    assert read(packed(tmp_path / "a.tar.gz", files)) == TEXTS


def test_a_test_split_in_the_corpus_is_noted(tmp_path):
    for name in ("train", "test"):
        saved(tmp_path / f"data/{name}-0.txt", name)
    inputs, corpus = Inputs(tmp_path / "memory"), [Source(str(tmp_path / "data"))]
    inputs.files("corpus", corpus, without=inputs.files("heldout", [Source(str(tmp_path / "data/test-*"))]))
    assert not inputs.notes
    inputs.files("corpus", corpus)
    assert "has a test split" in inputs.notes[0]


def test_feather(tmp_path):
    feather.write_feather(pyarrow.table({"n": [1, 2, 3], "text": TEXTS}), tmp_path / "part-0", chunksize=2)
    assert read(tmp_path / "part-0") == TEXTS


def test_a_workbook_is_read_sheet_by_sheet(tmp_path, caplog):
    first = [[], [None, "Text"], [1, TEXTS[0]], [2], [3, "two_x000D_\nlines"]]
    path = workbook(tmp_path / "a.xlsx", one=first, about=[["Made in May"]], two=[["text"], [42]])
    assert read(path) == TEXTS
    assert "The sheet about of" in caplog.text
    with pytest.raises(TokgraftError, match="sheet one, row 2: no columns named 'body' among '', 'Text'"):
        read(path, column="body")


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.tgz"])
def test_an_archive_reads_as_its_folder(tmp_path, name, caplog):
    parquet.write_table(pyarrow.table({"text": ["c"]}), table := io.BytesIO())
    files = {"d/3.parquet": table.getvalue(), "d/1.json": ARRAY, "./d/2.txt.gz": gzip.compress(b"b"), "../0.txt": b"a"}
    files |= {"__MACOSX/d/._1.json": b"\0", "d/.DS_Store": b"\0", "README.md": b"About", "d/a.png": b"\0"}
    assert read(packed(tmp_path / name, files)) == ["a", *TEXTS, "b", "c"]
    assert "README.md, d/a.png." in caplog.text
    with pytest.raises(TokgraftError, match=f"{name}/b.jsonl, line 2: not a JSON object"):
        read(packed(tmp_path / name, {"b.jsonl": b'{"text": "a"}\n{'}))
    with pytest.raises(TokgraftError, match="`column` has no effect"):
        read(packed(tmp_path / name, {"b.txt": b"a"}), column="body")
    with pytest.raises(TokgraftError, match=r"no text data, only files such as a\.pdf"):
        read(packed(tmp_path / name, {"a.pdf": b"a"}))


def test_an_archive_beside_other_data_is_left_out(tmp_path):
    (tmp_path / "data").mkdir()
    packed(tmp_path / "data/a.zip", {"a.txt": b"packed"})
    assert read(tmp_path / "data") == ["packed"]
    saved(tmp_path / "data/a.txt", "unpacked")
    inputs = Inputs(tmp_path / "memory")
    assert read_all(inputs.files("corpus", [Source(str(tmp_path / "data"))])) == ["unpacked"]
    assert "a.zip" in inputs.notes[0]


def test_an_archive_past_the_limit_is_refused_by_its_headers(tmp_path, monkeypatch):
    entry = tarfile.TarInfo("a.txt")
    entry.size = archives.MAX_BYTES + 1
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(entry.tobuf()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "a")
        archive.getinfo("a.txt").file_size = archives.MAX_BYTES + 1
    for name in ("a.tar.gz", "a.zip"):
        with pytest.raises(TokgraftError, match="too large: an archive may hold 4 GB"):
            read(tmp_path / name)
    monkeypatch.setattr(tables, "MAX_WORKBOOK", 1000)
    with pytest.raises(TokgraftError, match="too large: a workbook"):
        read(workbook(tmp_path / "a.xlsx", one=[["text"]]))


@pytest.mark.parametrize("name", ["a.json", "a.zip", "a.tar.gz", "a.xlsx", "a.arrow"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    texts, path = [str(number**5) for number in range(500)], tmp_path / name
    if name == "a.json":
        path.write_text(json.dumps(texts))
    elif name == "a.xlsx":
        workbook(path, one=[["text"], *zip(texts)])
    elif name == "a.arrow":
        feather.write_feather(pyarrow.table({"text": texts}), path)
    else:
        packed(path, {"a.txt": "\n".join(texts).encode()})
    assert read(path) == texts
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(TokgraftError, match=r"truncated|not valid JSON"):
        read(path)


@pytest.mark.parametrize("name", ["a.{}", "a", "a.txt", "a.csv", "a.json", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("kind", ["pdf", "docx", "jpg"])
def test_a_file_of_another_kind_is_named(tmp_path, name, kind):
    document = packed(tmp_path / "b.docx", {"[Content_Types].xml": b"<Types/>", "word/document.xml": b"<a/>"})
    data = {"pdf": b"%PDF-1.4\n1 0 obj\n", "docx": document.read_bytes(), "jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0"}
    (path := tmp_path / name.format(kind)).write_bytes(data[kind])
    with pytest.raises(TokgraftError, match=f"is a .*{kind.upper()}.*, not text"):
        read(path)


@pytest.mark.parametrize("name", ["a.json", "a.zip", "a.tar.gz", "a.parquet"])
def test_memory_does_not_follow_the_file(tmp_path, name):
    texts, path = [f"{number} " + "word " * 20_000 for number in range(400)], tmp_path / name
    if name == "a.parquet":
        parquet.write_table(pyarrow.table({"text": texts}), path, write_batch_size=1)
    elif name == "a.json":
        path.write_text(json.dumps(texts))
    else:
        packed(path, {"a.txt": "\n".join(texts).encode()})
    tracemalloc.start()
    size = sum(map(len, read_documents(path, Source(""))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == sum(map(len, texts))
    assert peak < size / 2


def test_the_new_forms_give_the_same_tokenizer(tmp_path, llama_style, on_llama):
    texts = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    datasets.Dataset.from_dict({"a": [{"b": text} for text in texts[:40]]}).save_to_disk(tmp_path / "saved")
    workbook(tmp_path / "a.xlsx", one=[["text", "none"], *zip(texts[40:80])])
    chats = [{"messages": [{"role": "user", "content": text}]} for text in texts[80:120]]
    packed(tmp_path / "a.zip", {"a.json": json.dumps(chats).encode()})
    packed(tmp_path / "a.tgz", {"2.txt": "\n".join(texts[150:]).encode(), "1.txt": "\n".join(texts[120:150]).encode()})
    corpus = [{"path": "saved", "column": "a.b"}, {"path": "a.xlsx", "column": ["text", "none"]}, "a.zip", "a.tgz"]
    done = build(tmp_path, base=llama_style, corpus=corpus, new_tokens=300, special_tokens=["<|tool|>"])
    assert contents(done[300]) == contents(on_llama[300])


@pytest.mark.parametrize(
    ("base", "form", "warned"), [("on_qwen", "NFD", True), ("on_qwen", "NFC", False), ("on_t5", "NFD", False)]
)
def test_decomposed_text_gets_a_warning_unless_the_base_composes_it(tmp_path, request, caplog, base, form, warned):
    texts = [unicodedata.normalize(form, text) for text in ("Tiếng Việt", "한국어", "plain")]
    shards.save(tmp_path / "shard", [shards.Passage("", 1, texts, [(0, 1), (1, 1), (2, 1)])])
    segment(tmp_path / "shard", request.getfixturevalue(base)[300], tmp_path / "cut", Segmenter(), [], [])
    assert ("decomposed (NFD)" in caplog.text) == warned

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from support.builds import build
from support.folders import contents, saved
from support.texts import DATA
from xopen import xopen

from tokgraft.config.sources import InputFile, Source
from tokgraft.corpus.dictionary import read_dictionary, read_terms
from tokgraft.corpus.readers import read_documents
from tokgraft.corpus.reservoir import Document, Reservoir
from tokgraft.errors import TokgraftError
from tokgraft.planning.inputs import Inputs
from tokgraft.util.text import MAX_DOCUMENT

LINES = ['心肌, "缺血"', " a;b\tc ", "x\u2028y"]
PLAIN = "\n".join(LINES).encode()


def table(documents, header="text", **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([["id", header], [], *enumerate(documents), ["", ""]])
    return out.getvalue()


def json_lines(documents, key="text"):
    return "".join(json.dumps({"id": float("nan"), key: document}) + "\r\n\r\n" for document in documents)


def statistics(done):
    return json.loads((done.results / ".work/statistics.json").read_text("utf-8"))["sources"]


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
        ("a.jsonl", json.dumps([{"text": line} for line in LINES], indent=2), {}),
        ("a.dat", json_lines(LINES, "body"), {"format": "jsonl", "column": "body"}),
        ("a.CSV", "\ufeff" + table(LINES, " Text"), {}),
        ("a.csv", table(LINES, delimiter=";"), {"delimiter": ";"}),
        ("a.csv", table(LINES, delimiter=";"), {}),
        ("a.csv", "sep=|\n" + table(LINES, delimiter="|"), {}),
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
        ("a.csv", table(["a"], delimiter="|"), "`delimiter`"),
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
    done = build(tmp_path, base=llama_style, corpus=data, new_tokens=300, special_tokens=["<|tool|>"])
    assert contents(done[300]) == contents(on_llama[300])
    (counts,) = statistics(done).values()
    assert counts["sampled"]["documents"] + counts["heldout"]["documents"] == len(documents)
    assert counts["dropped_as_empty"]["documents"] == 2 + 1 + 50


def test_a_glob_leaves_the_heldout_file_out(tmp_path, llama_style):
    saved(tmp_path / "data/train.txt", "心肌缺血")
    saved(tmp_path / "data/test.txt", "血压升高")
    done = build(tmp_path, base=llama_style, corpus="data/*.txt", heldout="data/test.txt", new_tokens=50)
    sources = statistics(done)
    assert sources["data/*.txt"]["read"]["documents"] == sources["data/test.txt"]["heldout"]["documents"] == 1


def test_an_empty_corpus(tmp_path):
    assert (
        "`corpus` is empty" in build(tmp_path, corpus=saved(tmp_path / "c.txt", "", " "), new_tokens=5, ok=False).output
    )


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "data/en.txt", "heart")
    saved(tmp_path / "data/more/id.txt", "jantung")
    saved(tmp_path / "pairs/a.csv", "en,zh", "heart,心")
    return Inputs(tmp_path / "memory.json")


def texts(files):
    return sorted((text, file.source.weight) for file in files for text in read_documents(file.path, file.source))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([Source("pairs/a.csv", column="en"), Source("pairs/a.csv", column="zh")], [("heart", 1), ("心", 1)]),
        ([Source("pairs", column="en"), Source("pairs/a.csv", 2, column="zh")], [("heart", 1), ("心", 2)]),
        ([Source("pairs"), Source("pairs/a.csv", column="zh")], [("心", 1)]),
        ([Source("data/"), Source("data/more/id.txt", 5)], [("heart", 1), ("jantung", 5)]),
        ([Source("data", 2), Source("data/m*", 5)], [("heart", 2), ("jantung", 5)]),
        ([Source("data/more"), Source("./data/more/id.txt", 5)], [("jantung", 5)]),
        ([Source("data/en.txt"), Source("data/en.txt")], [("heart", 1)]),
    ],
)
def test_case_49_every_entry_counts(inputs, sources, expected, order):
    assert texts(inputs.files("corpus", sources[::order])) == expected


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([Source("data/en.txt"), Source("data/en.txt", 5)], "both cover data/en.txt"),
        ([Source("data"), Source("data/**/*.txt", 5)], "both cover"),
        ([Source("data", column="body")], "`column` has no effect on data, which is read as text"),
        ([Source("data/en.txt", delimiter=";")], "`delimiter` has no effect"),
        ([Source("data/en.txt", quoted=False)], "`quoted` has no effect"),
    ],
)
def test_case_49_an_entry_that_cannot_count_is_refused(inputs, sources, message):
    with pytest.raises(TokgraftError, match=message):
        inputs.files("corpus", sources)


def test_case_49_an_entry_that_is_also_held_out(inputs):
    heldout = inputs.files("heldout", [Source("data/en.txt"), Source("pairs/a.csv", column="en")])
    corpus = inputs.files("corpus", [Source("data/en.txt"), Source("pairs/a.csv", column="zh")], without=heldout)
    assert texts(corpus) == [("心", 1)]
    assert inputs.notes == ["data/en.txt is in `heldout` too, so it is left out of `corpus`."]


@pytest.mark.parametrize("name", ["a.jl", "a.jsonlines", "a.txt", "part-00000", "a.jsonl.1"])
def test_case_50_json_lines_under_any_name(tmp_path, name):
    assert read(tmp_path, name, "\n" + json_lines(LINES)) == LINES
    assert read(tmp_path, name + ".gz", gzip.compress(json_lines(LINES, "body").encode()), column="body") == LINES
    assert read(tmp_path, name, '{"text": "a"}', format="text") == ['{"text": "a"}']


def test_case_50_parquet_under_any_name(tmp_path):
    parquet.write_table(pyarrow.table({"text": LINES}), tmp_path / "part-00000")
    assert list(read_documents(tmp_path / "part-00000", Source("part-00000"))) == LINES


@pytest.mark.parametrize(
    "data", [json_lines(LINES, "body"), json.dumps([{"text": "a"}], indent=2), table(LINES), "id\ttext\n1\ta"]
)
def test_case_50_other_structure_in_a_text_file_asks_for_the_format(tmp_path, data):
    with pytest.raises(TokgraftError, match="format: text"):
        read(tmp_path, "a.txt", data)


def listed(tmp_path, name, *lines, **options):
    return InputFile(tmp_path / name, "", Source(saved(tmp_path / name, *lines), **options))


def test_case_51_a_glossary_gives_its_terms(tmp_path):
    terms = ["心肌", "C#", "Windows 11"]
    assert read_terms(listed(tmp_path, "a.txt", "# Terms", "心肌\t120", "", " C#  # a language", "Windows 11")) == terms
    assert read_terms(listed(tmp_path, "a.csv", "Term,n", *(f"{term},3" for term in terms), column="term")) == terms
    assert read_terms(listed(tmp_path, "a.csv", "#if", "a, b", "c, d", format="text")) == ["#if", "a, b", "c, d"]
    assert read_dictionary(listed(tmp_path, "a.txt", "# Words", "心肌\t9\tn", "血压")) == [("心肌", 9), ("血压", None)]


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("terms.csv", ["term,count", "心肌,3"], "among 'term', 'count'. Set `column`"),
        ("terms.txt", ["term,count", "心肌,3"], "more than a term"),
        ("terms.txt", ["心肌 120 n", "血压 5"], "more than a term"),
        ("terms.txt", ["心肌、血压、心房"], "more than a term"),
        ("terms.txt", ["血压", "心肌\tmyocardium"], "line 2: .* holds a tab"),
        ("terms.txt", ["#terms", "心肌"], "line 1: is '#terms' a comment"),
        ("terms.csv", ["text", '"心肌', '血压"'], "holds a tab or a line end"),
        ("terms.zip", [""], "is an archive"),
        ("terms.txt", ["# None yet"], "holds no term"),
    ],
)
def test_case_51_a_doubtful_glossary_gets_a_message(tmp_path, name, lines, message):
    with pytest.raises(TokgraftError, match=message):
        read_terms(listed(tmp_path, name, *lines))


@pytest.mark.parametrize("pattern", ["data", "data/*"])
def test_case_52_paperwork_and_pictures_are_left_out_and_listed(inputs, tmp_path, pattern):
    for name in ("LICENSE", "README.md", "license_plates.txt"):
        saved(tmp_path / "data" / name, name)
    (tmp_path / "data/logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert [text for text, _ in texts(inputs.files("corpus", [Source(pattern)]))] == [
        "heart",
        "jantung",
        "license_plates.txt",
    ]
    assert "data/LICENSE, data/README.md, data/logo.png." in inputs.notes[0]
    assert ("README.md", 1) in texts(inputs.files("corpus", [Source(pattern), Source("data/README.md")]))
    assert "README" not in inputs.notes[1]
    for name in ("logo.png", "logo"):
        with pytest.raises(TokgraftError, match=r"is a picture \(PNG\), not text"):
            read(tmp_path, name, (tmp_path / "data/logo.png").read_bytes())


def test_case_52_a_folder_without_data_is_refused(inputs, tmp_path):
    saved(tmp_path / "empty/README.md", "To come")
    with pytest.raises(TokgraftError, match="no text data, only files such as empty/README"):
        inputs.files("corpus", [Source("empty")])
    assert texts(inputs.files("corpus", [Source("*/README.md")])) == [("To come", 1)]


def test_case_53_a_stray_quote_joins_no_rows(tmp_path):
    data = 'id\ttext\n1\t"one\n2\ttwo\n3\t5"\n'
    for stray in (data, data[:-2], 'text\n"one\ntwo\n5"\n'):
        with pytest.raises(TokgraftError, match="quoted: false"):
            read(tmp_path, "a.tsv", stray)
    assert read(tmp_path, "a.tsv", data, quoted=False) == ['"one', "two", '5"']
    assert read(tmp_path, "a.tsv", data, quoted=True) == ["one\n2\ttwo\n3\t5"]
    assert read(tmp_path, "a.tsv", table(["one\ntwo"], delimiter="\t")) == ["one\ntwo"]

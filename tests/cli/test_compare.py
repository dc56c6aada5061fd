import json

import pytest
import sentencepiece
from support.texts import DATA

from tokgraft import cli
from tokgraft.corpus import shards


@pytest.fixture
def compare(capsys):
    def run(*arguments, status=0):
        assert cli.main(["compare", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_the_figures_are_the_reports(compare, on_llama, llama_style, tmp_path):
    passages = shards.load(on_llama.results / ".work" / "heldout.msgpack", list[shards.Passage])
    text = tmp_path / "heldout.txt"
    text.write_text("\n".join(document for each in passages for document in each.documents), "utf-8")
    summary = json.loads((on_llama.results / "summary.json").read_text("utf-8"))
    expected = [summary["base"]["(all)"], *(size["sources"]["(all)"] for size in summary["sizes"])]
    found = compare(llama_style, on_llama[300], on_llama[1200], "--text", text, "--json")
    assert [{key: row[key] for key in expected[0]} for row in found] == expected


def test_counts_add_up_over_batches_and_files(compare, llama_style, tmp_path):
    lines = [f"line {number} 自己" for number in range(2500)]
    (tmp_path / "a.txt").write_text("\n\n".join(lines), "utf-8")
    (tmp_path / "b.csv").write_text("id,body\n1,心\n", "gb18030")
    processor = sentencepiece.SentencePieceProcessor(str(llama_style))
    (row,) = compare(llama_style, "--text", tmp_path / "a.txt", "--text", tmp_path / "a.txt", "--json")
    assert (row["documents"], row["tokens"]) == (5000, 2 * sum(map(len, processor.encode(lines))))
    (row,) = compare(llama_style, "--text", tmp_path / "b.csv", "--column", "body", "--encoding", "gb18030", "--json")
    assert (row["bytes"], row["tokens"]) == (3, len(processor.encode("心")))


def test_unrelated_and_lossy_tokenizers(compare, llama_style, t5_style):
    printed = compare(llama_style, t5_style, "--text", DATA / "medical-zh.txt")
    rows = {line[:15].strip(): line[15:].split() for line in printed.splitlines()}
    assert rows["Vocabulary"] == ["903", "410"]
    assert rows["New tokens"] == ["–", "–"]
    assert "[2] loses text as unknown tokens" in printed and "[1] loses" not in printed


def test_bad_text(compare, llama_style, tmp_path):
    (tmp_path / "empty.txt").write_text("\n \n")
    assert "holds no text" in compare(llama_style, "--text", tmp_path / "empty.txt", status=2)
    assert "does not exist" in compare(llama_style, "--text", tmp_path / "absent.txt", status=2)
    assert "no known encoding" in compare(llama_style, "--text", DATA / "english.txt", "--encoding", "x", status=2)

"""The commands that use a finished tokenizer: add-tokens, show, encode and decode."""

import io
import json
import os
import select
import shutil
import subprocess
import sys

import pytest
import sentencepiece
from support.builds import tokgraft
from support.texts import DATA
from transformers import AutoTokenizer

from tokgraft.cli import main
from tokgraft.util.files import read_folder

TEXT = (DATA / "medical-zh.txt").read_text("utf-8") + "\n  a  b\t\u2028c<|tool|>\n"


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command in this process. Returns what it printed, or with `ok=False` its complaint."""

    def run(*arguments, stdin=b"", ok=True):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert code == (0 if ok else 2), printed.err
        return printed.out if ok else printed.err

    return run


@pytest.fixture(params=["on_llama", "on_qwen"])
def folder(request):
    return request.getfixturevalue(request.param)[1200]


def test_encode_gives_autotokenizers_ids_and_decode_the_text(run, folder):
    encoded = run("encode", folder, stdin=TEXT.encode())
    expected = AutoTokenizer.from_pretrained(folder)(TEXT.split("\n")[:-1], add_special_tokens=False)["input_ids"]
    assert [list(map(int, line.split())) for line in encoded.splitlines()] == expected
    assert run("decode", folder, stdin=encoded.encode()) == TEXT
    assert run("decode", folder, "--skip-special-tokens", stdin=f"{expected[-1]}".encode()) == "  a  b\t\u2028c\n"


def test_lines_as_windows_saves_them_and_across_reads(run, llama_style, monkeypatch):
    expected = run("encode", llama_style, stdin="心肌\n\nthe\n".encode())
    monkeypatch.setattr("tokgraft.cli.pipe._CHUNK", 2)
    assert run("encode", llama_style, stdin="\ufeff心肌\r\n\r\nthe".encode()) == expected
    assert run("encode", llama_style, stdin="心肌\r\rthe\r".encode()) == expected


def test_encodes_options(run, llama_style):
    assert run("encode", llama_style, "--tokens", stdin=b"the</s>") == "▁the </s>\n"
    assert "</s>" not in run("encode", llama_style, "--tokens", "--split-special-tokens", stdin=b"the</s>")
    assert run("encode", llama_style, "--tokens", "--sample-alpha", 1, stdin=b"the") == "▁ t h e\n"


@pytest.mark.parametrize(
    ("command", "stdin", "complaint"),
    [
        ("encode", "a\n心肌".encode("gbk"), "line 2: not UTF-8"),
        ("encode", "a".encode("utf-16le"), "line 1: not UTF-8"),
        ("decode", b"5\n5 x", "line 2: '5 x' is not a list of ids"),
        ("decode", b"5 99999", "line 1: There is no token with id 99999"),
        ("decode", b"-1", "no token with id -1"),
    ],
)
def test_bad_input_names_its_line(run, llama_style, command, stdin, complaint):
    assert complaint in run(command, llama_style, stdin=stdin, ok=False)


def test_a_line_is_answered_before_the_input_ends(llama_style):
    command = [sys.executable, "-m", "tokgraft", "encode", llama_style, "--tokens"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"the\n")
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.readline().decode() == "▁the\n"


@pytest.mark.parametrize("arguments", [["encode"], ["decode"], ["show", "a"], ["add-tokens", "<a>", "-o", "out"]])
def test_no_command_imports_transformers(on_llama, arguments, tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = tokgraft(arguments[0], on_llama[300], *arguments[1:], cwd=tmp_path, input="5\n", env=environment, fresh=True)
    assert done.returncode == 0 and "sentencepiece" in done.stderr
    assert "transformers" not in done.stderr and "snakemake" not in done.stderr


def test_show_compares_with_the_manifests_base(run, folder):
    base, new, saved = run("show", folder, "心肌梗死\033").splitlines()
    count = len(AutoTokenizer.from_pretrained(folder).encode("心肌梗死\033", add_special_tokens=False))
    assert new.split()[:2] == ["new", str(count)] and int(base.split()[1]) > count
    assert "梗死" in new and "\\x" in base and "\033" not in new and saved.endswith("% fewer tokens")
    base, new, _ = run("show", folder, "心肌梗死", "--color", "always").splitlines()
    assert ["\033[30;42m" in line or "\033[30;102m" in line for line in (base, new)] == [False, True]


def test_show_with_a_moved_base(run, on_llama, llama_style, tmp_path):
    folder = shutil.copytree(on_llama[300], tmp_path / "copy")
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text("utf-8").replace(str(llama_style), "gone.model"), "utf-8")
    assert "--base" in run("show", folder, "心肌", ok=False)
    assert run("show", folder, "心肌", "--base", llama_style) == run("show", on_llama[300], "心肌")


def test_add_tokens_to_a_model_over_itself(run, llama_style, tmp_path):
    model = shutil.copy(llama_style, tmp_path / "my.model")
    (tmp_path / "my.vocab").write_text("old")
    old = sentencepiece.SentencePieceProcessor(str(model))
    size = len(old)
    assert run("add-tokens", model, "<sys>", "<a,b>", "-o", model) == f"{size}\t<sys>\n{size + 1}\t<a,b>\n"
    assert run("add-tokens", model, "<noise>", "--user-defined", "-o", model) == f"{size + 2}\t<noise>\n"
    new = sentencepiece.SentencePieceProcessor(str(model))
    assert new.is_control(size) and new.encode(TEXT + "<sys>") == old.encode(TEXT + "<sys>")
    assert new.encode("a<noise>")[-1] == size + 2
    assert (tmp_path / "my.vocab").read_text("utf-8").endswith("<noise>\t0\n")


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model-00001-of-00002.bin"])
def test_case_43_add_tokens_refuses_a_checkpoint(run, on_llama, tmp_path, weights):
    model = shutil.copytree(on_llama[300], tmp_path / "model")
    (model / weights).write_bytes(b"rows")
    before = read_folder(model)
    for source, output in ((model, model), (model, tmp_path / "out"), (on_llama[300], model / "tokenizer.json")):
        assert "no row for a new id" in run("add-tokens", source, "<sys>", "-o", output, "--overwrite", ok=False)
    assert read_folder(model) == before and not (tmp_path / "out").exists()


def test_case_60_add_tokens_keeps_the_users_template(run, folder, tmp_path, caplog):
    (tmp_path / "chat_template.jinja").write_text("mine")
    run("add-tokens", folder, "<sys>", "-o", tmp_path)
    assert "chat_template.jinja stays" in caplog.text
    run("add-tokens", tmp_path, "<more>", "-o", tmp_path)
    assert (tmp_path / "chat_template.jinja").read_text() == "mine"
    assert AutoTokenizer.from_pretrained(tmp_path).chat_template == "mine"


def test_case_60_add_tokens_keeps_an_unrelated_listing(run, llama_style, tmp_path):
    (tmp_path / "new.vocab").write_text("mine")
    run("add-tokens", llama_style, "<sys>", "-o", tmp_path / "new.model")
    assert (tmp_path / "new.vocab").read_text() == "mine"


@pytest.mark.parametrize("name", ["mapping.json", "tokenizer.vocab", "added_tokens.json", "tokenizer_config.json"])
def test_case_60_add_tokens_replaces_no_file_that_only_shares_a_name(run, on_llama, tmp_path, name):
    (tmp_path / name).write_text("{}")
    assert name in run("add-tokens", on_llama[300], "<sys>", "-o", tmp_path, ok=False)
    assert read_folder(tmp_path) == {name: b"{}"}


def test_add_tokens_to_a_built_folder_leaves_nothing_stale(run, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    old = AutoTokenizer.from_pretrained(folder)
    size = len(old)
    run("add-tokens", copy, "<sys>", "-o", copy)
    run("add-tokens", copy / "tokenizer.json", "心肌梗死X", "--user-defined", "-o", copy / "tokenizer.json")
    new = AutoTokenizer.from_pretrained(copy)
    assert new.get_vocab() == old.get_vocab() | {"<sys>": size, "心肌梗死X": size + 1}
    assert new.encode(TEXT + "<sys>") == old.encode(TEXT + "<sys>") and size + 1 in new.encode("a心肌梗死X")

    *rows, control, defined = json.loads((copy / "mapping.json").read_bytes())["rows"]
    assert rows == json.loads((folder / "mapping.json").read_bytes())["rows"]
    assert control == {"id": size, "token": "<sys>", "base_ids": []}
    assert old.decode(defined["base_ids"]) == "心肌梗死X" and max(defined["base_ids"]) < rows[0]["id"]
    assert read_folder(copy).keys() == read_folder(folder).keys() - {"manifest.json"}
    assert all(listing.read_text("utf-8").count("\n") == size + 2 for listing in copy.glob("*.vocab"))


def test_a_control_token_with_unknown_characters_stays_out_of_text(run, scratch_unigram, tmp_path):
    run("add-tokens", scratch_unigram[2000], "<sys>", "[|龘|]", "-o", tmp_path)
    old, new = (AutoTokenizer.from_pretrained(each) for each in (scratch_unigram[2000], tmp_path))
    assert "<" not in old.get_vocab()
    assert new.encode("the<sys> [|龘|]") == old.encode("the<sys> [|龘|]")


def test_overwriting_leaves_nothing_of_the_other_tokenizer(run, scratch_unigram, on_qwen, tmp_path):
    run("add-tokens", scratch_unigram[2000], "<sys>", "-o", tmp_path)
    assert (tmp_path / "vocab.txt").read_bytes() == (scratch_unigram[2000] / "vocab.txt").read_bytes()
    assert "--overwrite" in run("add-tokens", on_qwen[300], "<sys>", "-o", tmp_path, ok=False)
    run("add-tokens", on_qwen[300], "<sys>", "-o", tmp_path, "--overwrite")
    assert read_folder(tmp_path).keys() == {"mapping.json", "tokenizer.json", "tokenizer_config.json"}


@pytest.mark.parametrize(
    ("tokens", "complaint"),
    [
        (["<new>", "</s>"], "exists already, with id 2"),
        (["<new>", "<new>"], "twice"),
        (["a b"], "whitespace"),
        ([""], "empty"),
        (["龘"], "can't keep"),
    ],
)
def test_refused_tokens_change_nothing(run, on_llama, tmp_path, tokens, complaint):
    copy = shutil.copytree(on_llama[300], tmp_path / "copy")
    assert complaint in run("add-tokens", copy, *tokens, "-o", copy, ok=False)
    assert read_folder(copy) == read_folder(on_llama[300])


def test_a_kept_version_is_never_altered(run, on_llama, tmp_path):
    versions = shutil.copytree(on_llama.results / "versions", tmp_path / "versions")
    kept = next(versions.iterdir())
    before = read_folder(kept)
    (tmp_path / "link").symlink_to(kept)
    for output in (kept, kept / "tokenizer.model", kept / "new.model", tmp_path / "link"):
        assert "kept versions" in run("add-tokens", kept, "<sys>", "-o", output, "--overwrite", ok=False)
    run("add-tokens", kept, "<sys>", "-o", tmp_path / "out")
    assert read_folder(kept) == before

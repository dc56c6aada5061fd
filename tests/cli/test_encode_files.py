import json
import shutil

import pytest
from support.builds import tokgraft
from support.folders import auto, saved
from support.real_datasets import datasets
from support.texts import DATA

LINES = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
CHATS = [[{"role": "user", "content": line[:9]}, {"role": "assistant", "content": line[9:]}] for line in LINES[:30]]


def encoded(folder, *arguments):
    done = tokgraft("encode", *arguments, "--output", "ids.parquet", cwd=folder)
    assert done.returncode == 0, done.stderr
    data = datasets.load_dataset("parquet", data_files=str(folder / "ids.parquet"), cache_dir=folder / "cache")
    return list(data["train"]["input_ids"])


def test_each_family_gives_the_ids_of_transformers(tmp_path, toy):
    folder = toy[1][300]
    saved(tmp_path / "a.txt", "", *LINES)
    assert encoded(tmp_path, folder, "a.txt", "--add-special-tokens") == auto(folder)(LINES).input_ids


def test_many_batches_keep_their_order_and_end_with_eos(tmp_path, on_qwen):
    texts = [f"{number} {line}" for number in range(60) for line in LINES]
    saved(tmp_path / "data/1.txt", *texts[:999])
    saved(tmp_path / "data/2.jsonl", *(json.dumps({"text": text}) for text in texts[999:]))
    assert sum(map(len, texts)) > 750_000
    expected = [[*ids, 902] for ids in auto(on_qwen[300])(texts).input_ids]
    assert encoded(tmp_path, on_qwen[300], "data", "--eos", "--cores", 3) == expected


def test_eos_is_not_doubled_and_works_on_a_stream(on_t5):
    done = tokgraft("encode", on_t5[300], "--eos", "--add-special-tokens", input="the heart\n")
    assert list(map(int, done.stdout.split())) == auto(on_t5[300])("the heart").input_ids


def test_chats_get_the_ids_of_apply_chat_template(tmp_path, on_qwen):
    records = [{"messages": chat, "text": "not this"} for chat in CHATS[:15]]
    records += [
        {"instruction": user["content"], "input": "", "output": answer["content"]} for user, answer in CHATS[15:]
    ]
    (tmp_path / "a.json").write_text(json.dumps(records))
    expected = auto(on_qwen[300]).apply_chat_template(CHATS, return_dict=True)["input_ids"]
    assert encoded(tmp_path, on_qwen[300], "a.json", "--chat-template") == expected
    assert "without roles" in tokgraft("encode", on_qwen[300], "a.json", "-o", "ids.parquet", cwd=tmp_path).stderr


def test_tools_and_their_calls_reach_the_template(tmp_path, on_qwen):
    folder = shutil.copytree(on_qwen[300], tmp_path / "tokenizer")
    saved(folder / "chat_template.jinja", "{{ tools | tojson }}{{ messages[0].tool_calls | tojson }}")
    calls = [{"type": "function", "function": {"name": "dose", "arguments": {"mg": 0.5}}}]
    record = {"messages": [{"role": "assistant", "tool_calls": calls}], "tools": [{"name": "dose"}]}
    (tmp_path / "a.json").write_text(json.dumps([record]))
    expected = auto(folder).apply_chat_template(record["messages"], record["tools"], return_dict=True)["input_ids"]
    assert encoded(tmp_path, folder, "a.json", "--chat-template") == [expected]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.txt", "add `--output ids.parquet`"),
        ("--chat-template", "is for files"),
        ("a.txt -o ids.parquet --chat-template", "a.txt, record 1 is no chat"),
        ("a.txt -o ids.parquet --chat-template --eos", "Leave --eos out"),
        ("picture.jsonl -o ids.parquet --chat-template", "record 1 has a part of type 'image'"),
        ("a.txt broken.jsonl -o ids.parquet", "broken.jsonl, line 1"),
        ("empty.txt -o ids.parquet", "hold no text"),
        ("mine.parquet -o mine.parquet", "holds something else than ids"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(tmp_path, on_qwen, arguments, message):
    saved(tmp_path / "a.txt", "text")
    saved(tmp_path / "empty.txt", " ")
    saved(tmp_path / "broken.jsonl", "{")
    saved(tmp_path / "picture.jsonl", json.dumps({"messages": [{"role": "user", "content": [{"type": "image"}]}]}))
    datasets.Dataset.from_dict({"text": ["a"]}).to_parquet(tmp_path / "mine.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = tokgraft("encode", on_qwen[300], *arguments.split(), cwd=tmp_path, input="")
    assert done.returncode == 2
    assert message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_what_the_tokenizer_lacks(tmp_path, on_bert):
    for flag, message in (("--eos", "has no EOS token"), ("--chat-template", "has no chat template")):
        assert (
            message in tokgraft("encode", on_bert[300], DATA / "english.txt", flag, "-o", tmp_path / "a.parquet").stderr
        )


def test_a_turn_that_the_template_would_drop_is_refused(tmp_path, on_qwen):
    folder = shutil.copytree(on_qwen[300], tmp_path / "tokenizer")
    saved(folder / "chat_template.jinja", "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}")
    turns = [{"from": "human", "value": "Dose?"}, {"from": "function_call", "value": "dose()"}]
    saved(tmp_path / "a.jsonl", json.dumps({"conversations": turns}))
    done = tokgraft("encode", folder, "a.jsonl", "--chat-template", "-o", "ids.parquet", cwd=tmp_path)
    assert "drops the turn of 'function_call'" in done.stderr


def test_a_pipe_is_read_once(tmp_path, on_qwen):
    command = "encode", on_qwen[300], "/dev/stdin", "-o", tmp_path / "ids.parquet"
    assert "Name its format" in tokgraft(*command, input="a\n").stderr
    assert "2 documents" in tokgraft(*command, "--format", "json", input='{"text": "a"}\n{"text": "b"}').stderr

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builds import build
from support.folders import auto, rows, saved
from support.real_datasets import datasets

from tokgraft.config.groups import Sampling
from tokgraft.config.schema import parse
from tokgraft.config.sources import InputFile, Source
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_documents, read_records
from tokgraft.corpus.sampling import conversations
from tokgraft.errors import TokgraftError
from tokgraft.stages.ingest import ingest
from tokgraft.stages.sample import sample


def chat(*turns):
    return [{"role": role, "content": text} for role, text in turns]


MESSAGES = chat(("system", "Be brief."), ("user", "Translate.\n心肌"), ("assistant", "myocardium"))
PARTS = [{"type": "text", "text": "Translate."}, {"type": "text", "text": "心肌"}]
SHAREGPT = [{"from": "human", "value": "Translate.\r\n心肌"}, {"from": "gpt", "value": "myocardium"}]
FORMS = {
    "messages": {"id": 1, "messages": MESSAGES},
    "typed parts": {"messages": [MESSAGES[0], {"role": "user", "content": PARTS}, MESSAGES[2]]},
    "sharegpt": {"conversations": SHAREGPT, "system": "Be brief."},
    "lmsys": {"conversation": MESSAGES},
    "alpaca": {"Instruction": "Translate.", "input": "心肌", "output": "myocardium", "system": "Be brief."},
    "completion": {"prompt": MESSAGES[:2], "completion": MESSAGES[2:]},
}


def written(folder, *records):
    saved(folder / "a.jsonl", *map(json.dumps, records))
    return folder / "a.jsonl"


def messages(path, **options):
    return [record.chat.messages for record in read_records(path, Source("", **options))]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_chat_in_every_format(tmp_path, form):
    record = FORMS[form]
    (tmp_path / "a.json").write_text(json.dumps([record], indent=2))
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        cells = [value if isinstance(value, str) else json.dumps(value) for value in record.values()]
        csv.writer(file, delimiter=";").writerows([record, cells])
    data = datasets.Dataset.from_list([record], on_mixed_types="use_json")
    data.to_parquet(tmp_path / "a.parquet")
    data.save_to_disk(tmp_path / "saved")
    for path in (written(tmp_path, record), *tmp_path.glob("a.*"), *tmp_path.glob("saved/*.arrow")):
        assert messages(path) == [MESSAGES], path
        assert list(read_documents(path, Source(""))) == [message["content"] for message in MESSAGES]


def test_text_comes_before_a_chat_unless_the_chat_is_named(tmp_path):
    path = written(tmp_path, {"text": "as written", "messages": MESSAGES, "chosen": MESSAGES[1:]})
    assert list(read_documents(path, Source(""))) == ["as written"]
    assert messages(path, column="messages") == [MESSAGES]
    assert messages(path, column="chosen") == [MESSAGES[1:]]


def test_tool_calls_and_pictures_are_not_text_but_reasoning_is(tmp_path):
    turns = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:AAAA"}}, *PARTS]},
        {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [{"function": {"name": "f"}}]},
    ]
    assert list(read_documents(written(tmp_path, {"messages": turns}), Source(""))) == ["Translate.\n心肌", "Hm."]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (("title", "a.b"), ["T", "dotted"]),
        ("Pair.zh", ["心"]),
        (("pair.en", "pair.zh", "none", "none.deeper"), ["heart", "心"]),
        ("answers.*.text", ["one", "two"]),
        ("answers.1.text", ["two"]),
    ],
)
def test_a_list_of_columns_and_nested_keys(tmp_path, column, expected):
    answers = [{"text": "one"}, {"text": "two"}]
    record = {"title": "T", "a.b": "dotted", "pair": {"en": "heart", "zh": "心"}, "answers": answers, "none": None}
    datasets.Dataset.from_list([record]).to_parquet(tmp_path / "a.parquet")
    for path in (written(tmp_path, record), tmp_path / "a.parquet"):
        (read,) = read_records(path, Source("", column=column))
        assert read.texts() == expected


@pytest.mark.parametrize(
    ("record", "column", "message"),
    [
        ({"messages": [{"speaker": "a", "line": "b"}]}, "text", "line 1: a turn has the keys speaker, line"),
        ({"messages": [{"role": "user", "text": "b"}]}, "text", "a turn has the keys role, text"),
        ({"messages": ["a", "b"]}, "text", "a turn is of type str"),
        ({"messages": "[{'role': 'user'}]"}, "text", "is not a list in JSON"),
        ({"messages": chat(("user", {"a": 1}))}, "text", "neither a string nor a part"),
        ({"pair": {"en": "a"}}, "pair.zh", "no columns named 'zh' among 'en'"),
        ({"pair": {"en": "a"}}, "pair", "outer.inner"),
        ({"pair": [{"en": "a"}]}, "pair.en", r"Write `\*.en`"),
    ],
)
def test_a_record_that_is_not_understood(tmp_path, record, column, message):
    with pytest.raises(TokgraftError, match=message):
        list(read_records(written(tmp_path, record), Source("", column=column)))


@pytest.mark.parametrize("column", [[], ["a", "a"], 3, [["a"]]])
def test_a_bad_column_in_the_config(column):
    with pytest.raises(TokgraftError, match="`column` must be a name, or a list"):
        parse({"name": "a", "new_tokens": 1, "corpus": {"path": "a", "column": column}})


def sampled(folder, chats, share=0.0):
    path, source = written(folder, *({"messages": each} for each in chats)), Source("a.jsonl")
    ingest(folder / "ingested", {0: InputFile(path, "", source)}, Sampling(), share)
    sample([folder / "ingested"], [folder / "shard"], folder / "heldout", folder / "counts", [source], Sampling(), True)
    return [shards.load(folder / name, list[shards.Passage]) for name in ("shard", "heldout")]


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1).filter(str.strip)


@given(st.lists(st.lists(st.tuples(st.sampled_from(["user", "assistant"]), TEXTS), min_size=1), min_size=1, max_size=5))
def test_the_sample_keeps_the_roles(tmp_path_factory, turns):
    chats = [chat(*each) for each in turns]
    assert conversations(sampled(tmp_path_factory.getbasetemp(), chats)[0]) == chats


def test_a_long_chat_is_one_document(tmp_path):
    chats = [chat(("user", "word " * 70_000), ("assistant", "b"), ("assistant", "c"))]
    passages, _ = sampled(tmp_path, chats)
    assert len(passages) > 1
    assert conversations(passages) == chats
    assert {number for passage in passages for number in passage.numbers} == {(0, 1)}


def test_a_chat_is_held_out_whole(tmp_path):
    chats = [chat(("user", f"question {n}"), ("assistant", f"answer {n}")) for n in range(100)]
    training, heldout = map(conversations, sampled(tmp_path, chats, 0.3))
    assert 10 < len(heldout) < 50
    assert sorted(training + heldout, key=chats.index) == chats


def test_nothing_is_learned_across_turns_or_from_one_chat(tmp_path, t5_style):
    """This base reads a line end as a space, so joining the turns with one would not keep them apart."""
    chats = [chat(("user", f"{n} quokka"), ("assistant", f"wombat numbat {n}")) for n in range(40)]
    chats += [chat(*[("user", f"{n} xylophant") for n in range(30)])]
    corpus = written(tmp_path, *({"messages": each} for each in chats))
    heldout = saved(tmp_path / "heldout.txt", "quokka wombat numbat")
    done = build(
        tmp_path, base=t5_style, corpus=corpus, heldout=heldout, new_tokens=99, min_documents=5, boundaries="open"
    )
    assert auto(done[99]).tokenize("quokka wombat numbat") == ["▁quokka", "▁wombat▁numbat"]
    assert not [row for row in rows(done[99]) if "phant" in row["token"]]

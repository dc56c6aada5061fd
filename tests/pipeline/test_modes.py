"""`mode: replace` and `mode: trim` on every family, through the stock loaders."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builds import build
from support.folders import auto, fast, ids, manifest, saved, spm
from support.reports import heldout_of
from support.texts import DATA, ENGLISH

from tokgraft.config.schema import parse
from tokgraft.errors import TokgraftError

CHINESE = (DATA / "medical-zh.txt").read_text("utf-8")
WORDS = " ".join(ENGLISH).split()
PARTS = st.sampled_from(WORDS).map(" {}".format) | st.sampled_from([*CHINESE[:300], " ", "  ", "\n", "12", "é", "🙂"])
TEXTS = st.lists(PARTS, max_size=6).map("".join)
CHAT = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "a"}]


class Case:
    """A sweep of two sizes, with the larger one's files loaded."""

    def __init__(self, mode, base, done, sizes):
        self.mode, self.done, self.sizes, self.folder = mode, done, sizes, done[sizes[-1]]
        self.mapping = json.loads((self.folder / "mapping.json").read_text("utf-8"))
        self.kept, self.gone = self.mapping["kept"], {id for id, *_ in self.mapping["removed"]}
        self.result, self.base = auto(self.folder), auto(done.results / ".work/original" if base.is_file() else base)
        self.model = spm(self.folder) if (self.folder / "tokenizer.model").exists() else None


@pytest.fixture(
    scope="module",
    params=[f"{name} {mode}" for name in ("llama", "qwen", "t5", "bert") for mode in ("replace", "trim")],
)
def case(request, removing):
    name, mode = request.param.split()
    return Case(mode, request.getfixturevalue(f"{name}_style"), *removing(name, mode))


def test_sizes_ids_and_the_mapping(case):
    old, new = (each.convert_ids_to_tokens(list(range(len(each)))) for each in (case.base, case.result))
    assert case.mapping["format"] == 2 and len(new) == (len(old) if case.mode == "replace" else case.sizes[-1])
    assert [old[id] if id >= 0 else None for id in case.kept] == [token if token in old else None for token in new]
    assert [row["id"] for row in case.mapping["rows"]] == [id for id, kept in enumerate(case.kept) if kept < 0]
    assert case.gone == {id for id, token in enumerate(old) if token not in new}
    assert len(case.gone) == manifest(case.folder)["removed"] == (81 if case.mode == "replace" else 91)
    assert case.gone.isdisjoint(case.base.all_special_ids) and not any(
        "[unused" in old[id] for id in case.gone if case.mode == "replace"
    )
    stayed = [(id, kept) for id, kept in enumerate(case.kept) if kept >= 0]
    assert all(id == (kept if case.mode == "replace" else place) for place, (id, kept) in enumerate(stayed))
    assert stayed == sorted(stayed, key=lambda pair: pair[1])
    assert case.result.convert_tokens_to_ids("<|tool|>") in ids(case.result, "a<|tool|>")


@given(TEXTS)
def test_promises_2_4_and_5_on_any_text(case, text):
    old, new = ids(case.base, text), ids(case.result, text)
    back = [case.kept[id] for id in new]
    assert back == old or -1 in back or not case.gone.isdisjoint(old)
    if case.base.unk_token_id not in old and not (case.mode == "trim" and case.result.unk_token_id in new):
        assert case.result.decode(new).replace(" ", "") == case.base.decode(old).replace(" ", "")
        assert case.base.decode(old) != text or case.result.decode(new) == text
    assert new == ids(fast(case.folder), text) and (not case.model or case.model.encode(text) == new)


def test_templates_and_protected_text_keep_their_tokens(case):
    def tokens(tokenizer, ids):
        return tokenizer.convert_ids_to_tokens(ids)

    old, new = (tokens(each, each(ENGLISH[3][:60], "a").input_ids) for each in (case.base, case.result))
    assert old == new
    if case.base.chat_template:
        old, new = (tokens(each, each.apply_chat_template(CHAT)["input_ids"]) for each in (case.base, case.result))
        assert old == new


def test_a_smaller_size_has_the_first_tokens_of_a_larger(case):
    small, large = (json.loads((case.done[size] / "mapping.json").read_text("utf-8")) for size in case.sizes)
    learned = [
        {
            (row["token"], row["id"] if case.mode == "replace" else 0)
            for row in each["rows"]
            if row["token"] != "<|tool|>"
        }
        for each in (small, large)
    ]
    assert learned[0] <= learned[1] and len(learned[0]) == (30 if case.mode == "replace" else 40)


def rarest_word(base):
    texts = (base.decode([id]) for id in range(899, 0, -1))
    word = next(text for text in texts if text[1:].isalpha() and text.isascii())
    assert len(ids(base, word)) == 1
    return word


def test_a_system_prompt_counts_although_held_out_chats_have_it_too(tmp_path, qwen_style):
    word = rarest_word(auto(qwen_style))
    chats = [json.dumps({"system": word, "messages": [{"role": "user", "content": line}]}) for line in CHINESE.split()]
    done = build(tmp_path, base=qwen_style, mode="trim", vocab_size=400, corpus=saved(tmp_path / "c.jsonl", *chats))
    assert word in heldout_of(done) and len(ids(auto(done[400]), word)) == 1


def test_a_trim_alone_counts_the_whole_corpus_and_moves_the_special_ids(tmp_path, qwen_style):
    """Only one of many documents uses the word, and the sample of three misses it."""
    word = rarest_word(auto(qwen_style))
    corpus = saved(tmp_path / "c.txt", *CHINESE.splitlines(), word * 50)
    config = {"corpus": corpus, "heldout": DATA / "nusantara.txt", "sample": {"documents": 3}}
    done = build(tmp_path, base=qwen_style, mode="trim", vocab_size=400, **config)
    result = auto(done[400])
    assert len(ids(result, word)) == 1 and (len(result), result.eos_token_id) == (400, 398)
    assert not (done.results / "logs/segment-0.log").exists()


@pytest.mark.parametrize("mode", ["add", "replace", "trim"])
def test_a_special_token_takes_a_named_slot(tmp_path, bert_style, mode):
    size = len(auto(bert_style))
    sizes = {"vocab_size": size - 20} if mode == "trim" else {"new_tokens": 10}
    specials = [{"token": "[TOOL]", "replaces": "[unused0]"}]
    result = auto(build(tmp_path, base=bert_style, mode=mode, **sizes, special_tokens=specials)[sum(sizes.values())])
    assert ids(result, "[TOOL]") == [1] and "[unused0]" not in result.get_vocab()
    assert len(result) == size + {"add": 10, "replace": 0, "trim": -20}[mode]


def test_a_reserved_special_token_can_be_replaced(tmp_path, t5_style):
    specials = [{"token": "<|tool|>", "replaces": "<extra_id_0>"}]
    folder = build(tmp_path, base=t5_style, new_tokens=0, special_tokens=specials)[0]
    assert (len(auto(folder)), ids(auto(folder), "<|tool|>"), spm(folder).id_to_piece(409)) == (410, [409], "<|tool|>")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"mode": "trim", "vocab_size": 200}, "it must be from 2"),
        ({"mode": "trim", "vocab_size": 905}, "to the base's 904"),
        ({"mode": "replace", "new_tokens": 700}, "can be replaced"),
        ({"new_tokens": 1, "special_tokens": [{"token": "<a>", "replaces": "<|im_end|>"}]}, "has a role"),
        ({"new_tokens": 1, "special_tokens": [{"token": "<a>", "replaces": "<think>"}]}, "the chat template"),
        ({"new_tokens": 1, "special_tokens": [{"token": "<a>", "replaces": "Ġthe"}]}, "ordinary text"),
    ],
)
def test_what_cannot_go_is_refused_before_any_job(tmp_path, qwen_style, config, message):
    done = build(tmp_path, base=qwen_style, **config, ok=False)
    assert message in done.output and not (done.results / "logs").exists()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"mode": "replace", "new_tokens": 5, "base": None}, "needs a `base`"),
        ({"mode": "trim", "vocab_size": 500, "base": None}, "needs a `base`"),
        ({"mode": "replace", "vocab_size": 500}, "keeps the size"),
        ({"mode": "trim", "new_tokens": 5}, "needs `vocab_size`"),
        ({"mode": "trim", "vocab_size": 500, "new_tokens": [1, 2]}, "one number"),
        ({"mode": "trim", "vocab_size": 500, "method": "unigram"}, "method: native"),
        ({"mode": "trim", "vocab_size": 500, "special_tokens": [{"token": "<a>", "id": 7}]}, "Use `replaces`"),
    ],
)
def test_mistakes(config, message):
    with pytest.raises(TokgraftError, match=message):
        parse({"name": "a", "corpus": "a.txt", "base": "b"} | config)


def test_a_trim_that_moves_kept_ids_when_rebuilt_says_so(tmp_path, qwen_style):
    config = {"base": qwen_style, "mode": "trim", "vocab_size": (size := len(auto(qwen_style)) - 200)}
    before = fast(build(tmp_path, **config)[size]).get_vocab()
    again = build(tmp_path, **config, corpus=DATA / "english.txt")
    moved = len(before.items() - fast(again[size]).get_vocab().items())
    assert moved and f"{moved:,} ids of the previous build now stand for other tokens" in again.output

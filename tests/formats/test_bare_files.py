import base64
import json
import shutil

import pytest
from support.bases import named, on_bases
from support.builds import build
from support.folders import auto, fast, ids, rows, saved, spm
from support.texts import ENGLISH
from tokenizers import ByteLevelBPETokenizer

from tokgraft.config.groups import BaseOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.byte_level import ByteLevelBpe
from tokgraft.families.probes import PROBES
from tokgraft.formats import hub, loading


def copied(repo, tmp_path, *names):
    return [shutil.copyfile(hub.locate(repo) / name, tmp_path / name) for name in names]


@pytest.fixture(scope="module", params=named("toy", "openai-community/gpt2"))
def gpt2(request, tmp_path_factory):
    """GPT-2, or a toy with its three files, whose last token is also one that no merge makes."""
    if request.param != "toy":
        return request.param
    folder, backend = tmp_path_factory.mktemp("gpt2"), ByteLevelBPETokenizer()
    backend.train_from_iterator(ENGLISH, vocab_size=600, min_frequency=1, show_progress=False)
    backend.save_model(str(folder))
    vocab = backend.get_vocab() | {"<|endoftext|>": 600}
    (folder / "vocab.json").write_text(json.dumps(vocab))
    backend = ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))
    backend.add_special_tokens(["<|endoftext|>"])
    backend.save(str(folder / "tokenizer.json"))
    return str(folder)


def assert_encodes_like(tokenizer, repo):
    reference = fast(hub.locate(repo))
    assert tokenizer.encode(PROBES) == [ids(reference, text) for text in PROBES]


def test_vocab_json_ids_follow_the_values(tmp_path, gpt2):
    vocab, _ = copied(gpt2, tmp_path, "vocab.json", "merges.txt")
    vocab.write_text(json.dumps(json.loads(vocab.read_text("utf-8")), sort_keys=True))
    with pytest.raises(TokgraftError, match="pattern"):
        loading.read(vocab)
    assert_encodes_like(loading.read(vocab, BaseOptions(pattern="gpt2")), gpt2)
    result = auto(build(tmp_path, base=vocab, base_options={"pattern": "gpt2"}, new_tokens=50)[50])
    assert json.loads(vocab.read_text()).items() <= result.get_vocab().items()


@pytest.mark.parametrize("repo", ["openai-community/gpt2", "FacebookAI/roberta-base"])
@pytest.mark.parametrize("kept", [0, -1])
@pytest.mark.heavy
def test_merges_that_are_cut_short_are_refused(tmp_path, repo, kept):
    vocab, merges = copied(repo, tmp_path, "vocab.json", "merges.txt")
    assert_encodes_like(loading.read(vocab, BaseOptions(pattern="gpt2")), repo)
    saved(merges, *merges.read_text("utf-8").splitlines()[:kept])
    with pytest.raises(TokgraftError, match="cut short"):
        loading.read(vocab, BaseOptions(pattern="gpt2"))


def test_merges_without_their_second_half_are_refused(tmp_path, gpt2):
    vocab, merges = copied(gpt2, tmp_path, "vocab.json", "merges.txt")
    lines = merges.read_text("utf-8").splitlines()
    saved(merges, *lines[: len(lines) // 2])
    with pytest.raises(TokgraftError, match="cut short"):
        loading.read(vocab, BaseOptions(pattern="gpt2"))


def test_vocab_json_without_merges_needs_them_or_the_unigram_method(tmp_path, gpt2):
    (vocab,) = copied(gpt2, tmp_path, "vocab.json")
    assert "base_options: {merges:" in build(tmp_path, base=vocab, new_tokens=50, ok=False).output
    assert spm(build(tmp_path, base=vocab, new_tokens=50, method="unigram")[50]).piece_to_id("▁the") == fast(
        hub.locate(gpt2)
    ).token_to_id("Ġthe")


@pytest.mark.parametrize(
    ("base", "lower_case"),
    [("bert_style", True), pytest.param("google-bert/bert-base-chinese", False, marks=pytest.mark.heavy)],
    indirect=["base"],
)
def test_vocab_txt_as_windows_saves_it(tmp_path, base, lower_case):
    (vocab,) = copied(base, tmp_path, "vocab.txt")
    vocab.write_bytes(b"\xef\xbb\xbf" + vocab.read_bytes().replace(b"\n", b"\r\n") + b"  \r\n")
    with pytest.raises(TokgraftError, match="lower_case"):
        loading.read(vocab)
    tokenizer = loading.read(vocab, BaseOptions(lower_case=lower_case))
    assert_encodes_like(tokenizer, base)
    assert tokenizer.backend.encode("好").tokens == ["[CLS]", "好", "[SEP]"]


@on_bases("t5_style", "google-t5/t5-small")
def test_tokenizer_json_alone(tmp_path, base):
    (file,) = copied(base, tmp_path, "tokenizer.json")
    assert_encodes_like(loading.read(file), base)


def test_a_file_brings_the_added_tokens_of_its_folder(on_llama):
    assert (
        "<|tool|>"
        in loading.read(hub.locate(str(on_llama[300] / "tokenizer.model"))).config["additional_special_tokens"]
    )


def test_tiktoken_ranks(tmp_path, gpt2):
    base = loading.read(hub.locate(gpt2))
    assert isinstance(base, ByteLevelBpe)
    lines = [f"{base64.b64encode(base.spell(token)).decode()} {id}" for id, token in enumerate(base.tokens[:-1])]
    saved(tmp_path / "ranks.tiktoken", *lines)
    tokenizer = loading.read(
        tmp_path / "ranks.tiktoken", BaseOptions(pattern="gpt2", control_tokens=("<|endoftext|>",))
    )
    assert_encodes_like(tokenizer, gpt2)
    assert tokenizer.tokens == base.tokens


def test_case_32_special_ids_of_ranks_are_never_left_to_new_tokens(tmp_path):
    path = tmp_path / "ranks.tiktoken"
    saved(path, *(f"{base64.b64encode(bytes([byte])).decode()} {byte}" for byte in range(256)))
    with pytest.raises(TokgraftError, match="control_tokens"):
        loading.read(path, BaseOptions(pattern="llama3"))
    assert len(loading.read(path, BaseOptions(pattern="llama3", control_tokens=())).tokens) == 256
    options = {"pattern": "llama3", "control_tokens": {"<|a|>": 257, "<|b|>": 260}}
    folder = build(tmp_path, base=path, base_options=options, new_tokens=5)[5]
    assert ids(auto(folder), "<|b|><|a|>") == [260, 257] and rows(folder)[0]["id"] == 261
    with pytest.raises(TokgraftError, match="can't give"):
        loading.read(path, BaseOptions(pattern="llama3", control_tokens={"<|a|>": 7}))


def test_an_option_without_effect_is_refused(llama_style):
    with pytest.raises(TokgraftError, match=r"base_options\.lower_case. has no effect"):
        loading.read(llama_style, BaseOptions(lower_case=True))


def test_sentencepiece_vocab(llama_style):
    listing = llama_style.with_suffix(".vocab")
    with pytest.raises(TokgraftError, match="normalization"):
        loading.read(listing)
    tokenizer = loading.read(listing, BaseOptions(normalization="identity"))
    texts = [text for text in PROBES if "  " not in " " + text]
    assert tokenizer.encode(texts) == spm(llama_style).encode(texts)


def test_token_list_with_its_own_names(tmp_path):
    tokens = ["<pad>", "<oov>", "<go>", *(f"<b{byte}>" for byte in range(256)), "_", "_the", "心", "s"]
    options = {"unknown_token": "<oov>", "control_tokens": ["<go>"], "byte_token": "<b{}>", "space_marker": "_"}
    path = saved(tmp_path / "tokens.txt", *tokens)
    assert "method: unigram" in build(tmp_path, base=path, base_options=options, new_tokens=50, ok=False).output
    result = spm(build(tmp_path, base=path, base_options=options, new_tokens=50, method="unigram")[50])
    assert (result.unk_id(), result.is_control(2), result.is_byte(3)) == (1, True, True)
    assert result.encode("thes") == [260, 262]
    assert result.decode(result.encode("心 🙂")) == "心 🙂"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocab.json", '{"a": 0, "b": 2}', "no token with id 1"),
        ("vocab.txt", "[UNK]\n\n##a\n", "entry 2 is empty"),
        ("vocab.txt", "[UNK]\n##a\n##a\n", "2 times"),
        ("tokenizer.model", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("tokenizer.json", '{"model": {', "not valid JSON"),
    ],
)
def test_damaged_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(TokgraftError, match=message):
        loading.read(tmp_path / name)

"""A maker's files need no options, whatever they are called."""

import base64
import gzip
import json
import shutil

import pytest
import tiktoken
from support.builds import build, tokgraft
from support.folders import auto, ids
from support.texts import DATA, ENGLISH

from tokgraft.config.groups import BaseOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.byte_level import PATTERNS
from tokgraft.families.probes import PROBES
from tokgraft.formats import loading
from tokgraft.formats.originals import by_own_encoders

RANKS = [*(bytes([byte]) for byte in range(256)), b"th", b" t", b"the", b" the", b"20", b"eM", b"in", b"unused"]


def tekken(path, **more):
    vocab = [{"rank": rank, "token_bytes": base64.b64encode(text).decode()} for rank, text in enumerate(RANKS)]
    sizes = {"default_vocab_size": 30 + len(RANKS) - 1, "default_num_special_tokens": 30}
    path.write_text(json.dumps({"config": {"pattern": PATTERNS["tekken"], **sizes}, "vocab": vocab, **more}))
    return path


def by_tekken(texts):
    ranks = {text: rank for rank, text in enumerate(RANKS[:-1])}
    encoding = tiktoken.Encoding("", pat_str=PATTERNS["tekken"], mergeable_ranks=ranks, special_tokens={})
    return [[30 + id for id in encoding.encode(text)] for text in texts]


def ranks(path):
    path.write_text("".join(f"{base64.b64encode(text).decode()} {rank}\n" for rank, text in enumerate(RANKS)))
    return path


@pytest.mark.parametrize("name", ["tokenizer.model.v3", "tokenizer.gemma3", "vocab.txt", "tokenizer.json", "x"])
def test_a_file_is_known_by_its_content(tmp_path, llama_style, qwen_style, name):
    sources = [(llama_style, None), (qwen_style / "tokenizer.json", None), (tekken(tmp_path / "t.json"), None)]
    sources.append((ranks(tmp_path / "r.tiktoken"), BaseOptions(pattern="gpt2", control_tokens=())))
    for source, options in sources:
        renamed = shutil.copy(source, tmp_path / name)
        read = loading.read(renamed, options)
        assert read.spec == loading.read(source, options).spec
        assert by_own_encoders(renamed, options or BaseOptions(), read, ["a"])


def test_a_compressed_tekken_in_utf_16(tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(tekken(tmp_path / "t.json").read_text().encode("utf-16")))
    assert loading.read(tmp_path / "packed").encode(PROBES) == by_tekken(PROBES)


def test_tekken_in_a_folder_without_transformers_files(tmp_path):
    tekken(tmp_path / "tekken.json")
    (tmp_path / "config.json").write_text('{"model_type": "mistral"}')
    read = loading.read(tmp_path)
    assert read.encode(PROBES) == by_tekken(PROBES)
    assert (read.frame(), read.role("pad"), read.tokens[29], len(read.tokens)) == (
        ([1], []),
        "<pad>",
        "<SPECIAL_29>",
        293,
    )


def test_a_later_tekken_names_its_special_tokens(tmp_path):
    names = [{"rank": rank, "token_str": name} for rank, name in enumerate(["<unk>", "<s>", "</s>", "[THINK]"])]
    read = loading.read(tekken(tmp_path / "tekken.json", special_tokens=names))
    assert read.encode(["[THINK]"]) == [[3]] and read.tokens[4] == "<SPECIAL_4>"
    with pytest.raises(TokgraftError, match="not a whole tekken"):
        loading.read(tekken(tmp_path / "tekken.json", vocab=[]))


def test_tekken_overrules_the_pattern_of_a_tokenizer_json_beside_it(tmp_path):
    loading.read(tekken(tmp_path / "t.json")).save(tmp_path / "base")
    file = tmp_path / "base/tokenizer.json"
    spec = json.loads(file.read_text("utf-8"))
    spec["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = PATTERNS["llama3"]
    file.write_text(json.dumps(spec))
    assert loading.read(file.parent).encode(["theM 2020"]) != by_tekken(["theM 2020"])
    tekken(file.with_name("tekken.json"))
    assert loading.read(file.parent).encode(["theM 2020"]) == by_tekken(["theM 2020"])


def test_a_folder_that_asks_for_remote_code_is_read_from_its_tokenizer_json(tmp_path, qwen_style):
    base = shutil.copytree(qwen_style, tmp_path / "base")
    own = {"tokenizer_class": "ChatGLM4Tokenizer", "auto_map": {"AutoTokenizer": ["glm.ChatGLM4Tokenizer", None]}}
    config = json.loads((base / "tokenizer_config.json").read_text())
    (base / "tokenizer_config.json").write_text(json.dumps(config | own))
    (base / "config.json").write_text(json.dumps({"model_type": "chatglm", "auto_map": {"AutoConfig": "glm.Config"}}))
    (base / "glm.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    ranks(base / "tokenizer.model")
    done = build(tmp_path, base=base, new_tokens=50)
    result = auto(done[50])
    assert ids(result, ENGLISH[0]) == ids(auto(qwen_style), ENGLISH[0]) and result.chat_template
    assert "remote code, which was not run" in done.output and not (tmp_path / "ran").exists()


def test_audit_and_compare_take_base_options(tmp_path):
    base, options = ranks(tmp_path / "ranks"), "{pattern: gpt2, control_tokens: [<eot>]}"
    loading.read(base, BaseOptions(pattern="gpt2", control_tokens=("<eot>",))).save(tmp_path / "same")
    assert "--base-options" in tokgraft("audit", tmp_path / "same", "--base", base).stderr
    assert "Sound." in tokgraft("audit", tmp_path / "same", "--base", base, "--base-options", options).stdout
    flags = ["--text", DATA / "english.txt", "--json", "--options", base]
    one, other = json.loads(tokgraft("compare", tmp_path / "same", base, *flags, options).stdout)
    assert one["tokens"] == other["tokens"] > 0
    assert "Did you mean `pattern`" in tokgraft("compare", base, *flags, "{patern: gpt2}").stderr

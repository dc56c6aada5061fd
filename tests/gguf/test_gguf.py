"""GGUF files, read back with the gguf package and run by llama.cpp itself."""

import json
import subprocess

import numpy as np
import pytest
from gguf import GGUFReader, TokenType
from support.bases import SMOLLM2
from support.builds import build, tokgraft
from support.texts import DATA
from support.weights import weights

from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.byte_level import BYTES_ONLY, PATTERNS, split_by
from tokgraft.families.probes import MARKS, PROBES
from tokgraft.families.specials import added_token
from tokgraft.families.to_unigram import to_unigram
from tokgraft.formats import hub, loading, stored
from tokgraft.gguf.export import export
from tokgraft.gguf.vocabulary import _PRE_TOKENIZERS, vocabulary
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.util.files import read_folder, to_json, write_folder

UNCASED = "google-bert/bert-base-uncased"
CONVERTER = """
import json, sys, gguf, numpy
from tokenizers import Tokenizer
folder, _, output, *flags = sys.argv[1:]
size = json.load(open(folder + "/config.json"))["vocab_size"]
writer = gguf.GGUFWriter(output, "llama")
writer.add_array("test.seen", Tokenizer.from_file(folder + "/tokenizer.json").encode("患者的血压").ids)
writer.add_string("test.flags", " ".join(flags))
writer.add_tokenizer_pre("stale")
writer.add_token_scores([0.0] * size)
writer.add_uint32("tokenizer.ggml.fim_pre_token_id", 13)
writer.add_eot_token_id(4)
writer.add_token_list(["stale"] * size)
rows = numpy.arange(size * 32, dtype="f").reshape(size, 32)
writer.add_tensor("token_embd.weight", gguf.quantize(rows, 8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
writer.add_tensor("output_norm.weight", rows[1, :5])
writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
"""
"""Stands in for llama.cpp's script, which no package ships."""


def split(tokenizer, pattern):
    return tokenizer.edited(pre_tokenizer={"type": "Sequence", "pretokenizers": [split_by(pattern), BYTES_ONLY]})


def test_the_command_writes_a_vocabulary_and_spares_an_old_file(tmp_path, on_llama):
    path = tmp_path / "a b.gguf"
    refused = tokgraft("gguf", on_llama[300], path)
    assert refused.returncode == 2 and "follows '<|tool|>'" in refused.stderr and not list(tmp_path.iterdir())
    assert "differs in one way" in tokgraft("gguf", on_llama[300], path, "--inexact").stderr
    fields, tokenizer = GGUFReader(path).fields, stored.load(on_llama[300])
    assert fields["tokenizer.ggml.model"].contents() == "llama"
    assert fields["tokenizer.ggml.tokens"].contents() == tokenizer.tokens
    assert fields["tokenizer.ggml.token_type"].contents(tokenizer.ids["<|tool|>"]) == TokenType.CONTROL
    before = path.read_bytes()
    assert "--force" in tokgraft("gguf", on_llama[1200], path, "--inexact").stderr and path.read_bytes() == before
    assert "no mapping.json" in tokgraft("gguf", tmp_path, tmp_path / "b.gguf").stderr


def test_the_converter_sees_the_base_and_the_file_gets_the_new_vocabulary(tmp_path, on_qwen):
    folder, script, path = on_qwen[300], tmp_path / "convert.py", tmp_path / "model.gguf"
    weights(tmp_path / "base", rows=904)
    script.write_text(CONVERTER, "utf-8")
    with pytest.raises(TokgraftError, match="holds no model"):
        export(folder, path, script)
    with pytest.raises(TokgraftError, match="904 rows for 1,205 tokens"):
        export(folder, path, script, tmp_path / "base")
    write_checkpoint(read_source(tmp_path / "base"), folder, tmp_path / "model", CheckpointOptions(multiple=64), ())
    export(tmp_path / "model", path, script, flags=["--outtype", "q8_0"])

    reader, tokenizer = GGUFReader(path), stored.load(folder)
    fields = reader.fields
    assert max(fields["test.seen"].contents()) < 904 <= max(tokenizer.encode(["患者的血压"])[0])
    assert fields["test.flags"].contents() == "--outtype q8_0" and fields["tokenizer.ggml.pre"].contents() == "qwen2"
    assert fields["tokenizer.ggml.tokens"].contents() == tokenizer.tokens + [f"[PAD{n}]" for n in range(1205, 1216)]
    assert [fields[f"tokenizer.ggml.{key}_token_id"].contents() for key in ("fim_pre", "eot")] == [13, 4]  # Case 44.
    assert "tokenizer.ggml.scores" not in fields
    assert fields["tokenizer.chat_template"].contents() == tokenizer.config["chat_template"]
    assert list(reader.tensors[0].shape) == [32, 1216] and np.array_equal(reader.tensors[1].data, np.arange(32, 37))

    script.write_text("raise SystemExit(1)")
    with pytest.raises(TokgraftError, match="failed"):
        export(tmp_path / "model", tmp_path / "other.gguf", script)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["base", "convert.py", "model", "model.gguf"]


@pytest.mark.parametrize(
    ("config", "bos"), [({"bos_token_id": 0}, 0), ({"text_config": {"bos_token_id": 0}}, 0), (None, 900)]
)
def test_case_44_a_tokenizer_without_bos_gets_the_models(tmp_path, on_qwen, config, bos):
    tokenizer, folder = stored.load(on_qwen[300]), tmp_path / "folder"
    without = {key: value for key, value in tokenizer.config.items() if key != "bos_token"}
    write_folder(folder, read_folder(on_qwen[300]) | {"tokenizer_config.json": to_json(without)})
    if config:
        write_folder(folder / "model", {"config.json": to_json(config)})
    export(folder, tmp_path / "a.gguf")
    fields = GGUFReader(tmp_path / "a.gguf").fields
    assert fields["tokenizer.ggml.bos_token_id"].contents() == bos
    assert not fields["tokenizer.ggml.add_bos_token"].contents()


def test_case_44_the_converters_end_token_keeps_its_place(on_qwen):
    words = vocabulary(stored.load(on_qwen[300]), [902, 1204])
    words.keep_ends([4])
    assert (words.settings["eot_token_id"], words.settings["eom_token_id"]) == (4, 1204)


def test_every_end_token_ends_a_reply(on_qwen):
    settings = vocabulary(stored.load(on_qwen[300]), [902, 1204]).settings
    assert (settings["eos_token_id"], settings["eot_token_id"], settings["add_bos_token"]) == (902, 1204, False)


def test_what_llama_cpp_would_tokenize_differently_is_refused(on_qwen, on_llama, bert_style):
    qwen, llama = stored.load(on_qwen[300]), stored.load(on_llama[300])
    uncased = loading.read(bert_style)
    unmerged = qwen.extended([("zzzqqq", 0.0, 1)], ignore_merges=True)
    refused = {
        "boundaries: phrases": qwen.opened(),
        "pre-tokenizer is none of": split(qwen, r"\w+"),
        "does not normalise": qwen.edited(normalizer={"type": "Lowercase"}),
        "matters to 'zzzqqq'": unmerged,
        "at run time": qwen.configured(tokgraft_runtime={"jieba": True}),
        "no byte fallback": to_unigram(llama, -50),
        "needs the scores": type(llama)(llama.spec, llama.config),
        "Hangul": uncased.extended([("\u110b\u1169", 0.0, 1)]),
        "'中文', by length": uncased.edited(added_tokens=[added_token(814, "中文", special=False)]),
        "lower-cases": uncased.edited(normalizer=uncased.spec["normalizer"] | {"lowercase": False}),
    }
    for message, tokenizer in refused.items():
        with pytest.raises(TokgraftError, match=message):
            vocabulary(tokenizer)


@pytest.mark.heavy
def test_a_real_cased_model_is_refused():
    with pytest.raises(TokgraftError, match="lower-cases"):
        vocabulary(loading.read(hub.locate("google-bert/bert-base-chinese")))


def assert_same_ids(folder, scratch, *texts, inexact=False, probes=PROBES):
    export(folder, scratch / "vocabulary.gguf", inexact=inexact)
    tokenizer = stored.load(folder)
    corpus = [(DATA / name).read_text("utf-8") for name in ("medical-zh.txt", "english.txt", "nusantara.txt")]
    for text in ("\n".join([*corpus, *probes]), *texts):
        command = [
            "llama-tokenize",
            "-m",
            scratch / "vocabulary.gguf",
            "--ids",
            "--no-escape",
            "--log-disable",
            "--stdin",
        ]
        found = json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)
        # llama-tokenize adds the tokens around a text only for a model that has one in front.
        assert found == tokenizer.backend.encode(text, add_special_tokens=bool(tokenizer.frame()[0])).ids


@pytest.mark.heavy
@pytest.mark.parametrize("name", _PRE_TOKENIZERS.values())
def test_llama_cpp_gives_the_ids_of_each_pre_tokenizer(tmp_path, on_smollm2, name):
    tokenizer = stored.load(on_smollm2[1200])
    if name != "smollm":
        tokenizer = split(tokenizer, next(patterns[0] for patterns, each in _PRE_TOKENIZERS.items() if each == name))
    assert vocabulary(tokenizer).settings["pre"] == name
    write_folder(tmp_path / "folder", read_folder(on_smollm2[1200]) | tokenizer.files())
    assert_same_ids(tmp_path / "folder", tmp_path, "<|im_start|>user\n患者<|tool|>a <|im_end|>")


@pytest.mark.heavy
@pytest.mark.parametrize("pattern", ["o200k", "tekken"])
def test_llama_cpp_gives_the_ids_of_newer_patterns_but_for_marks(tmp_path, on_qwen, pattern):
    tokenizer = split(stored.load(on_qwen[300]), PATTERNS[pattern])
    with pytest.raises(TokgraftError, match="combining marks"):
        vocabulary(tokenizer)
    write_folder(tmp_path / "folder", read_folder(on_qwen[300]) | tokenizer.files())
    assert_same_ids(tmp_path / "folder", tmp_path, inexact=True, probes=[text for text in PROBES if text not in MARKS])


@pytest.mark.heavy
def test_llama_cpp_gives_the_ids_of_sentencepiece_bpe(tmp_path, on_llama):
    assert_same_ids(on_llama[1200], tmp_path, "<s>a</s> 患者", inexact=True)
    with pytest.raises(AssertionError):  # The difference that --inexact accepts is real.
        assert_same_ids(on_llama[1200], tmp_path, "a<|tool|>b", inexact=True)


@pytest.mark.heavy
@pytest.mark.parametrize(("base", "corpus"), [("google-t5/t5-small", "medical-zh.txt"), (UNCASED, "nusantara.txt")])
def test_llama_cpp_gives_the_ids_of_other_families(tmp_path, base, corpus):
    run = build(tmp_path, base=base, corpus=DATA / corpus, new_tokens=1500, special_tokens=["<|tool|>"])
    noted = vocabulary(stored.load(run[1500])).notes
    assert ("bert" in base) == any("Hangul and on combining marks" in note for note in noted)
    probes = [text for text in PROBES if not (noted and ("오" in text or "\u0301" in text or text in MARKS))]
    assert_same_ids(run[1500], tmp_path, "a<|tool|>b 患者", probes=probes)


@pytest.mark.heavy
@pytest.mark.parametrize("sizes", [{"mode": "replace"}, {"mode": "trim", "vocab_size": 20_000}])
def test_llama_cpp_gives_the_ids_of_a_replaced_and_a_trimmed_vocabulary(tmp_path, sizes):
    run = build(tmp_path, base=SMOLLM2, new_tokens=1200, special_tokens=["<|tool|>"], **sizes)
    assert_same_ids(run[sizes.get("vocab_size", 1200)], tmp_path, "<|im_start|>user\n患者<|tool|>a <|im_end|>")

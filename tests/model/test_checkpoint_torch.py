"""Checkpoints as transformers loads and runs them."""

import shutil

import pytest
from support.bases import SMOLLM2
from support.builds import build
from support.texts import DATA
from support.torch_models import CAUSAL, MASKED, SEQ2SEQ, TEXTS, extend, logits, tiny
from support.weights import built

from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.formats import hub
from tokgraft.model.architecture import UNTIABLE
from tokgraft.model.handover import training_of
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.record import Record
from tokgraft.model.source import read_source
from tokgraft.util.files import read_json, to_json

pytestmark = pytest.mark.heavy


def load(kind, folder):
    import torch
    import transformers

    model, info = getattr(transformers, kind).from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not info["missing_keys"] and not info["mismatched_keys"]
    return model


@pytest.mark.parametrize(
    ("kind", "model_type", "keys", "untie"),
    [
        *((CAUSAL, model_type, {"tie_word_embeddings": True}, True) for model_type in UNTIABLE),
        (CAUSAL, "llama", {"tie_word_embeddings": False}, False),
        (CAUSAL, "gemma2", {}, False),
        (CAUSAL, "gpt_neox", {}, False),
        (CAUSAL, "phi", {}, False),
        (MASKED, "bert", {}, False),
        (MASKED, "roberta", {}, False),
        (MASKED, "distilbert", {}, False),
        (SEQ2SEQ, "t5", {}, False),
        (SEQ2SEQ, "bart", {"decoder_layers": 1}, False),
    ],
)
def test_files_and_memory_give_the_same_model(tmp_path, kind, model_type, keys, untie):
    import torch

    model = tiny(kind, model_type, **keys)
    model.save_pretrained(tmp_path / "base", max_shard_size="20KB")
    expected, folder = logits(model, [5, 6, 7, 8])[:, :100], built(tmp_path / "built", 40)
    options = {"multiple": 64, "untie": untie}
    write_checkpoint(read_source(tmp_path / "base"), folder, tmp_path / "out", CheckpointOptions(**options), TEXTS)
    extend(model, folder, texts=TEXTS, **options)
    model.tie_weights()  # As trainers do.
    model.save_pretrained(tmp_path / "saved")

    for each in (load(kind, tmp_path / "out"), load(kind, tmp_path / "saved"), model):
        found = logits(each, [5, 6, 7, 8])
        assert found.shape[-1] == 192 and found.argmax(-1).max() < 100
        torch.testing.assert_close(found[:, :100], expected)
        torch.testing.assert_close(logits(each, [5, 100, 139]), logits(model, [5, 100, 139]))
        assert not untie or not torch.equal(each.get_input_embeddings().weight, each.get_output_embeddings().weight)
    with pytest.raises(TokgraftError, match="already extended"):
        extend(model, folder)


def test_a_refusal_leaves_the_model_in_memory_whole(tmp_path):
    folder, model = built(tmp_path / "built", 40), tiny(CAUSAL, "gpt2")
    refused = {"needs `texts`": {"calibrate": True}, "list of": {"texts": "corpus.txt"}, "one of": {"input": "x"}}
    for message, options in refused.items():
        with pytest.raises(TokgraftError, match=message):
            extend(model, folder, **options)
    assert len(model.get_input_embeddings().weight) == 128


@pytest.mark.parametrize(
    ("base", "kind", "prompt", "options"),
    [
        (SMOLLM2, CAUSAL, "The capital of France is", {"calibrate": True, "steps": 3, "frozen": True}),
        ("distilbert/distilgpt2", CAUSAL, "The capital of France is", True),
        ("openai-community/gpt2", CAUSAL, "Once upon a time, in a small village,", {"measure": False}),  # Case 27.
        ("google-bert/bert-base-chinese", MASKED, "巴黎是[MASK]国的首都。", {"calibrate": True, "steps": 3}),
        ("google-t5/t5-small", SEQ2SEQ, "translate English to German: Good day.", {"calibrate": True, "steps": 3}),
    ],
)
def test_real_models_extend_and_run(tmp_path, base, kind, prompt, options):
    import torch
    from transformers import AutoTokenizer

    (tmp_path / "prompt.txt").write_text(prompt, "utf-8")
    (tmp_path / "heldout.txt").write_text(
        "\n".join((DATA / "medical-zh.txt").read_text("utf-8").split("\n")[:5]), "utf-8"
    )
    run = build(tmp_path, base=base, new_tokens=1000, protect="prompt.txt", heldout="heldout.txt", checkpoint=options)
    folder, source = run[1000] / "model", hub.locate(base)
    old, new, tokenizer = load(kind, source), load(kind, folder), AutoTokenizer.from_pretrained(folder)
    first, ids = read_json(folder / "mapping.json")["rows"][0]["id"], tokenizer(prompt).input_ids
    assert ids == AutoTokenizer.from_pretrained(source)(prompt).input_ids
    torch.testing.assert_close(logits(new, ids)[:, :first], logits(old, ids)[:, :first])

    chinese = tokenizer((DATA / "medical-zh.txt").read_text("utf-8")[-60:], return_tensors="pt")
    assert chinese.input_ids.max() >= first and logits(new, chinese.input_ids[0].tolist()).isfinite().all()
    if kind != MASKED:
        assert new.generate(**chinese, max_new_tokens=3).max() < len(tokenizer)
    if options is True or "calibrate" not in options:
        inputs = tokenizer(prompt, return_tensors="pt")
        assert torch.equal(*(model.generate(**inputs, max_new_tokens=20, do_sample=False) for model in (old, new)))
    else:
        record = read_json(folder / "checkpoint.json")
        scores = record["calibration"]["bits_per_byte"]
        assert record["calibration"]["kept"], "held-out text came nearer to the teacher"
        # The files hold what was trained in memory.
        assert scores["heldout"]["after"] != scores["heldout"]["before"]
        assert record["quality"]["heldout"]["bits_per_byte"] == pytest.approx(scores["heldout"]["after"], rel=0.005)
        # New rows can only take probability from the old ones. They may cost protected text 2%.
        assert 1 <= record["quality"]["protected"]["bits_per_byte"] / scores["protected"]["base"] < 1.02
        assert "on protected text" in run.output and "calibrated in 3 steps" in run.output
        extend(old, run[1000], texts=(DATA / "medical-zh.txt").read_text("utf-8").splitlines())
        change = new.get_input_embeddings().weight - old.get_input_embeddings().weight
        assert change[:first].abs().max() == 0 and change[first:].abs().max() > 0.01


def test_a_build_judges_its_model_and_keeps_the_replies_out_of_it(tmp_path, qwen_style):
    base = shutil.copytree(qwen_style, tmp_path / "base")
    tiny(CAUSAL, "llama", vocab_size=904, tie_word_embeddings=True, initializer_range=1.0).save_pretrained(base)
    (tmp_path / "heldout.txt").write_text("患者的血压升高<b>，医生建议每天测量两次。", "utf-8")
    config = {"base": base, "new_tokens": 100, "heldout": "heldout.txt", "checkpoint": {"calibrate": True, "steps": 2}}
    run = build(tmp_path, **config)
    record, page = read_json(run[100] / "model/checkpoint.json"), (run.results / "report.html").read_text("utf-8")
    kl = record["quality"]["heldout"]["kl"]
    assert f"on held-out text KL {kl:.2f}" in run.output and f"{kl:.3f}" in page and "its own head adds" in run.output
    assert kl > 0.5 and "The model is still poor" in run.output and "The model is still poor" in page
    assert 'class="reply" dir="auto">患者的血压升高&lt;b&gt;' in page
    assert not any("医生建议每天".encode() in file.read_bytes() for file in (run[100] / "model").iterdir())
    assert record["training"] == {"new_ids": list(range(904, 1004)), "embeddings": "embed_tokens", "head": "lm_head"}

    weights = (run[100] / "model/model.safetensors").stat().st_mtime_ns
    build(tmp_path, **config, report={"passages": False})
    page = (run.results / "report.html").read_text("utf-8")
    assert f"{kl:.3f}" in page and 'class="reply"' not in page
    assert (run[100] / "model/model.safetensors").stat().st_mtime_ns == weights


@pytest.mark.parametrize(("model_type", "tied"), [("llama", True), ("llama", False), ("gpt2", True)])
def test_peft_trains_the_new_rows_and_no_others(tmp_path, model_type, tied):
    import torch
    from peft import get_peft_model

    from tokgraft.checkpoint import peft_config

    tiny(CAUSAL, model_type, tie_word_embeddings=tied).save_pretrained(tmp_path / "base")
    source, out = read_source(tmp_path / "base"), tmp_path / "out"
    edit = write_checkpoint(source, built(tmp_path / "built", 3), out, CheckpointOptions(), TEXTS)
    with pytest.raises(TokgraftError, match="is missing"):
        peft_config(out)
    record = Record("", "", 128, tied, "", "", None, {}, training=training_of(edit, source.model.layout))
    (out / "checkpoint.json").write_bytes(to_json(record))

    before, model = load(CAUSAL, out), get_peft_model(load(CAUSAL, out), peft_config(out, r=2))
    ids = torch.tensor([[5, 100, 101, 102, 6]])
    model(input_ids=ids, labels=ids).loss.backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    after = model.merge_and_unload()
    for end in ("get_input_embeddings", "get_output_embeddings"):
        differs = getattr(after, end)().weight != getattr(before, end)().weight
        assert differs.any(1).nonzero().flatten().tolist() == [100, 101, 102]

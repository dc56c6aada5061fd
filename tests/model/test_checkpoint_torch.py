"""Checkpoints as transformers loads and runs them."""

import copy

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
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.util.files import read_json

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


@pytest.mark.parametrize(
    ("kind", "model_type", "keys"),
    [(CAUSAL, "llama", {"tie_word_embeddings": False}), (CAUSAL, "gpt2", {}), (MASKED, "bert", {})],
)
def test_calibration_trains_the_learned_rows_alone(tmp_path, kind, model_type, keys):
    import torch

    folder = built(
        tmp_path / "built", [([4, 5], None), ([6, 7], None), ([8, 9], None), ([], None), ([2], 2)], mask_token="<unk>"
    )
    model = tiny(kind, model_type, **keys).train()
    plain = copy.deepcopy(model)
    extend(plain, folder, texts=TEXTS)
    result = extend(model, folder, texts=TEXTS, heldout=TEXTS, protect=["w5 w6"], calibrate=True, steps=20)
    assert result.steps == 20 and result.kept and result.bits_per_byte.keys() == {"heldout", "protected"}
    assert result.bits_per_byte["heldout"].after < result.bits_per_byte["heldout"].before
    assert model.training and all(each.requires_grad and each.grad is None for each in model.parameters())
    for (name, new), old in zip(model.named_parameters(), plain.parameters(), strict=True):
        if new is model.get_input_embeddings().weight or new is model.get_output_embeddings().weight:
            assert (new != old).any(1).nonzero().flatten().tolist() == [100, 101, 102]
        else:
            assert torch.equal(new, old), name


def test_calibration_that_harms_held_out_text_is_dropped(tmp_path):
    import torch

    folder, model = built(tmp_path / "built", 3), tiny(CAUSAL, "gpt2")
    plain, texts = copy.deepcopy(model), ["n100 " * 500] * 20
    extend(plain, folder, texts=texts)
    result = extend(model, folder, texts=texts, heldout=["w5 w6 " * 40], calibrate=True, steps=30)
    assert not result.kept
    assert torch.equal(model.get_input_embeddings().weight, plain.get_input_embeddings().weight)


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
        (SMOLLM2, CAUSAL, "The capital of France is", {"calibrate": True, "steps": 3}),
        ("distilbert/distilgpt2", CAUSAL, "The capital of France is", True),
        ("openai-community/gpt2", CAUSAL, "Once upon a time, in a small village,", True),  # Case 27.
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
    if options is True:
        inputs = tokenizer(prompt, return_tensors="pt")
        assert torch.equal(*(model.generate(**inputs, max_new_tokens=20, do_sample=False) for model in (old, new)))
    else:
        record = read_json(folder / "checkpoint.json")["calibration"]
        scores = record["bits_per_byte"]
        assert record["kept"] and scores["heldout"]["after"] < scores["heldout"]["before"]
        # New rows can only take probability from the old ones. They may cost protected text 2%.
        assert 1 <= scores["protected"]["after"] / scores["protected"]["base"] < 1.02
        assert "on protected text" in run.output
        extend(old, run[1000], texts=(DATA / "medical-zh.txt").read_text("utf-8").splitlines())
        change = new.get_input_embeddings().weight - old.get_input_embeddings().weight
        assert change[:first].abs().max() == 0 and change[first:].abs().max() > 0.01

"""Calibration on tiny random models of the real classes. They run on a GPU if there is one."""

import copy
import random

import pytest
from support.torch_models import CAUSAL, MASKED, SEQ2SEQ, TEXTS, extend, logits, tiny
from support.weights import built

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.model.material import Material
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.patch import apply_patch, save_patch
from tokgraft.model.source import read_source

pytestmark = pytest.mark.heavy

NEW = [([4, 5], None), ([4, 7], None), ([8, 9, 5], None), ([], None), ([2], 2), ([20, 21], None)]
"""Three learned tokens that the texts use, a special token, a copy, and one that they never use."""
WORDS = ["w4", "w5", "w8", "w9", "w11", "w12", "n100", "n101", "n102"]
VARIED = [" ".join(random.Random(n).choices(WORDS, k=60)) for n in range(40)]
LIVELY = {"num_hidden_layers": 4, "initializer_range": 0.3}


@pytest.fixture
def folder(tmp_path):
    return built(tmp_path / "built", NEW, mask_token="<unk>")


def device():
    import torch

    return torch.accelerator.current_accelerator(check_available=True) or "cpu"


def changed(model, other):
    """The names of the tensors that differ, with the rows that do."""
    pairs = zip(model.named_parameters(), other.parameters(), strict=True)
    rows = {name: (new.cpu() != old.cpu()).reshape(len(new), -1).any(1).nonzero() for (name, new), old in pairs}
    return {name: each.flatten().tolist() for name, each in rows.items() if len(each)}


def misreading(model, base):
    """How far the last state after text with new tokens is from the base's after their parts."""
    import torch

    def last(each, ids):
        stack = each.get_encoder() if each.config.is_encoder_decoder else each
        with torch.no_grad():
            return stack.cpu().float().eval()(torch.tensor([ids]), output_hidden_states=True).hidden_states[-1][0, -1]

    texts = [([11, 100, 12, new, 9], [11, 4, 5, 12, *parts, 9]) for new, (parts, _) in enumerate(NEW[:3], 100)]
    texts += [(new[:-1], old[:-1]) for new, old in texts] * base.can_generate()
    return sum((last(model, new) - last(base, old)).norm().item() for new, old in texts)


def on_disk(tmp_path, folder, **options):
    """Calibrate the model in `base`, and write the result to `out`."""
    from tokgraft.model.calibration.stored import calibrate_files

    source, chosen = read_source(tmp_path / "base"), CheckpointOptions(calibrate=True, **options)
    record, changes = calibrate_files(source, folder, chosen, Material(VARIED, {}), tmp_path / "state.pt")
    save_patch(tmp_path / "patch", changes, record)
    write_checkpoint(source, folder, tmp_path / "out", chosen, VARIED)
    return apply_patch(tmp_path / "patch", tmp_path / "out")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_the_model_learns_to_read_as_the_base_does(folder, dtype):
    import torch

    base = tiny(CAUSAL, "llama", tie_word_embeddings=True, **LIVELY).to(getattr(torch, dtype))
    plain, model = copy.deepcopy(base), copy.deepcopy(base).to(device()).train()
    extend(plain, folder, texts=VARIED, untie=True)
    result = extend(model, folder, texts=VARIED, heldout=VARIED[:4], protect=["w5 w6"], calibrate=True, steps=40)
    assert (result.steps, result.kept, result.adapted) == (40, True, True)
    assert model.training and all(each.requires_grad and each.grad is None for each in model.parameters())
    touched = (each for each in model.modules() if isinstance(each, torch.nn.Linear | torch.nn.Embedding))
    assert not any(module._forward_hooks or "forward" in vars(module) for module in touched)
    assert result.bits_per_byte.keys() == {"heldout", "protected"}
    assert model.dtype == base.dtype and not model.config.tie_word_embeddings
    differing = changed(model, plain)
    assert differing["model.embed_tokens.weight"] == [100, 101, 102, 105]
    assert differing["lm_head.weight"] == [4, 8, 20, 100, 101, 102, 105]
    assert misreading(model, base) < 0.7 * misreading(plain, base)


@pytest.mark.parametrize(
    ("kind", "model_type", "keys", "task"),
    [
        (CAUSAL, "llama", {"tie_word_embeddings": False}, "causal"),
        (CAUSAL, "gpt2", {}, "causal"),
        (CAUSAL, "phi", {}, "causal"),
        (MASKED, "bert", {}, "masked"),
        ("AutoModel", "bert", {}, "vectors"),
        ("AutoModelForSequenceClassification", "roberta", {}, "vectors"),
        (SEQ2SEQ, "bart", {"decoder_layers": 1}, "copy"),
    ],
)
def test_frozen_calibration_changes_the_learned_rows_alone(folder, kind, model_type, keys, task):
    model = tiny(kind, model_type, **keys).to(device())
    plain = copy.deepcopy(model)
    extend(plain, folder, texts=VARIED, untie=False)
    result = extend(model, folder, texts=VARIED, heldout=VARIED, calibrate=True, frozen=True, untie=False, steps=12)
    assert (result.task, result.kept, result.adapted) == (task, True, False)
    assert (differing := changed(model, plain)) and all(rows == [100, 101, 102, 105] for rows in differing.values())


def test_an_encoder_comes_nearer_to_the_bases_vectors(folder):
    import torch

    def vector(each, ids):
        return each.cpu()(torch.tensor([ids])).last_hidden_state[0].mean(0)

    base = tiny("AutoModel", "bert", **LIVELY)
    plain, model = copy.deepcopy(base), copy.deepcopy(base).to(device())
    extend(plain, folder, texts=VARIED)
    extend(model, folder, texts=VARIED, calibrate=True, steps=60)
    texts, tokenizer = VARIED[:8], Artifact.load(folder).vocab
    spelled = {id: parts for id, (parts, _) in enumerate(NEW, 100)}
    pairs = [(ids[:32], [part for id in ids[:32] for part in spelled.get(id, [id])]) for ids in tokenizer.encode(texts)]
    far, near = (sum((vector(each, new) - vector(base, old)).norm() for new, old in pairs) for each in (plain, model))
    assert near < 0.9 * far


@pytest.mark.parametrize("calibrate", [{}, {"calibrate": True, "steps": 8}])
def test_a_model_that_does_not_write_never_prefers_a_new_token(folder, calibrate):
    import torch

    model = tiny(CAUSAL, "llama", tie_word_embeddings=True, **LIVELY).to(device())
    head = model.lm_head.weight.detach().cpu().clone()
    extend(model, folder, texts=VARIED, writes=False, **calibrate)
    learned = [100, 101, 102, 105]
    assert torch.equal(model.cpu().lm_head.weight[:100], head[:100])
    found = logits(model, [11, 100, 12, 101, 102, 4])
    assert (found[:, learned].max(1).values < found[:, :100].max(1).values).all()
    sampled = model.generate(
        torch.tensor([[11, 100]] * 50), do_sample=True, top_k=0, temperature=50.0, max_new_tokens=20
    )
    assert not torch.isin(sampled[:, 2:], torch.tensor(learned)).any()


def test_a_tied_head_that_must_stay_tied_cannot_be_kept_from_writing(folder):
    with pytest.raises(TokgraftError, match="`writes: false` needs a head of its own"):
        extend(tiny(SEQ2SEQ, "bart", decoder_layers=1), folder, writes=False)


def test_a_token_that_was_never_met_stays_read_only(folder):
    import torch

    model = tiny(CAUSAL, "llama", tie_word_embeddings=False).to(device())
    mean = model.lm_head.weight[:100].mean(0)
    result = extend(model, folder, texts=VARIED, calibrate=True, steps=20)
    assert 105 in result.read_only and len(result.read_only) < 4
    torch.testing.assert_close(model.lm_head.weight[105], mean)


def test_calibration_that_harms_held_out_text_is_dropped(folder):
    model = tiny(CAUSAL, "llama", tie_word_embeddings=False, **LIVELY).to(device())
    plain = copy.deepcopy(model)
    extend(plain, folder, texts=TEXTS)
    with pytest.warns(match="made held-out text worse"):
        result = extend(model, folder, texts=TEXTS, heldout=["w30 w31 " * 40], calibrate=True, steps=10)
    assert not result.kept and not changed(model, plain)


def test_the_default_budget_is_text_and_seconds_end_it_sooner(folder):
    def steps(texts=VARIED * 20, **budget):
        return extend(tiny(CAUSAL, "gpt2"), folder, texts=texts, calibrate=True, **budget).steps

    assert steps(tokens=1400) == 4 and steps(tokens=2800) == 8, "a step has about 370 of the base's tokens"
    assert steps(texts=VARIED[:2]) == 2, "four passes over a small corpus"
    assert steps(seconds=1e-6) == 1


def test_a_model_that_needs_more_than_text_is_refused(folder):
    with pytest.raises(TokgraftError, match="does not run on text alone"):
        extend(tiny("AutoModel", "t5"), folder, texts=VARIED, calibrate=True)


@pytest.mark.parametrize(
    ("model_type", "keys"),
    [("llama", {"tie_word_embeddings": True}), ("gpt2", {}), ("phi", {}), ("gpt_neox", {}), ("mixtral", {})],
)
def test_files_and_memory_are_calibrated_alike(tmp_path, folder, model_type, keys):
    import torch

    from tokgraft.model.running import load

    tiny(CAUSAL, model_type, **keys).save_pretrained(tmp_path / "base", max_shard_size="20KB")
    record, model = on_disk(tmp_path, folder, steps=6), load(tmp_path / "base")
    assert record.adapted and extend(model, folder, texts=VARIED, calibrate=True, steps=6).read_only == record.read_only
    slack = 1e-5 if model.dtype == torch.float32 else 0.02
    torch.testing.assert_close(load(tmp_path / "out").state_dict(), model.state_dict(), atol=slack, rtol=slack)


def test_a_stopped_calibration_goes_on_to_the_same_weights(tmp_path, folder, monkeypatch):
    from tokgraft.model.calibration import loop

    steps, step = [], loop._step

    def counted(*arguments):
        steps.append(None)
        if len(steps) in stops:
            raise KeyboardInterrupt
        step(*arguments)

    monkeypatch.setattr(loop, "_step", counted)
    monkeypatch.setattr(loop, "_SAVING", 0)
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda **_: None)  # A GPU sums in any order.
    weights = []
    for place, stops in ((tmp_path / "whole", ()), (tmp_path / "stopped", (2, 12))):
        tiny(CAUSAL, "llama", **LIVELY).save_pretrained(place / "base")
        steps.clear()
        for _ in stops:
            with pytest.raises(KeyboardInterrupt):
                on_disk(place, folder, steps=12, batch=1)
        on_disk(place, folder, steps=12, batch=1)
        weights.append(((place / "out/model.safetensors").read_bytes(), len(steps) - len(stops)))
    assert weights[0] == weights[1]


def test_the_teacher_needs_no_second_model(tmp_path, folder):
    """Half precision on a GPU, where the weights dwarf all else."""
    import torch

    from tokgraft.model.running import load

    sizes = {"hidden_size": 64, "intermediate_size": 256, "head_dim": 32}
    tiny(CAUSAL, "llama", **sizes).half().save_pretrained(tmp_path / "base")
    model, made = load(tmp_path / "base"), []
    assert model.dtype == (torch.float32 if device() == "cpu" else torch.float16)
    with torch.nn.modules.module.register_module_forward_pre_hook(lambda module, _: made.append(module)):
        extend(model, folder, texts=VARIED, calibrate=True, steps=2)
    layers = {module for module in made if isinstance(module, torch.nn.Linear)}
    assert layers and layers <= set(model.modules())

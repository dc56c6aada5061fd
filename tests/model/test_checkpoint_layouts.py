"""Unusual layouts, on tiny random models of the real classes: each is right or refused, on disk and in memory."""

import copy

import pytest
from support.torch_models import CAUSAL, MASKED, MULTIMODAL, TEXT, TEXTS, extend, logits, make, tiny
from support.weights import built

from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.model import verification
from tokgraft.model.material import Material
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.record import RUNNING
from tokgraft.model.source import read_source
from tokgraft.util.files import read_json, to_json

pytestmark = pytest.mark.heavy

PER_LAYER = {"vocab_size_per_layer_input": 128, "hidden_size_per_layer_input": 4, "num_kv_shared_layers": 0}
PER_LAYER |= {"layer_types": ["sliding_attention", "full_attention"]}
GEMMA3N = TEXT | PER_LAYER | {"laurel_rank": 2, "activation_sparsity_pattern": [0.0, 0.0]}


def on_disk(tmp_path, model, new=40, **options):
    model.save_pretrained(tmp_path / "base")
    source, folder = read_source(tmp_path / "base"), built(tmp_path / "built", new)
    return source, write_checkpoint(source, folder, tmp_path / "out", CheckpointOptions(**options), TEXTS)


def assert_right_both_ways(tmp_path, model):
    import torch

    expected = logits(model, [5, 6, 7])[:, :100]
    source, edit = on_disk(tmp_path, model)
    assert verification.check_running(tmp_path / "out", source, edit.growth).passed == list(RUNNING)
    extend(model, tmp_path / "built", texts=TEXTS)
    model.save_pretrained(tmp_path / "saved")
    for each in (model, *(type(model).from_pretrained(tmp_path / name) for name in ("out", "saved"))):
        torch.testing.assert_close(logits(each, [5, 6, 7])[:, :100], expected)
        torch.testing.assert_close(logits(each, [5, 100, 139]), logits(model, [5, 100, 139]))
    ids = torch.tensor([[5, 100, 139]])
    model(input_ids=ids, labels=ids).loss.backward()
    return edit


def assert_untouched(model, folder, message):
    import torch

    before = copy.deepcopy(model)
    with pytest.raises(TokgraftError, match=message):
        extend(model, folder)
    assert model.config.to_dict() == before.config.to_dict() and str(model) == str(before)
    assert all(map(torch.equal, model.state_dict().values(), before.state_dict().values(), strict=True))


@pytest.mark.parametrize("name", MULTIMODAL)
def test_case_39_multimodal_models_are_causal(tmp_path, name):
    model = make(f"{name}ForConditionalGeneration", **{"text_config": TEXT} | MULTIMODAL[name])
    plain = copy.deepcopy(model)
    edit = assert_right_both_ways(tmp_path, model)
    assert (edit.input, edit.output) == (("ends", "ends") if edit.tied else ("last", "first"))
    assert extend(plain, tmp_path / "built", texts=TEXTS, calibrate=True, steps=2).task == "causal"


def test_case_40_gemma_3n_without_rows_in_its_layers_is_refused(tmp_path):
    model = make("Gemma3nForCausalLM", **GEMMA3N | {"vocab_size_per_layer_input": 96})
    with pytest.raises(TokgraftError, match="no rows for high ids"):
        on_disk(tmp_path, model)
    assert_untouched(model, built(tmp_path / "built", 40), "no rows for high ids")


@pytest.mark.parametrize(
    ("name", "keys"),
    [("Gemma4ForCausalLM", TEXT | PER_LAYER | {"global_head_dim": 8}), ("Gemma3nForCausalLM", GEMMA3N)],
)
def test_case_42_tables_for_each_layer_grow(tmp_path, name, keys):
    model = make(name, **keys)
    assert_right_both_ways(tmp_path, model)
    table = model.model.embed_tokens_per_layer.weight.detach()
    assert len(table) == 140 and table[100].abs().max() <= table[:100].abs().max()


@pytest.mark.parametrize("legacy", [True, False])
def test_case_42_both_heads_of_deberta(tmp_path, legacy):
    model = tiny(MASKED, "deberta-v2", legacy=legacy)
    plain = copy.deepcopy(model)
    assert_right_both_ways(tmp_path, model)
    folder = built(tmp_path / "built", 40, mask_token="<unk>")
    assert extend(plain, folder, texts=TEXTS, calibrate=True, steps=2).kept


def test_calibration_on_disk_spares_the_tables_of_layers(tmp_path):
    from tokgraft.model.calibration.stored import calibrate_files

    make("Gemma3nForCausalLM", **GEMMA3N).save_pretrained(tmp_path / "base")
    options, folder = CheckpointOptions(calibrate=True, frozen=True, steps=2), built(tmp_path / "built", 40)
    _, changes = calibrate_files(
        read_source(tmp_path / "base"), folder, options, Material(TEXTS, {}), tmp_path / "state"
    )
    assert list(changes) == ["model.embed_tokens.weight"]


def test_a_model_that_breaks_once_it_has_grown_is_put_back(tmp_path):
    import torch

    model, folder = tiny(CAUSAL, "llama"), built(tmp_path / "built", 40)
    hook = model.lm_head.register_forward_hook(lambda module, inputs, output: output + torch.zeros(128))
    assert_untouched(model, folder, "fails to load or to run")
    hook.remove()
    model.lm_head.register_forward_hook(lambda module, inputs, output: output * module.out_features)
    assert_untouched(model, folder, "differ from the base's")


def test_a_model_that_would_not_load_again_is_refused(tmp_path):
    import torch
    from transformers import LlamaForCausalLM

    class WithPairs(LlamaForCausalLM):
        def __init__(self, config):
            super().__init__(config)
            self.pairs = torch.nn.Embedding(2 * config.vocab_size, 4)

    assert_untouched(WithPairs(tiny(CAUSAL, "llama").config), built(tmp_path / "built", 40), "pairs.weight would not")


@pytest.mark.parametrize(
    ("row", "value", "message"), [(139, float("nan"), "not finite"), (50, 3.0, "differ from the base's")]
)
def test_the_finished_model_is_run(tmp_path, row, value, message):
    source, edit = on_disk(tmp_path, tiny(CAUSAL, "llama"))
    read_source(tmp_path / "out").tensors["model.embed_tokens.weight"].open("r+")[row] = value
    with pytest.raises(TokgraftError, match=message):
        verification.check_running(tmp_path / "out", source, edit.growth)


def test_a_finished_model_that_does_not_load_is_refused(tmp_path):
    source, edit = on_disk(tmp_path, tiny(CAUSAL, "llama"))
    (tmp_path / "out/config.json").write_bytes(to_json(read_json(tmp_path / "out/config.json") | {"vocab_size": 150}))
    with pytest.raises(TokgraftError, match="fails to load"):
        verification.check_running(tmp_path / "out", source, edit.growth)


def test_a_model_that_is_too_large_is_said_not_to_have_run(tmp_path, monkeypatch):
    source, edit = on_disk(tmp_path, tiny(CAUSAL, "llama", intermediate_size=8192))
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    checks = verification.check_running(tmp_path / "out", source, edit.growth)
    assert not checks.passed and "memory" in checks.not_run["new_tokens_run"]

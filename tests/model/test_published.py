"""Every mode on tiny random models of the real classes, with their configs laid out as their makers publish them."""

import copy

import pytest
from support.folders import fast
from support.removals import edited
from support.torch_models import CAUSAL, LAYERS, MASKED, TEXT, TEXTS, VISION, extend, logits, make, tiny
from support.weights import built

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.model import verification
from tokgraft.model.material import Material
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.record import RUNNING
from tokgraft.model.source import read_source
from tokgraft.util.files import read_json, to_json

pytestmark = pytest.mark.heavy

MODES = pytest.mark.parametrize("mode", ["add", "replace", "trim"])
SHAPE = LAYERS | {"num_key_value_heads": 2, "head_dim": 8}
QWEN = TEXT | {"bos_token_id": 94, "eos_token_id": 2, "rope_scaling": {"type": "mrope", "mrope_section": [1, 1, 2]}}
QWEN_IDS = {"image_token_id": 99, "video_token_id": 98, "vision_start_token_id": 97, "vision_end_token_id": 96}
QWEN_VISION = {"depth": 1, "hidden_size": 16, "num_heads": 2, "intermediate_size": 32, "out_hidden_size": 16}
PER_LAYER = {"vocab_size_per_layer_input": 128, "hidden_size_per_layer_input": 4, "num_kv_shared_layers": 0}
PER_LAYER |= {"layer_types": ["sliding_attention", "full_attention"], "global_head_dim": 8}
MLLAMA_VISION = {"hidden_size": 16, "intermediate_size": 32, "attention_heads": 2, "num_hidden_layers": 2}
MLLAMA_VISION |= {"num_global_layers": 1, "intermediate_layers_indices": [0], "vision_output_dim": 32}
MLLAMA_VISION |= {"image_size": 16, "patch_size": 4}
CONFIGS = {
    # Neither sizes nor ids are in its text config.
    "Gemma3ForConditionalGeneration": {
        "model_type": "gemma3", "image_token_index": 99, "boi_token_index": 97, "eoi_token_index": 98,
        "eos_token_id": [2, 95], "mm_tokens_per_image": 4, "text_config": SHAPE | {"model_type": "gemma3_text"},
        "vision_config": VISION | {"model_type": "siglip_vision_model"},
    },
    "Gemma4ForConditionalGeneration": {
        "model_type": "gemma4", "image_token_id": 99, "video_token_id": 98, "audio_token_id": 97,
        "text_config": TEXT | PER_LAYER | {"model_type": "gemma4_text"},
    },
    # The image token is the tokenizer's last, and lies beyond `vocab_size`.
    "MllamaForConditionalGeneration": {
        "model_type": "mllama", "image_token_index": 99, "vision_config": MLLAMA_VISION,
        "text_config": TEXT | {"model_type": "mllama_text_model", "vocab_size": 99, "cross_attention_layers": [1]},
    },
    # These two are flat.
    "Qwen2VLForConditionalGeneration": QWEN | QWEN_IDS | {
        "model_type": "qwen2_vl", "vision_config": {"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2},
    },
    "Qwen2_5_VLForConditionalGeneration": QWEN | QWEN_IDS | {"model_type": "qwen2_5_vl", "vision_config": QWEN_VISION},
    "Qwen3VLForConditionalGeneration": QWEN_IDS | {
        "model_type": "qwen3_vl", "vision_config": QWEN_VISION | {"deepstack_visual_indexes": []},
        "text_config": QWEN | {"rope_scaling": {"rope_type": "default", "mrope_section": [2, 1, 1]}},
    },
}  # fmt: skip


def folder_for(mode, folder):
    """The base's last token is a special one."""
    built(folder, 40) if mode == "add" else edited(folder, mode)
    backend = fast(folder)
    backend.add_special_tokens(["w99"])
    backend.save(str(folder / "tokenizer.json"))
    return Artifact.load(folder).idmap


def published(folder, name):
    config = CONFIGS[name]
    model = make(name, **{key: value for key, value in config.items() if key != "model_type"})
    model.save_pretrained(folder)
    (folder / "config.json").write_bytes(to_json(config | {"architectures": [name]}))
    return type(model).from_pretrained(folder)


def edited_both_ways(root, model, mode):
    """The model in memory, from the files, and saved from memory. All have the base's logits for kept tokens."""
    import torch

    idmap, source = folder_for(mode, root / "built"), read_source(root / "base")
    shown, kept = [5, 60, 0, 70], [old for old in idmap.kept if 0 <= old < 99]
    expected = logits(model, shown)[:, kept]
    edit = write_checkpoint(source, root / "built", root / "out", CheckpointOptions(), TEXTS)
    assert verification.check_running(root / "out", source, edit.growth).passed == list(RUNNING)
    extend(model, root / "built", texts=TEXTS)
    model.save_pretrained(root / "saved")
    models = [model, *(type(model).from_pretrained(root / name) for name in ("out", "saved"))]
    shown, kept, new = list(map(idmap.to_result, shown)), list(map(idmap.to_result, kept)), [5, *idmap.new_ids[:3]]
    for each in models:
        torch.testing.assert_close(logits(each, shown)[:, kept], expected)
        torch.testing.assert_close(logits(each, new), logits(model, new), atol=1e-4, rtol=0)
    ids = torch.tensor([new])
    model(input_ids=ids, labels=ids).loss.backward()
    with pytest.raises(TokgraftError, match="already"):
        extend(model, root / "built")
    return idmap, models


@MODES
@pytest.mark.parametrize("name", CONFIGS)
def test_multimodal_models(tmp_path, name, mode):
    import torch

    model = published(tmp_path / "base", name)
    plain, rows = copy.deepcopy(model), model.get_input_embeddings().weight.detach().clone()
    idmap, models = edited_both_ways(tmp_path, model, mode)
    for each in models:
        table = each.get_input_embeddings()
        assert each.config.image_token_id == idmap.to_result(99) and torch.equal(
            table.weight[idmap.to_result(99)], rows[99]
        )
        assert table.num_embeddings == len(table.weight) and (mode != "replace" or len(table.weight) == len(rows))
        assert mode != "trim" or each.config.get_text_config().vocab_size == 73
    assert extend(plain, tmp_path / "built", texts=TEXTS, calibrate=True, steps=2).steps == 2


@MODES
def test_mllama_still_sees_its_picture(tmp_path, mode):
    import torch

    model = published(tmp_path / "base", "MllamaForConditionalGeneration")
    picture = {"pixel_values": torch.rand(1, 1, 4, 3, 16, 16), "aspect_ratio_ids": torch.tensor([[1]])}
    picture |= {"aspect_ratio_mask": torch.ones(1, 1, 4).long(), "cross_attention_mask": torch.ones(1, 2, 1, 4).long()}
    expected = model(torch.tensor([[99, 5]]), **picture).logits[..., :10]
    idmap, models = edited_both_ways(tmp_path, model, mode)
    for each in models:
        found = each(torch.tensor([[idmap.to_result(99), 5]]), **picture).logits[..., :10]
        torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("mode", ["replace", "trim"])
@pytest.mark.parametrize(
    ("kind", "model_type"),
    [
        (CAUSAL, "gpt2"),
        (CAUSAL, "phi"),
        (MASKED, "xlm-roberta"),
        (MASKED, "deberta-v2"),
        ("AutoModelForSeq2SeqLM", "bart"),
    ],
)
def test_heads_and_biases(tmp_path, kind, model_type, mode):
    keys = {"decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32} if model_type == "bart" else {}
    model = tiny(kind, model_type, **keys)
    model.save_pretrained(tmp_path / "base")
    edited_both_ways(tmp_path, model, mode)


def test_the_padding_row_of_a_loaded_model_moves(tmp_path):
    model = make("LlamaForCausalLM", **TEXT | {"pad_token_id": 99})
    edited(tmp_path / "built", "trim")
    extend(model, tmp_path / "built")
    assert model.get_input_embeddings().padding_idx == model.model.padding_idx == 69


def test_the_trial_sees_a_row_in_the_wrong_place(tmp_path):
    tiny(CAUSAL, "llama", tie_word_embeddings=False).save_pretrained(tmp_path / "base")
    edited(tmp_path / "built", "trim")
    source = read_source(tmp_path / "base")
    edit = write_checkpoint(source, tmp_path / "built", tmp_path / "out", CheckpointOptions(), ())
    head = read_source(tmp_path / "out").tensors["lm_head.weight"].open("r+")
    head[[20, 21]] = head[[21, 20]]
    with pytest.raises(TokgraftError, match="differ from the base's"):
        verification.check_running(tmp_path / "out", source, edit.growth)


@MODES
def test_gpt_oss_keeps_its_packed_experts(tmp_path, mode):
    import torch
    from safetensors.torch import load_file, save_file
    from transformers import GptOssForCausalLM
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    keys = TEXT | {"hidden_size": 32, "num_local_experts": 2, "num_experts_per_tok": 1, "eos_token_id": [2, 95]}
    make("GptOssForCausalLM", **keys).bfloat16().save_pretrained(tmp_path / "base")
    tensors = load_file(tmp_path / "base/model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 120, dtype=torch.uint8)
    save_file(tensors, tmp_path / "base/model.safetensors", {"format": "pt"})
    spared = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]
    quantised = {"quantization_config": {"modules_to_not_convert": spared, "quant_method": "mxfp4"}}
    (tmp_path / "base/config.json").write_bytes(to_json(read_json(tmp_path / "base/config.json") | quantised))
    idmap = folder_for(mode, tmp_path / "built")
    write_checkpoint(read_source(tmp_path / "base"), tmp_path / "built", tmp_path / "out", CheckpointOptions(), ())

    def unpacked(folder):
        """transformers' own unpacking, since its loader for such files needs accelerate."""
        config, state = read_json(folder / "config.json"), load_file(folder / "model.safetensors")
        assert config.pop("quantization_config") == quantised["quantization_config"]
        for name in [name.removesuffix("_blocks") for name in state if name.endswith("_blocks")]:
            state[name] = convert_moe_packed_tensors(state.pop(f"{name}_blocks"), state.pop(f"{name}_scales"))
        model = GptOssForCausalLM(GptOssForCausalLM.config_class(**config)).eval()
        model.load_state_dict(state)
        return model

    before, after = unpacked(tmp_path / "base"), unpacked(tmp_path / "out")
    found = logits(after, [5, idmap.to_result(60)])[:, list(map(idmap.to_result, range(50, 100)))]
    torch.testing.assert_close(found, logits(before, [5, 60])[:, 50:100])
    assert after.generation_config.eos_token_id == [2, idmap.to_result(95)]


@pytest.mark.parametrize("mode", ["replace", "trim"])
def test_frozen_calibration_writes_only_new_rows_though_their_parts_are_gone(tmp_path, mode):
    from tokgraft.model.calibration.stored import calibrate_files

    tiny(CAUSAL, "llama", tie_word_embeddings=False).save_pretrained(tmp_path / "base")
    idmap, options = edited(tmp_path / "built", mode), CheckpointOptions(calibrate=True, frozen=True, steps=2)
    source = read_source(tmp_path / "base")
    _, changes = calibrate_files(source, tmp_path / "built", options, Material(TEXTS, {}), tmp_path / "state")
    assert changes.keys() == {"model.embed_tokens.weight", "lm_head.weight"}
    assert all(change["ids"].tolist() == idmap.new_ids for change in changes.values())

"""Tiny random models of the real classes. Calling these needs torch."""

import copy

CAUSAL, MASKED, SEQ2SEQ = "AutoModelForCausalLM", "AutoModelForMaskedLM", "AutoModelForSeq2SeqLM"
TEXTS = [" ".join(["w4 n100 w9 n101 w7 n102 w8"] * 30)] * 20
LAYERS = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
TEXT = LAYERS | {"vocab_size": 128, "num_key_value_heads": 2, "head_dim": 8, "pad_token_id": 0}
TEXT |= {"bos_token_id": 1, "eos_token_id": 2}
VISION = LAYERS | {"image_size": 16, "patch_size": 4}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 2]}}
MULTIMODAL = {
    "Gemma3": {"vision_config": VISION, "mm_tokens_per_image": 4, "image_token_index": 99},
    "Mistral3": {"vision_config": VISION | {"head_dim": 8}, "image_token_index": 99},
    "Llava": {"vision_config": VISION, "image_token_index": 99},
    "Qwen2VL": {
        "text_config": TEXT | MROPE,
        "vision_config": {"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2},
    },
}


def extend(*arguments, **options):
    """Imported late, since the quick run collects these tests without torch."""
    from tokgraft import checkpoint

    return checkpoint.extend(*arguments, **options)


def make(name, **keys):
    import torch
    import transformers

    torch.manual_seed(0)
    kind = getattr(transformers, name)
    return kind(kind.config_class(**copy.deepcopy(keys))).eval()


def tiny(kind, model_type, **keys):
    import torch
    import transformers

    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 128}
    config = transformers.AutoConfig.for_model(model_type, **sizes, pad_token_id=0, bos_token_id=1, eos_token_id=2)
    narrow = {"intermediate_size": 32, "num_key_value_heads": 2, "ffn_dim": 32, "decoder_attention_heads": 2}
    config.update({key: value for key, value in narrow.items() if hasattr(config, key)} | keys)
    torch.manual_seed(0)
    model = getattr(transformers, kind).from_config(config).eval()
    for name, tensor in model.state_dict().items():
        if name.endswith("bias") and tensor.is_floating_point():
            tensor.normal_(std=0.1)
    return model


def logits(model, ids):
    import torch

    ids = torch.tensor([ids])
    with torch.no_grad():
        return model(ids, **({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})).logits[0]

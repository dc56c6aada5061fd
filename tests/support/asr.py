"""Tiny NeMo models with random weights. Only the tests of tests/speech have NeMo."""

import numpy as np
import torch
from nemo.collections.asr import models
from omegaconf import OmegaConf

MODULES = "nemo.collections.asr.modules"
KINDS = ("ctc", "rnnt", "tdt", "hybrid")
WIDTH = 32

_TIME = np.arange(16_000, dtype=np.float32) / 16_000
SOUNDS = [np.sin(2 * np.pi * (low + rise * _TIME) * _TIME) for low, rise in ((100, 1500), (3000, -1200), (700, 300))]
"""A second each of a rising or falling tone."""


def model(kind, folder, dropout=0.1, prediction="RNNTDecoder", durations=(0, 1, 2), **more):
    """On the tokenizer of `folder`."""
    torch.manual_seed(0)
    encoder = {"feat_in": 16, "n_layers": 1, "d_model": WIDTH, "n_heads": 2, "subsampling_conv_channels": 8}
    config = {
        "sample_rate": 16_000,
        "tokenizer": {"dir": str(folder), "type": "bpe"},
        "preprocessor": {"_target_": f"{MODULES}.AudioToMelSpectrogramPreprocessor", "features": 16, "dither": 0.0},
        "encoder": {"_target_": f"{MODULES}.ConformerEncoder", **encoder},
    } | more
    head = {"_target_": f"{MODULES}.ConvASRDecoder", "feat_in": WIDTH, "num_classes": -1, "vocabulary": []}
    if kind == "ctc":
        return models.EncDecCTCModelBPE(OmegaConf.create(config | {"decoder": head})).eval()
    network = {"pred_hidden": WIDTH, "pred_rnn_layers": 1, "dropout": 0.0}
    joint = {"joint_hidden": WIDTH, "activation": "relu", "dropout": dropout}
    config |= {
        "model_defaults": {"enc_hidden": WIDTH, "pred_hidden": WIDTH},
        "decoder": {"_target_": f"{MODULES}.{prediction}", "prednet": network},
        "joint": {"_target_": f"{MODULES}.RNNTJoint", "jointnet": joint},
        "decoding": {"strategy": "greedy_batch", "greedy": {"max_symbols": 3}},
    }
    if kind == "tdt":
        config["joint"]["num_extra_outputs"] = len(durations)
        config["decoding"] |= {"model_type": "tdt", "durations": list(durations)}
        config["loss"] = {"loss_name": "tdt", "tdt_kwargs": {"durations": list(durations)}}
    if kind == "hybrid":
        config["aux_ctc"] = {"decoder": head, "ctc_loss_weight": 0.3}
    made = models.EncDecHybridRNNTCTCBPEModel if kind == "hybrid" else models.EncDecRNNTBPEModel
    return made(OmegaConf.create(config)).eval()


def restored(path):
    return models.ASRModel.restore_from(str(path), map_location="cpu").eval()


def transcripts(model, sounds):
    return [each.text for each in model.transcribe(sounds, verbose=False)]

"""Parakeet and Whisper as transformers loads and runs them. tests/speech has NeMo and faster-whisper."""

import json
import shutil

import pytest
from support.builds import build
from support.folders import auto, ids, rows
from support.texts import DATA, ENGLISH

from tokgraft import Tokenizer, TokgraftError
from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.formats import hub
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source
from tokgraft.model.verification import verify
from tokgraft.util.files import read_json

HINDI = DATA / "hindi.txt"
ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
ENCODER |= {"subsampling_conv_channels": 4, "num_mel_bins": 16, "initializer_range": 0.5}


def parakeet_style(folder, blank):
    """A tokenizer laid out as NVIDIA's are: BPE without bytes, and the blank as its last token."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    backend = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    first = ["<unk>"] if blank == "<pad>" else ["<unk>", "<pad>"]
    backend.train_from_iterator(ENGLISH, trainers.BpeTrainer(vocab_size=200, special_tokens=first, show_progress=False))
    backend.add_special_tokens([blank])
    folder.mkdir()
    backend.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "ParakeetTokenizerFast", "pad_token": "<pad>", "unk_token": "<unk>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def builds(once):
    def make(blank, folder):
        base = parakeet_style(folder / "base", blank)
        return base, build(folder, base=base, corpus=HINDI, new_tokens=100, special_tokens=["<noise>"])[100]

    return lambda blank: once(f"parakeet_{blank[1:-1]}", lambda folder: make(blank, folder))


@pytest.mark.parametrize("blank", ["<pad>", "<blank>"])
def test_new_tokens_go_before_the_blank(builds, blank):
    base, folder = builds(blank)
    old, new = auto(base), auto(folder)
    assert type(new) is type(old) and new.convert_tokens_to_ids(blank) == len(new) - 1 == 301
    assert read_json(folder / "mapping.json")["kept"] == [*range(200), *[-1] * 101, 200]
    assert [row["id"] for row in rows(folder)] == list(range(200, 301))
    assert ids(new, ENGLISH[0]) == ids(old, ENGLISH[0])
    for line in HINDI.read_text("utf-8").splitlines():
        assert new.decode(ids(new, line), group_tokens=False) == line


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"new_tokens": 10}, "required terms and characters need"),
        ({"special_tokens": [{"token": "<p>", "role": "pad"}]}, "its model's blank"),
        ({"checkpoint": {"calibrate": True}}, "is a speech model"),
    ],
)
def test_what_a_speech_model_cannot_take(tmp_path, config, message):
    base = parakeet_style(tmp_path / "base", "<pad>")
    (base / "config.json").write_text('{"model_type": "parakeet_ctc"}')
    assert message in build(tmp_path, base=base, corpus=HINDI, **{"new_tokens": 80} | config, ok=False).output


def tiny(kind, base, folder):
    import torch
    import transformers

    keys = {"pad_token_id": 200} if kind == "CTC" else {"pad_token_id": 1, "blank_token_id": 200}
    keys |= {} if kind == "CTC" else {"decoder_hidden_size": 16, "num_decoder_layers": 1, "max_symbols_per_step": 2}
    torch.manual_seed(0)
    config = getattr(transformers, f"Parakeet{kind}Config")(vocab_size=201, encoder_config=ENCODER, **keys)
    model = getattr(transformers, f"ParakeetFor{kind}")(config).eval()
    if kind != "CTC":
        model.generation_config.decoder_start_token_id = 200
        model.generation_config.suppress_tokens = list(range(201, 206)) if kind == "TDT" else None
    head = model.ctc_head if kind == "CTC" else model.joint.head
    while 200 not in heard(model)[0][0][1:]:  # Some frames must be blank.
        head.bias.data[200] += 1
    model.save_pretrained(shutil.copytree(base, folder))
    return model


def heard(model):
    import torch

    sound = torch.randn(2, 400, 16, generator=torch.Generator().manual_seed(1))
    limit = {} if "CTC" in type(model).__name__ else {"max_new_tokens": 200}
    output = model.generate(input_features=sound, attention_mask=torch.ones(2, 400, dtype=torch.long), **limit)
    return getattr(output, "sequences", output).tolist(), getattr(output, "durations", torch.zeros(0)).tolist()


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["CTC", "RNNT", "TDT"])
def test_it_transcribes_as_before(builds, tmp_path, kind):
    from tokgraft.checkpoint import extend

    base, folder = builds("<pad>" if kind == "CTC" else "<blank>")
    model, target = tiny(kind, base, tmp_path / "base"), tmp_path / "out"
    before, durations = heard(model)
    assert 200 in before[0][1:] and len(set(before[0])) > 3
    source = read_source(tmp_path / "base")
    edit = write_checkpoint(source, folder, target, CheckpointOptions(), HINDI.read_text("utf-8").splitlines())
    assert "old_outputs_kept" in verify(target, source, folder, edit.growth, []).passed
    extend(model, folder)
    for result in (type(model).from_pretrained(target), model):
        after = heard(result)
        assert ([Artifact.load(folder).idmap.to_base(each) for each in after[0]], after[1]) == (before, durations)
        assert kind != "TDT" or result.generation_config.suppress_tokens == list(range(302, 307))


@pytest.mark.heavy
def test_a_blank_that_is_not_last_is_refused(builds, tmp_path):
    base, folder = builds("<pad>")
    tiny("CTC", base, tmp_path / "base")
    file = tmp_path / "base/config.json"
    file.write_text(json.dumps(read_json(file) | {"pad_token_id": 0}))
    with pytest.raises(TokgraftError, match="must be the last id"):
        write_checkpoint(read_source(tmp_path / "base"), folder, tmp_path / "out", CheckpointOptions(), [])


@pytest.mark.heavy
@pytest.mark.parametrize(
    "config",
    [
        {"new_tokens": 10},
        {"mode": "trim", "vocab_size": 50_000},
        {"mode": "replace", "new_tokens": 10, "special_tokens": ["<|xx|>"]},
    ],
)
def test_case_31_whisper_keeps_its_size_and_its_special_tokens(tmp_path, config):
    output = build(tmp_path, base="openai/whisper-tiny", **config, ok=False).output
    assert "as a timestamp" in output and "`mode: replace`" in output


@pytest.mark.heavy
def test_whisper_takes_no_token_at_run_time():
    with pytest.raises(TokgraftError, match="`mode: replace`"):
        Tokenizer.from_pretrained(hub.locate("openai/whisper-tiny")).add_tokens(["<new>"])

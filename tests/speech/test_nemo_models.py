"""Our `.nemo` files in the real NeMo."""

import io
import tarfile
import time

import pytest
import torch
import yaml
from support.asr import KINDS, SOUNDS, model, restored, transcripts
from support.bases import train
from support.builds import build
from support.pages import FOLDER, follow
from support.texts import DATA, ENGLISH

from tokgraft import Tokenizer, TokgraftError
from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.model.on_disk import write_checkpoint
from tokgraft.model.source import read_source

HINDI = (DATA / "hindi.txt").read_text("utf-8").splitlines()
SIZE = 256
"""With the blank, as many rows as the preprocessor has frequencies."""


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    folder = tmp_path_factory.mktemp("english")
    path = train(folder / "spm.model", map(str.lower, ENGLISH), vocab_size=SIZE, model_type="bpe", bos_id=-1, eos_id=-1)
    Tokenizer.from_pretrained(path).save_pretrained(folder / "tokenizer")
    return folder / "tokenizer"


@pytest.fixture(scope="module")
def base(english):
    model("hybrid", english, train_ds=None, notes={"manifest_filepath": "ward-7.json"}).save_to(
        english.parent / "a.nemo"
    )
    return english.parent / "a.nemo"


@pytest.fixture(scope="module")
def built(base):
    """Hindi, and English with the capitals that the base lacks."""
    corpus = [str(DATA / "hindi.txt"), str(DATA / "speech.jsonl")]
    return build(base.parent, base=base, corpus=corpus, new_tokens=200)[200]


def extended(path, built, target, **options):
    write_checkpoint(read_source(path), built, target, CheckpointOptions(**options), HINDI)
    return target / "model.nemo"


def heard(model):
    """The text and the times of each decoder."""
    found = []
    for decoder in ("rnnt", "ctc") if hasattr(model, "ctc_decoder") else (None,):
        if decoder:
            model.change_decoding_strategy(decoder_type=decoder, verbose=False)
        found += [(each.text, list(map(int, each.timestamp))) for each in model.transcribe(SOUNDS, verbose=False)]
    return found


def assert_same(old, new, folder):
    idmap, grown = Artifact.load(folder).idmap, new.tokenizer.vocab_size - SIZE
    kept = [(id, old) for id, old in enumerate(idmap.kept) if old >= 0]
    tensors, changed = new.state_dict(), 0
    for name, before in old.state_dict().items():
        after = tensors[name]
        if after.shape == before.shape and torch.equal(after, before):
            continue
        changed += 1
        assert torch.equal(after[[id for id, _ in kept]], before[[old for _, old in kept]]), name
        assert torch.equal(after[SIZE + grown :], before[SIZE:]), name
    assert changed >= 2


@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, {}) for kind in KINDS), ("rnnt", {"dropout": 0}), ("rnnt", {"prediction": "StatelessTransducerDecoder"})],
)
def test_it_restores_and_transcribes_as_before(english, built, tmp_path, kind, options):
    old = model(kind, english, **options)
    old.save_to(tmp_path / "old.nemo")
    new = restored(extended(tmp_path / "old.nemo", built, tmp_path / "out"))
    assert type(new) is type(old) and new.tokenizer.vocab_size == SIZE + 200
    assert_same(old, new, built)
    expected = heard(old)
    assert heard(new) == expected and all(text for text, _ in expected)
    assert [new.tokenizer.ids_to_text(new.tokenizer.text_to_ids(line)) for line in HINDI if "़" not in line] == [
        line for line in HINDI if "़" not in line
    ]
    new.save_to(tmp_path / "trained.nemo")  # A trained result is a base again.
    assert read_source(tmp_path / "trained.nemo").model.tokens == new.tokenizer.vocab


@pytest.mark.parametrize("config", [{"mode": "replace", "new_tokens": 70}, {"mode": "trim", "vocab_size": 200}])
def test_the_blank_follows_in_the_other_modes(english, tmp_path, config):
    old = model("tdt", english)
    old.save_to(tmp_path / "old.nemo")
    (size,) = {*config.values()} - {config["mode"]}
    folder = build(tmp_path, base="old.nemo", corpus=DATA / "hindi.txt", **config)[size]
    assert_same(old, restored(extended(tmp_path / "old.nemo", folder, tmp_path / "out")), folder)


def test_a_transducer_learns_a_new_script(english, built, tmp_path):
    model("rnnt", english, loss={"loss_name": "pytorch"}).save_to(tmp_path / "old.nemo")
    new, text = restored(extended(tmp_path / "old.nemo", built, tmp_path / "out")), "आज मौसम"
    sound, ids = torch.tensor(SOUNDS[0][:2000])[None], torch.tensor([new.tokenizer.text_to_ids(text)])
    optimizer, length = torch.optim.Adam(new.parameters(), lr=0.01), torch.tensor([ids.shape[1]])
    for _ in range(120):
        encoded, frames = new.train()(input_signal=sound, input_signal_length=torch.tensor([2000]))
        scores = new.joint(encoder_outputs=encoded, decoder_outputs=new.decoder(targets=ids, target_length=length)[0])
        optimizer.zero_grad()
        new.loss(log_probs=scores, targets=ids, input_lengths=frames, target_lengths=length).backward()
        optimizer.step()
    assert transcripts(new, [SOUNDS[0][:2000]]) == [text]


def test_the_walkthrough(tmp_path):
    follow((FOLDER / "nemo.md").read_text("utf-8"), tmp_path)


def members(path):
    with tarfile.open(path) as tar:
        return {each.name.removeprefix("./"): tar.extractfile(each).read() for each in tar if each.isreg()}


def repacked(path, target, change, mode="w"):
    files = members(path)
    change(files)
    with tarfile.open(target, mode) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return target


def test_the_archive_is_the_same_each_time_and_holds_no_path(base, built, tmp_path):
    first = extended(base, built, tmp_path / "first")
    time.sleep(1)
    zipped = repacked(base, tmp_path / "zipped.nemo", lambda files: files.update({"../x": b""}), "w:gz")
    assert extended(zipped, built, tmp_path / "second").read_bytes() == first.read_bytes()
    for private in (str(base.parent).encode(), b"ward-7"):
        assert private in base.read_bytes() and private not in first.read_bytes()


def with_weights(value):
    def change(files):
        tensors, stream = torch.load(io.BytesIO(files["model_weights.ckpt"])), io.BytesIO()
        torch.save(value(tensors), stream)
        files["model_weights.ckpt"] = stream.getvalue()

    return change


def with_class(part, name):
    def change(files):
        config = yaml.safe_load(files["model_config.yaml"])
        config[part]["_target_"] = name
        files["model_config.yaml"] = yaml.safe_dump(config).encode()

    return change


def with_a_flipped_bit(files):
    data = bytearray(files["model_weights.ckpt"])
    tensor = torch.load(io.BytesIO(data))["joint.enc.weight"]
    data[data.index(tensor.numpy().tobytes())] ^= 1
    files["model_weights.ckpt"] = bytes(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files: files.pop("model_weights.ckpt"), "holds no model_weights.ckpt"),
        (lambda files: files.update({"model_weights.ckpt": files["model_weights.ckpt"][:9000]}), "can't be read"),
        (with_a_flipped_bit, "checksum"),
        (with_weights(lambda tensors: tensors | {"extra": CheckpointOptions()}), "more than tensors"),
        (with_weights(lambda tensors: list(tensors)), "no named tensors"),
        (with_weights(lambda tensors: tensors | {"joint.joint_net.2.bias": torch.zeros(9)}), "need 257 rows"),
        (with_weights(lambda tensors: {"encoder.weight": torch.zeros(9)}), "lacks the tensors"),
        (with_class("joint", "nemo.collections.asr.modules.HATJoint"), r"doesn't know \(HATJoint\)"),
        (with_class("decoder", "mine.RNNTDecoder"), r"doesn't know \(mine.RNNTDecoder\)"),
    ],
)
def test_what_cannot_be_extended_is_refused(base, tmp_path, change, message):
    with pytest.raises(TokgraftError, match=message):
        read_source(repacked(base, tmp_path / "bad.nemo", change))


@pytest.mark.parametrize("options", [{"calibrate": True}, {"multiple": 64}, {"untie": True}, {"output": "mean"}])
def test_options_for_language_models_are_refused(base, built, tmp_path, options):
    with pytest.raises(TokgraftError, match=f"speech model.*Remove `{next(iter(options))}`"):
        extended(base, built, tmp_path / "out", **options)

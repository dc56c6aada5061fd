"""`openai/whisper-tiny` with Hindi tokens, in transformers and faster-whisper."""

import subprocess

import librosa
import numpy as np
import pytest
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from support.folders import auto, rows
from support.pages import FOLDER, follow
from transformers import AutoProcessor, WhisperForConditionalGeneration

from tokgraft.formats import hub
from tokgraft.util.files import read_json

BASE = "openai/whisper-tiny"
SPEECH = (
    "Could you put the kettle on while I find some clean cups? I think I left my umbrella on the bus again.",
    "The train leaves at 7:45, and a ticket costs 12 dollars. Please call me when you arrive.",
)


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    """The walkthrough makes the model, and converts it."""
    folder = tmp_path_factory.mktemp("whisper")
    follow((FOLDER / "whisper.md").read_text("utf-8"), folder)
    return folder


@pytest.fixture(scope="module")
def model(walked):
    return walked / "results/whisper/200/model"


@pytest.fixture(scope="module")
def sounds(walked):
    """Two recordings, and silence, on which Whisper would like to write a suppressed token."""
    for at, text in enumerate(SPEECH):
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", walked / f"{at}.wav", text], check=True)
    recordings = [librosa.load(walked / f"{at}.wav", sr=16_000)[0] for at in range(len(SPEECH))]
    return [*recordings, np.zeros(16_000, np.float32)]


def test_case_31_it_is_still_whisper(model):
    old, new = auto(BASE), auto(model)
    assert type(new) is type(old) and len(new) == len(old) and new.all_special_ids == old.all_special_ids
    assert new.normalize("The colour") == old.normalize("The colour") == "the color"
    for tokenizer in (old, new):
        tokenizer.set_prefix_tokens(language="hi", task="translate", predict_timestamps=True)
    assert new("the river").input_ids == old("the river").input_ids
    row, start = rows(model)[0], new.convert_tokens_to_ids("<|1.00|>")
    assert new.decode([start, row["id"]], decode_with_timestamps=True) == "<|1.00|>" + old.decode(row["base_ids"])
    assert "old_outputs_kept" in read_json(model / "checkpoint.json")["checks"]["passed"]


@pytest.mark.parametrize("name", ["config.json", "generation_config.json"])
def test_no_suppressed_id_is_a_new_token(model, name):
    old, new = read_json(hub.download(BASE, None, [name]) / name), read_json(model / name)
    assert new.items() >= {key: value for key, value in old.items() if key != "_name_or_path"}.items()
    assert len(rows(model)) == 200 and len(new["suppress_tokens"]) > 80
    assert {row["id"] for row in rows(model)}.isdisjoint(new["suppress_tokens"] + new["begin_suppress_tokens"])


def test_transformers_writes_the_same(model, sounds):
    def transcribe(folder):
        processor = AutoProcessor.from_pretrained(folder)
        features = processor(sounds, sampling_rate=16_000, return_tensors="pt").input_features
        whisper = WhisperForConditionalGeneration.from_pretrained(folder)
        ids = whisper.generate(features, language="en", return_timestamps=True, max_new_tokens=60)
        return ids.tolist(), processor.batch_decode(ids, decode_with_timestamps=True)

    ids, texts = transcribe(model)
    assert (ids, texts) == transcribe(BASE)
    assert "<|0.00|>" in texts[0] and "umbrella" in texts[0]


def test_faster_whisper_writes_the_same(walked, sounds):
    def transcribe(folder):
        whisper = WhisperModel(str(folder), device="cpu", cpu_threads=1)
        heard = (whisper.transcribe(sound, language="en", temperature=0, word_timestamps=True)[0] for sound in sounds)
        segments = [segment for each in heard for segment in each]
        return [(each.text, each.tokens, [(word.start, word.end) for word in each.words]) for each in segments]

    TransformersConverter(BASE, copy_files=["tokenizer.json", "preprocessor_config.json"]).convert(walked / "base-ct2")
    found = transcribe(walked / "whisper-ct2")
    assert found == transcribe(walked / "base-ct2")
    assert "umbrella" in "".join(text for text, _, _ in found)

"""Real models, replaced and trimmed by whole builds, and judged by what they write."""

import pytest
from support.bases import SMOLLM2
from support.builds import build
from support.folders import auto
from support.texts import DATA

from tokgraft.model.record import RUNNING
from tokgraft.util.files import read_json

pytestmark = pytest.mark.heavy

CHINESE, ENGLISH = str(DATA / "medical-zh.txt"), str(DATA / "english.txt")
MODELS = {
    SMOLLM2: ("AutoModelForCausalLM", 30_000, "The capital of France is"),
    "google-t5/t5-small": ("AutoModelForSeq2SeqLM", 28_000, "translate English to German: The house is small."),
    "google-bert/bert-base-chinese": ("AutoModelForMaskedLM", 12_000, "北京是中[MASK]的首都。"),
    "FacebookAI/xlm-roberta-base": ("AutoModelForMaskedLM", 30_000, "Jakarta adalah <mask> kota Indonesia."),
}


def answer(source, kind, prompt):
    import torch
    import transformers

    tokenizer = auto(source)
    model, shown = (
        getattr(transformers, kind).from_pretrained(source, dtype=torch.float32),
        tokenizer(prompt, return_tensors="pt"),
    )
    if kind.endswith("MaskedLM"):
        return tokenizer.decode(model(**shown).logits[shown.input_ids == tokenizer.mask_token_id].argmax(-1))
    return tokenizer.decode(model.generate(**shown, max_new_tokens=8, do_sample=False)[0])


@pytest.mark.parametrize("mode", ["replace", "trim"])
@pytest.mark.parametrize("base", list(MODELS)[:3])
def test_the_model_answers_as_before(tmp_path, base, mode):
    kind, size, prompt = MODELS[base]
    sizes = {"new_tokens": 300} | ({"vocab_size": size} if mode == "trim" else {})
    done = build(tmp_path, base=base, mode=mode, corpus=[CHINESE, ENGLISH], **sizes, checkpoint=True)
    model = done[sizes.get("vocab_size", 300)] / "model"
    assert set(RUNNING) <= set(read_json(model / "checkpoint.json")["checks"]["passed"])
    assert answer(model, kind, prompt) == answer(base, kind, prompt)


def test_xlm_r_for_three_languages_is_small_and_fills_masks_as_before(tmp_path):
    base, (kind, size, prompt) = list(MODELS.items())[3]
    done = build(tmp_path, base=base, mode="trim", corpus=DATA / "nusantara.txt", vocab_size=size, checkpoint=True)
    assert sum(file.stat().st_size for file in (done[size] / "model").iterdir()) < 450e6
    assert answer(done[size] / "model", kind, prompt) == answer(base, kind, prompt) == "ibu"

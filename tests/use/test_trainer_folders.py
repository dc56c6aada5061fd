"""Folders that a Trainer saved. It calls the tokenizer's `save_pretrained`, which in transformers 5 drops the model."""

import pickle

import pytest
from support.folders import auto
from support.texts import DATA, ENGLISH

from tokgraft import NemoTokenizer, Tokenizer, TokgraftError
from tokgraft.families.probes import PROBES

TEXTS = [*(DATA / "medical-zh.txt").read_text("utf-8").splitlines()[:40], *ENGLISH[:20], *PROBES, "a<|tool|>b"]


def trained(folder, target):
    tokenizer = auto(folder)
    # A call leaves its limits in the backend, and they are saved.
    tokenizer(TEXTS[:4], truncation=True, max_length=8, padding=tokenizer.pad_token is not None)
    tokenizer.save_pretrained(target)
    (target / "tokenizer.model").unlink(missing_ok=True)  # transformers 4 keeps it for some classes.
    return target


def test_the_ids_are_those_of_the_built_folder(toy, tmp_path):
    built = auto(toy[1][1200])
    ours = Tokenizer.from_pretrained(trained(toy[1][1200], tmp_path / "trained"))
    ids = built(TEXTS)["input_ids"]
    assert dict(ours(TEXTS)) == dict(built(TEXTS)) and dict(ours(TEXTS, TEXTS)) == dict(built(TEXTS, TEXTS))
    assert ours.batch_decode(ids) == built.batch_decode(ids) and ours.get_vocab() == built.get_vocab()
    assert pickle.loads(pickle.dumps(ours))(TEXTS)["input_ids"] == ids
    assert (
        ours.offsets(TEXTS[0]) == built(TEXTS[0], add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    )

    assert ours.add_tokens(["<more>"]) == 1
    ours.save_pretrained(tmp_path / "again")
    assert auto(tmp_path / "again")([*TEXTS, "a<more>"])["input_ids"] == [*ids, ours.encode("a<more>")]
    assert len(built) in ours.encode("a<more>")


def test_whole_words_in_every_family(toy, tmp_path):
    ours = Tokenizer.from_pretrained(trained(toy[1][300], tmp_path))
    tokens = ours.tokenize("the xylographers quibble")[1:]
    assert len(tokens) > 4 and sum(not ours.continues_word(token) for token in tokens) == 2


@pytest.mark.parametrize("built", ["on_llama", "on_t5"])
def test_it_still_samples(request, built, tmp_path):
    ours = Tokenizer.from_pretrained(trained(request.getfixturevalue(built)[1200], tmp_path))
    text = TEXTS[3] + " " + ENGLISH[0]
    samples = {tuple(ours.encode(text, sample_alpha=0.2)) for _ in range(20)}
    assert len(samples) > 1 and {ours.decode(ids) for ids in samples} == {ours.decode(ours.encode(text))}
    if built == "on_llama":  # No merge is dropped.
        assert ours(TEXTS, sample_alpha=0.0)["input_ids"] == ours(TEXTS)["input_ids"]


def test_what_needs_a_model_is_refused(on_qwen, on_t5, tmp_path):
    ours = Tokenizer.from_pretrained(on_qwen[300])
    with pytest.raises(TokgraftError, match="can sample"):
        ours.encode("text", sample_alpha=0.1)
    with pytest.raises(TokgraftError, match="save_pretrained"):
        ours.save_vocabulary(str(tmp_path))
    with pytest.raises(TokgraftError, match="folds spaces"):
        NemoTokenizer(trained(on_t5[300], tmp_path), ignore_extra_whitespaces=False)

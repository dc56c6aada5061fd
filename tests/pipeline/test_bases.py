"""Every family of base, in its own algorithm and under `method: unigram`."""

import json

import pytest
from support.bases import SMOLLM2, on_bases
from support.builds import build
from support.folders import auto, fast, ids, manifest, rows, saved, spm
from support.texts import DATA
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from tokgraft.families import spm as spm_files
from tokgraft.formats import hub, loading

BERT = "google-bert/bert-base-chinese"
CHAT = [{"role": "user", "content": "Hello there"}, {"role": "assistant", "content": "Hi"}]
SENTENCE = "In 2020 we paid 15% more."


def assert_extends(folder, name):
    base, result = auto(name), auto(folder)
    assert base.get_vocab().items() <= result.get_vocab().items()
    assert sorted(result.get_vocab().values()) == list(range(len(result)))
    assert (
        result.special_tokens_map.items()
        >= {k: v for k, v in base.special_tokens_map.items() if isinstance(v, str)}.items()
    )
    assert dict(result(SENTENCE, "We did.")) == dict(base(SENTENCE, "We did."))
    assert rows(folder)[0]["id"] == manifest(folder)["first_new_id"] == len(base)
    return base, result


def test_every_family_is_extended(toy):
    base, result = assert_extends(toy[1][1200], toy[0] if toy[0].is_dir() else toy[1].results / ".work/original")
    assert len(result) == len(base) + 1200 + 1 and result.chat_template == base.chat_template


@pytest.mark.heavy
def test_chat_template_and_special_ids_carry_over(on_smollm2):
    base, result = assert_extends(on_smollm2[1200], SMOLLM2)
    assert result.apply_chat_template(CHAT) == base.apply_chat_template(CHAT)
    assert len(result) == len(base) + 1200 + 1


def test_specials_after_the_vocabulary_keep_their_ids(tmp_path):
    """Qwen's layout: tokenizers would renumber these when the vocabulary grows."""
    from transformers import PreTrainedTokenizerFast

    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=500, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    backend.train([str(DATA / "english.txt")], trainer)
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    backend.add_tokens(["<think>"])
    template = "{% for m in messages %}<|im_start|>{{ m.role }}\n<think>{{ m.content }}<|im_end|>{% endfor %}"
    PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|im_end|>", chat_template=template).save_pretrained(
        tmp_path / "base"
    )

    base, result = assert_extends(build(tmp_path, base="base", new_tokens=200, scripts="Han")[200], tmp_path / "base")
    result.save_pretrained(tmp_path / "again")
    again = auto(tmp_path / "again")
    assert again.convert_tokens_to_ids(["<|im_end|>", "<think>"]) == [501, 502]
    assert again.apply_chat_template(CHAT) == base.apply_chat_template(CHAT)


def test_a_result_can_be_the_base_of_another(on_llama, tmp_path):
    second = build(tmp_path, base=on_llama[300], new_tokens=300)[300]
    _, result = assert_extends(second, on_llama[300])
    text = "急性心肌梗死<|tool|>的患者"
    assert spm(second).encode(text) == ids(result, text)
    assert len(ids(result, text)) < len(ids(auto(on_llama[300]), text))


@pytest.mark.parametrize(
    ("base", "size"),
    [("t5_style", 410), pytest.param("google-t5/t5-small", 32100, marks=pytest.mark.heavy)],
    indirect=["base"],
)
def test_t5_keeps_its_sentinels(tmp_path, base, size):
    folder = build(tmp_path, base=base, new_tokens=1000, scripts="Han")[1000]
    _, result = assert_extends(folder, base)
    assert result.convert_tokens_to_ids("<extra_id_0>") == spm(folder).piece_to_id("<extra_id_0>") == size - 1
    assert (folder / "tokenizer.vocab").read_text("utf-8").split("\n")[size - 1].startswith("<extra_id_0>\t")
    assert rows(folder)[0]["id"] == size
    assert result.decode(ids(result, "心肌缺血")) == "心肌缺血"
    assert "character" in (folder / "unknown.tsv").read_text("utf-8")


def test_no_new_piece_cuts_a_word_of_a_unigram_base(tmp_path):
    """`▁sing` only just beats its parts, so `▁s` with its bonus would beat it."""
    pieces = [("<unk>", 0), ("▁sing", -7.95), ("▁", -2), ("s", -3), ("ing", -3), *((each, -9) for each in "ingo")]
    base = Tokenizer(models.Unigram(pieces, 0))
    base.pre_tokenizer, base.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    base.save(str(tmp_path / "base.json"))
    corpus = saved(tmp_path / "c.txt", *["s s s s go go sing"] * 5)
    result = fast(build(tmp_path, base=tmp_path / "base.json", corpus=corpus, new_tokens=5)[5])
    assert result.encode("sing go").tokens == ["▁sing", "▁go"]


@pytest.mark.heavy
def test_xlm_roberta_keeps_fairseqs_offset(tmp_path):
    folder = build(tmp_path, base="FacebookAI/xlm-roberta-base", new_tokens=300, scripts="Han")[300]
    _, result = assert_extends(folder, "FacebookAI/xlm-roberta-base")
    assert result.mask_token_id == spm(folder).piece_to_id("<mask>") == 250001
    assert spm(folder).encode("冠状动脉 disease") == ids(result, "冠状动脉 disease")


@pytest.mark.heavy
def test_roberta(tmp_path):
    assert_extends(
        build(tmp_path, base="FacebookAI/roberta-base", new_tokens=300, scripts="Han")[300], "FacebookAI/roberta-base"
    )


@on_bases("bert_style", BERT)
def test_bert_reaches_han_words(tmp_path, base):
    folder = build(tmp_path, base=base, new_tokens=1, required_terms=saved(tmp_path / "terms.txt", "心肌"))[1]
    old, result = assert_extends(folder, base)
    assert result.tokenize("心肌炎，我好") == ["心肌", "炎", "，", "我", "好"]
    assert ids(result, "心肌炎，我好")[1:] == ids(old, "炎，我好")
    assert rows(folder)[0]["base_ids"] == ids(old, "心肌")


@on_bases("bert_style", "t5_style", "google-bert/bert-base-uncased", "google-t5/t5-small")
def test_open_crosses_spaces_on_any_base(tmp_path, base):
    corpus = saved(tmp_path / "c.txt", *(f"{word} had a heart attack" for word in ("He", "She", "One", "Who")))
    result = auto(build(tmp_path, base=base, corpus=corpus, new_tokens=3, boundaries="open")[3])
    assert len(ids(result, "They had a heart attack")) < len(ids(auto(base), "They had a heart attack")) - 1
    assert ids(result, "  the  others\tattacked ") == ids(auto(base), "  the  others\tattacked ")


def test_task_adaptive_keeps_the_ids_and_the_frame_of_wordpiece(tmp_path, bert_style):
    folder = build(tmp_path, base=bert_style, method="unigram", new_tokens=100, unigram={"rescore": "han"})[100]
    base, result, processor = auto(bert_style), auto(folder), spm(folder)
    assert processor.encode("THE   CAFÉ\tplaying") == ids(result, "the cafe playing")
    assert processor.piece_to_id(["▁the", "ing"]) == base.convert_tokens_to_ids(["the", "##ing"])
    assert processor.is_unused(base.convert_tokens_to_ids("[unused5]"))
    assert [result("a").input_ids[at] for at in (0, -1)] == [base.cls_token_id, base.sep_token_id]


@pytest.mark.heavy
def test_task_adaptive_on_wordpiece(tmp_path):
    name = "google-bert/bert-base-uncased"
    folder = build(tmp_path, base=name, method="unigram", new_tokens=500, unigram={"rescore": "han"})[500]
    base, result, processor = auto(name), auto(folder), spm(folder)
    assert processor.encode("Unaffordable   CAFÉ\tplaying") == ids(result, "unaffordable cafe playing")
    assert processor.piece_to_id("▁play") == base.convert_tokens_to_ids("play")
    assert base.convert_tokens_to_ids("##ble") in processor.encode("zorkable")
    assert processor.is_unused(base.convert_tokens_to_ids("[unused5]"))
    assert processor.get_score(processor.piece_to_id("▁play")) == -50 * 6 / 5
    assert [result("a").input_ids[at] for at in (0, -1)] == [base.cls_token_id, base.sep_token_id]
    assert (
        len(
            {
                tuple(processor.encode("冠状动脉狭窄的患者", enable_sampling=True, alpha=0.1, nbest_size=-1))
                for _ in range(50)
            }
        )
        > 1
    )

    dense = json.loads((folder / "mapping.dense.json").read_text())
    assert dense == [(row["base_ids"] + [base.pad_token_id] * 32)[:32] for row in rows(folder)]
    assert len(dense) == len(result) - manifest(folder)["first_new_id"]


@pytest.mark.parametrize(
    ("base", "eos"),
    [("qwen_style", 902), pytest.param("openai-community/gpt2", 50256, marks=pytest.mark.heavy)],
    indirect=["base"],
)
def test_task_adaptive_keeps_bytes_and_whitespace(tmp_path, base, eos):
    folder = build(tmp_path, base=base, method="unigram", new_tokens=300)[300]
    result, processor, text = auto(folder), spm(folder), "  体温 37.5℃\n\t🙂 the"
    assert processor.decode(processor.encode(text)) == result.decode(ids(result, text)) == text
    assert processor.piece_to_id("▁the") == fast(hub.locate(base)).token_to_id("Ġthe")
    assert result.eos_token_id == eos


@pytest.mark.parametrize("rescore", ["all", "han"])
def test_task_adaptive_scores_come_from_the_users_model(tmp_path, llama_style, scratch_unigram, rescore):
    given = scratch_unigram[2000] / "tokenizer.model"
    folder = build(
        tmp_path,
        base=llama_style,
        method="unigram",
        new_tokens=300,
        candidates=given,
        unigram={"rescore": rescore, "base_score": -40},
    )[300]
    result, trained = spm(folder), spm(given)

    def score(model, piece):
        return model.get_score(model.piece_to_id(piece))

    assert score(result, "的") == score(trained, "的")
    assert score(result, "▁the") == (score(trained, "▁the") if rescore == "all" else -40 * 5 / 4)
    assert all(trained.piece_to_id(row["token"]) != trained.unk_id() for row in rows(folder))
    assert (result.bos_id(), result.eos_id()) == (1, 2)


def test_native_candidates_from_the_users_model(tmp_path, qwen_style, scratch_unigram):
    given = scratch_unigram[2000] / "tokenizer.model"
    result = auto(build(tmp_path, base=qwen_style, new_tokens=1000, candidates=given)[1000])
    assert spm(given).piece_to_id("冠状动脉") != spm(given).unk_id()
    assert len(ids(result, "冠状动脉")) == 1


@pytest.mark.heavy
def test_only_true_ties_count_as_ties():
    t5 = loading.read(hub.locate("google-t5/t5-small"))
    one, other, worse = ([t5.ids[piece] for piece in path.split()] for path in ("BB B", "B BB", "B B B"))
    assert t5.ties(one, other) and not t5.ties(one, worse) and t5.rounds_apart


def test_a_llama_folder_without_a_json_merges_as_its_model_does(tmp_path, llama_style):
    """As in Mistral, the runs of spaces have early ids and merge last."""
    model = spm_files.parse(llama_style)
    names = [piece.piece for piece in model.pieces]
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "legacy": False}
    saved(tmp_path / "base/tokenizer_config.json", json.dumps(config))
    reordered = spm_files.reordered(model, map(names.index, [*names[:259], *names[-3:], *names[259:-3]]))
    (tmp_path / "base/tokenizer.model").write_bytes(reordered.SerializeToString())
    result, text = auto(build(tmp_path, base="base", new_tokens=50)[50]), "in  the   end"
    assert result(text).input_ids == [1, *spm(tmp_path / "base").encode(text)]

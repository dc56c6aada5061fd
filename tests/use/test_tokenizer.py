"""`tokgraft.Tokenizer`, on transformers 4.57 and 5."""

import copy
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bases import named, train
from support.texts import DATA, ENGLISH
from transformers import AddedToken, AutoTokenizer, PreTrainedTokenizer

from tokgraft import Tokenizer, TokenizerPair, TokgraftError
from tokgraft.config.groups import Special
from tokgraft.families.editing import add_specials
from tokgraft.families.probes import PROBES
from tokgraft.families.templates import with_template
from tokgraft.formats import hub, loading
from tokgraft.util.files import read_folder

LINES = [*ENGLISH, *(DATA / "medical-zh.txt").read_text("utf-8").splitlines()[:40], *PROBES, ""]
PLAIN = [
    *" \n\t\r.0aB的龘▁é\u0301\u200b\u3000\x85\0¨🙂＜<",
    "  ",
    "the",
    "心肌",
    "ｶﾞ",
    "\u1100\u1161",
    "<0x41>",
    "<sys>",
    "s>",
]
MARKED = [*PLAIN, "<s>", "</s>", "<unk>", "<eos>", "<|tool|>", "<noise>", "<extra_id_1>", "[SEP]"]
SPECIALS = [Special("<|tool|>"), Special("<noise>", kind="user_defined"), Special("<sys>", kind="control")]
CHAT = "{% for m in messages %}<|tool|>{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"


def texts(parts):
    return st.lists(st.sampled_from(parts), max_size=7).map("".join)


@pytest.fixture(scope="module")
def folders(tmp_path_factory, on_llama, scratch_unigram, t5_style):
    """Built folders, and what the stages make of a toy T5 and of a BPE model with a normalisation rule."""
    root = tmp_path_factory.mktemp("folders")
    roles = [Special(f"[{role.upper()}]", role) for role in ("cls", "sep", "pad")]
    add_specials(loading.read(t5_style), SPECIALS, 0).save(root / "t5")
    ruled = loading.read(train(root / "nfkc.model", model_type="bpe"))
    with_template(add_specials(ruled, SPECIALS + roles, 0), "bert").save(root / "bert")
    return {"llama": on_llama[1200], "unigram": scratch_unigram[2000], "t5": root / "t5", "bert": root / "bert"}


@pytest.fixture(scope="module", params=named("llama", "unigram", "t5", "bert", "google-t5/t5-small"))
def both(request, folders, tmp_path_factory):
    """Ours and `AutoTokenizer`. Read only."""
    settings = {"chat_template": CHAT} | ({"pad_token": "</s>"} if request.param == "llama" else {})
    if (folder := folders.get(request.param)) is None:
        folder = tmp_path_factory.mktemp("real") / "t5"
        add_specials(loading.read(hub.locate(request.param)), SPECIALS, 0).save(folder)
    return [each.from_pretrained(folder, **settings) for each in (Tokenizer, AutoTokenizer)]


def test_importing_the_package_loads_nothing():
    code = "import sys, tokgraft; print([m for m in sys.modules if m.startswith(('tok', 'transformers', 'numpy'))])"
    assert "tokenizers" not in (loaded := subprocess.check_output([sys.executable, "-c", code], text=True))
    assert "tokgraft." not in loaded


def test_it_is_a_pretrained_tokenizer_with_the_same_vocabulary(both):
    ours, auto = both
    assert isinstance(ours, PreTrainedTokenizer)
    assert ours.get_vocab() == auto.get_vocab() and len(ours) == len(auto)
    assert set(ours.all_special_ids) == set(auto.all_special_ids)


@given(texts(MARKED))
def test_any_text_has_autotokenizers_ids(both, text):
    ours, auto = both
    assert ours.encode(text) == (ids := auto.encode(text))
    assert ours.tokenize(text) == auto.convert_ids_to_tokens(auto.encode(text, add_special_tokens=False))
    assert ours.decode(ids) == auto.decode(ids)
    controls = {ours.convert_tokens_to_ids("<sys>")} if "<sys>" in ours.codec.vocab.unmatched else set()
    assert ours.decode(ids, True) == auto.decode([id for id in ids if id not in controls], True)


@settings(max_examples=40)
@given(st.lists(texts(PLAIN), max_size=5))
def test_large_batches_have_autotokenizers_ids(both, odd):
    """These are cut into chunks, each of which is encoded once."""
    ours, auto = both
    batch = [*odd, *(f"{text} BBB {line} 0000000 {text}" for text in odd for line in ENGLISH[:2]), " ".join(ENGLISH)]
    batch += [batch[-1]] * (10_000 // len(batch[-1]))
    assert ours(batch)["input_ids"] == auto(batch)["input_ids"]


@pytest.mark.parametrize("name", ["llama", "unigram", "bert"])
def test_sentencepiece_encodes_plain_text(folders, name):
    tokenizer = Tokenizer.from_pretrained(folders[name])
    tokenizer(["the heart", "心肌炎"])
    assert "backend" not in vars(tokenizer.codec.vocab)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_special_tokens": False, "return_token_type_ids": True},
        {"padding": True, "return_special_tokens_mask": True, "return_token_type_ids": True},
        {"padding": True, "padding_side": "left", "pad_to_multiple_of": 8, "return_attention_mask": False},
        {"padding": "max_length", "truncation": True, "max_length": 20},
        {"padding": "max_length", "max_length": 20},
        {"truncation": True, "max_length": 21},
        {"truncation": True, "max_length": 9, "padding": True, "return_length": True},
        {"truncation": True, "max_length": 9, "padding": True, "stride": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("pairs", [False, True])
def test_calls_match_autotokenizer(both, options, pairs):
    ours, auto = both
    batch = [LINES, LINES[1:] + LINES[:1]] if pairs else [LINES]
    assert dict(ours(*batch, **options)) == dict(auto(*batch, **options))
    single = [column[3] for column in batch]
    assert ours(*single, **options)["input_ids"] == auto(*single, **options)["input_ids"]


@given(st.integers(0, 12), st.integers(1, 12), st.integers(5, 20), st.sampled_from(["left", "right"]))
def test_pairs_are_truncated_alike(both, first, second, limit, side):
    words, found = ENGLISH[1].split(), []
    for tokenizer in both:
        tokenizer.truncation_side = side
        found.append(
            tokenizer.encode(" ".join(words[:first]), " ".join(words[-second:]), truncation=True, max_length=limit)
        )
        tokenizer.truncation_side = "right"
    assert found[0] == found[1]


def test_a_text_too_short_to_truncate_is_an_error(both):
    with pytest.raises(ValueError, match="too short"):
        both[0](ENGLISH[1], "a", truncation="only_second", max_length=8)


def test_pre_split_words_pairs_in_a_list_and_targets(both):
    ours, auto = both
    words = [["the", "heart", "心肌"], ["a", "b"]]
    for arguments, options in [
        ([words], {"is_split_into_words": True, "padding": True}),
        ([words[0], words[1]], {"is_split_into_words": True}),
        ([[("the heart", "心肌"), ("a", "")]], {}),
        ([["the heart"]], {"text_target": ["心肌"]}),
    ]:
        assert ours(*arguments, **options)["input_ids"] == auto(*arguments, **options)["input_ids"]
    assert ours(["a"], text_target=["心肌"])["labels"] == auto(["a"], text_target=["心肌"])["labels"]
    assert ours(text_target=["心肌"])["input_ids"] == ours(["a"], text_target=["心肌"])["labels"]


def test_stride_and_overflow(both):
    ours, _ = both
    whole = ours.encode(ENGLISH[1], add_special_tokens=False)
    options = {"truncation": True, "max_length": 10, "stride": 3, "add_special_tokens": False}
    batch = ours(["a", ENGLISH[1]], return_overflowing_tokens=True, **options)
    assert batch["input_ids"][1] == whole[:10]
    assert batch["overflowing_tokens"] == [[], whole[7:]]


def test_arrays(both):
    ours, auto = both
    ids = ours(LINES[:3], padding=True, return_tensors="np")["input_ids"]
    assert ours.batch_decode(ids, skip_special_tokens=True) == auto.batch_decode(ids, skip_special_tokens=True)
    assert ours.decode(ids[0, 1]) == auto.decode(ids[0, 1])
    assert np.array_equal(ours.encode("the", return_tensors="np"), auto.encode("the", return_tensors="np"))
    with pytest.raises(TokgraftError, match="id -100"):
        ours.decode([5, -100])


def test_chat_templates(both):
    chat = [{"role": "user", "content": "心肌 and the heart"}, {"role": "assistant", "content": " Yes."}]
    ours, auto = (dict(each.apply_chat_template([chat, chat[:1]], padding=True, return_dict=True)) for each in both)
    assert ours == auto


def test_special_tokens_can_be_taken_as_text(both):
    ours, _ = both
    text = f"a{ours.eos_token}<|tool|>"
    assert ours.eos_token_id in ours.encode(text, add_special_tokens=False)
    ids = ours.encode(text, add_special_tokens=False, split_special_tokens=True)
    assert set(ids) & set(ours.all_special_ids) <= {ours.unk_token_id}


def test_bad_text_is_named(both):
    with pytest.raises(UnicodeEncodeError, match="surrogates"):
        both[0](["fine", "a\ud800"])


@pytest.mark.parametrize("text", ["the committee of the international river", "the international<|tool|> river</s>"])
def test_sampling_varies_the_cuts_and_keeps_the_text(both, text):
    ours, _ = both
    best = ours.encode(text)
    for samples in (
        [ours.encode(text, sample_alpha=0.2) for _ in range(40)],
        ours([text] * 40, sample_alpha=0.2)["input_ids"],
        ours([text] * 40, sample_alpha=0.2, stride=1)["input_ids"],
    ):
        assert len(set(map(tuple, samples))) > 1
        assert set(ours.batch_decode(samples)) == {ours.decode(best)}
    assert len({tuple(ours.tokenize(text, sample_alpha=0.2)) for _ in range(40)}) > 1
    assert ours.encode(text) == best


def sample_twice(tokenizer):
    return [tuple(ids) for _ in range(2) for ids in tokenizer([" ".join(ENGLISH)] * 4, sample_alpha=0.1)["input_ids"]]


def test_forked_workers_draw_their_own_samples(folders):
    tokenizer = Tokenizer.from_pretrained(folders["unigram"])
    samples = sample_twice(tokenizer)
    for _ in range(2):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            samples += pool.submit(sample_twice, tokenizer).result()
    assert len(set(samples)) == 24


def test_default_sampling(folders, tmp_path):
    Tokenizer.from_pretrained(folders["t5"], sample_alpha=0.01, nbest_size=2).save_pretrained(tmp_path)
    tokenizer = Tokenizer.from_pretrained(tmp_path)
    assert len({tuple(tokenizer.encode("international")) for _ in range(60)}) == 2
    assert len({tuple(tokenizer.encode("international", sample_alpha=None)) for _ in range(20)}) == 1
    with pytest.raises(TokgraftError, match="sample_alpha"):
        Tokenizer.from_pretrained(folders["llama"]).encode("a", sample_alpha=2)


@pytest.mark.parametrize(
    "options",
    [{"model_type": kind} for kind in ("unigram", "bpe", "char", "word")] + [{"treat_whitespace_as_suffix": True}],
    ids=str,
)
def test_a_bare_model_has_sentencepieces_ids_also_once_saved(tmp_path, options):
    model = train(tmp_path / "any.model", control_symbols=["<sys>"], user_defined_symbols=["<noise>"], **options)
    lines = [*LINES, "a<noise><sys>", "<noise>", "ｶﾞ\u1100\u1161 0000000"]
    expected = sentencepiece.SentencePieceProcessor(str(model)).encode(lines)
    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.save_pretrained(tmp_path / "saved")
    assert tokenizer(lines)["input_ids"] == expected
    assert Tokenizer.from_pretrained(tmp_path / "saved")(lines)["input_ids"] == expected
    assert tokenizer.encode("the</s>") == [*tokenizer.encode("the"), 2]
    assert tokenizer.decode(tokenizer.encode("the and the")) == "the and the"


@pytest.mark.parametrize("name", ["llama", "unigram", "t5", "bare"])
def test_added_tokens_are_appended_and_saved(folders, llama_style, name, tmp_path):
    tokenizer = Tokenizer.from_pretrained(folders.get(name, llama_style))
    before, old = tokenizer.get_vocab(), tokenizer(ENGLISH)["input_ids"]
    size = len(before)
    assert tokenizer.add_tokens(["<new>", "e", "New Atlantis", "<new>", AddedToken("<l>", lstrip=True)]) == 3
    assert tokenizer.add_special_tokens({"mask_token": "<mask>", "additional_special_tokens": ["<x>"]}) == 2
    new = ["<new>", "New Atlantis", "<l>", "<mask>", "<x>"]
    assert tokenizer.get_vocab() == before | {token: id for id, token in enumerate(new, size)}
    assert (tokenizer.vocab_size, tokenizer.mask_token_id) == (size, size + 3)
    assert tokenizer(ENGLISH)["input_ids"] == old

    text = "a<new>the New Atlantis  <l> a<mask>the <x> a"
    ids = tokenizer.encode(text)
    assert [id for id in ids if id >= size] == list(range(size, size + 5))
    assert {token for token in new if token in tokenizer.decode(ids, skip_special_tokens=True)} == set(new[:3])
    tokenizer.save_pretrained(tmp_path)
    for loader in (Tokenizer, AutoTokenizer):
        loaded = loader.from_pretrained(tmp_path)
        assert (loaded.encode(text), loaded.mask_token, len(loaded)) == (ids, "<mask>", size + 5)
    assert sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model")).piece_to_id("<x>") == size + 4


def test_case_25_saving_into_its_own_folder_leaves_the_files_intact(folders, tmp_path):
    for name in ("llama", "unigram"):
        folder = shutil.copytree(folders[name], tmp_path / name)
        Tokenizer.from_pretrained(folder).save_pretrained(folder)
        assert read_folder(folder) == read_folder(folders[name])


def test_saving_a_change_into_its_own_folder(folders, tmp_path):
    folder = shutil.copytree(folders["llama"], tmp_path / "own")
    (folder / "model.safetensors").write_text("weights")
    (folder / "chat_template.jinja").write_text("old")
    tokenizer = Tokenizer.from_pretrained(folder, padding_side="left")
    tokenizer.chat_template, tokenizer.pad_token = CHAT, "</s>"
    tokenizer.add_tokens(["<new>"])
    tokenizer.save_pretrained(folder)
    for loader in (Tokenizer, AutoTokenizer):
        loaded = loader.from_pretrained(folder)
        assert (loaded.chat_template, loaded.pad_token, loaded.padding_side) == (CHAT, "</s>", "left")
    assert json.loads((folder / "mapping.json").read_bytes())["rows"][-1]["token"] == "<new>"
    assert (folder / "model.safetensors").exists() and not (folder / "manifest.json").exists()


def test_saving_spares_files_that_only_share_a_name(llama_style, tmp_path):
    own = {"mapping.json": b'{"cat": 0}', "manifest.json": b"[]", "vocab.txt": b"cat"}
    for name, data in own.items():
        (tmp_path / name).write_bytes(data)
    Tokenizer.from_pretrained(llama_style).save_pretrained(tmp_path)
    tokenizer = Tokenizer.from_pretrained(tmp_path.parent, subfolder=tmp_path.name, local_files_only=True)
    tokenizer.add_tokens(["<new>"])
    tokenizer.save_pretrained(tmp_path)
    assert own.items() <= read_folder(tmp_path).items()
    (model,) = tokenizer.save_vocabulary(tmp_path, "copy")
    assert Tokenizer.from_pretrained(model).get_vocab() == tokenizer.get_vocab()


def test_case_60_saving_keeps_the_users_template(folders, tmp_path):
    (tmp_path / "chat_template.jinja").write_text(CHAT)
    Tokenizer.from_pretrained(folders["llama"]).save_pretrained(tmp_path)
    tokenizer = Tokenizer.from_pretrained(tmp_path)
    tokenizer.add_tokens(["<new>"])
    tokenizer.save_pretrained(tmp_path)
    assert (tmp_path / "chat_template.jinja").read_text() == CHAT == tokenizer.chat_template


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"jeiba": True}, "Did you mean `jieba`"),
        ({"padd_token": "</s>"}, "Did you mean `pad_token`"),
        ({"add_bos_token": True}, "template="),
        ({"add_prefix_space": False}, "doesn't take `add_prefix_space`"),
        ({"spm_separator": "_"}, "doesn't take `spm_separator`"),
        ({"sp_model_kwargs": {"reverse": True}}, "doesn't take `reverse`"),
        ({"template": "llama"}, "must be one of"),
    ],
)
def test_case_35_a_setting_that_is_not_honoured_is_refused(llama_style, settings, message):
    with pytest.raises(TokgraftError, match=message):
        Tokenizer.from_pretrained(llama_style, **settings)


@pytest.mark.parametrize("method", ["__call__", "encode", "tokenize"])
@pytest.mark.parametrize("option", [{"add_special_token": False}, {"enable_sampling": True}, {"jieba": True}])
def test_case_35_so_is_an_option_of_a_call(llama_style, method, option):
    with pytest.raises(TokgraftError, match=f"doesn't take `{next(iter(option))}`"):
        getattr(Tokenizer.from_pretrained(llama_style), method)("the", **option)


def test_case_35_settings_that_are_honoured(llama_style, tmp_path):
    processor = sentencepiece.SentencePieceProcessor(str(llama_style))
    dropping = {"enable_sampling": True, "alpha": 1.0}
    sampled = Tokenizer.from_pretrained(llama_style, sp_model_kwargs=dropping).encode("the heart")
    assert sampled == processor.encode("the heart", **dropping) != processor.encode("the heart")
    assert Tokenizer.from_pretrained(llama_style, do_lower_case=True).encode("The") == processor.encode("the")

    tokenizer = Tokenizer.from_pretrained(llama_style, template={"single": "{bos} $A {eos}"})
    assert tokenizer.tokenize("the", add_special_tokens=True) == ["<s>", "▁the", "</s>"]
    tokenizer.save_pretrained(tmp_path)
    for loader in (Tokenizer, AutoTokenizer):
        assert loader.from_pretrained(tmp_path).encode("the") == processor.encode("the", add_bos=True, add_eos=True)


def test_a_kept_version_is_never_saved_over(on_llama):
    kept = next((on_llama.results / "versions").iterdir())
    before = read_folder(kept)
    with pytest.raises(TokgraftError, match="kept versions"):
        Tokenizer.from_pretrained(kept, padding_side="left").save_pretrained(kept)
    assert read_folder(kept) == before


def test_copies_and_workers_need_no_files(folders, tmp_path):
    folder = shutil.copytree(folders["llama"], tmp_path / "gone")
    tokenizer = Tokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<new>"])
    shutil.rmtree(folder)
    expected = tokenizer.encode("心肌<new>")
    assert pickle.loads(pickle.dumps(tokenizer)).encode("心肌<new>") == expected
    copy.deepcopy(tokenizer).add_tokens(["<other>"])
    assert "<other>" not in tokenizer.get_vocab()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(tokenizer.encode, "心肌<new>").result() == expected


@pytest.mark.heavy
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_tensors_from_dataloader_workers(folders, start):
    from functools import partial

    from torch.utils.data import DataLoader

    tokenizer = Tokenizer.from_pretrained(folders["unigram"])
    collate = partial(tokenizer, padding=True, return_tensors="pt")
    collate(ENGLISH)
    batches = DataLoader(ENGLISH, batch_size=4, collate_fn=collate, num_workers=2, multiprocessing_context=start)
    assert [text for each in batches for text in tokenizer.batch_decode(each["input_ids"], True)] == ENGLISH


@pytest.mark.parametrize("bare", [False, True])
def test_whole_words_without_run_time_segmentation(folders, llama_style, bare):
    tokenizer = Tokenizer.from_pretrained(llama_style if bare else folders["llama"])
    text = "Unbelievably good</s>, 的"
    tokens = tokenizer.tokenize(text)
    starts = [at for at, token in enumerate(tokens) if not tokenizer.continues_word(token)]
    words = [tokenizer.text_under(text, *span) for span in zip(starts, [*starts[1:], len(tokens)], strict=True)]
    assert words[:3] == ["Unbelievably", "good", "</s>"] and words[-1] == "的"
    assert tokenizer.text_under("a龘", 1, 2) == "龘"
    assert tokenizer.words("Good, 我爱北京") == ["Good", ",", "我", "爱", "北京"]


def test_whitespace_marks(llama_style, tmp_path):
    plain = Tokenizer.from_pretrained(llama_style)
    Tokenizer.from_pretrained(llama_style, whitespace_marks=True).save_pretrained(tmp_path)
    ids = plain.encode("a▂b▃c")
    assert (plain.decode(ids), Tokenizer.from_pretrained(tmp_path).decode(ids)) == ("a▂b▃c", "a b\nc")


def test_a_pair(folders, tmp_path):
    source, target = Tokenizer.from_pretrained(folders["bert"]), Tokenizer.from_pretrained(folders["llama"])
    TokenizerPair(source, target).save_pretrained(tmp_path)
    pair = TokenizerPair.from_pretrained(tmp_path)
    batch = pair(["the heart"], text_target=["心肌"])
    assert (batch["input_ids"], batch["labels"]) == ([source.encode("the heart")], [target.encode("心肌")])
    assert pair.batch_decode(batch["labels"]) == ["心肌"]

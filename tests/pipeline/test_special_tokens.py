import pytest
from support.builds import build
from support.folders import auto, fast, ids, manifest, rows, saved, spm

from tokgraft.config.groups import Special, Template
from tokgraft.errors import TokgraftError
from tokgraft.families.editing import add_specials
from tokgraft.families.templates import with_template
from tokgraft.formats import stored


def test_a_special_token_is_one_id_in_every_library(on_llama):
    result, processor = auto(on_llama[300]), spm(on_llama[300])
    id = manifest(on_llama[300])["special_tokens"]["<|tool|>"]
    assert id == len(result) - 1 and f"<|tool|> has id {id}" in (on_llama.results / "logs/inject-300.log").read_text()
    for text in ("a<|tool|>b", "<|tool|> b", "a <|tool|>"):
        assert id in ids(result, text) and ids(result, text) == processor.encode(text)
        assert result.decode(ids(result, text)) == text
    assert result.decode(ids(result, "a<|tool|>b"), skip_special_tokens=True) == "ab"


def test_control_and_user_defined(tmp_path, llama_style):
    specials = [{"token": "<sys>", "kind": "control"}, {"token": "<noise>", "kind": "user_defined"}]
    folder = build(tmp_path, base=llama_style, new_tokens=10, special_tokens=specials)[10]
    processor, encoded = spm(folder), ids(auto(folder), "a<noise><sys>")
    assert encoded == processor.encode("a<noise><sys>")
    assert encoded.count(processor.piece_to_id("<noise>")) == 1 and processor.piece_to_id("<sys>") not in encoded
    assert processor.is_control(processor.piece_to_id("<sys>")) and manifest(folder)["notes"] == []


def test_spaces_in_paths_commas_in_tokens_and_no_bos(tmp_path):
    specials = ["<a,b>", {"token": "</s>", "role": "eos"}, {"token": "<pad>", "role": "pad"}]
    corpus = saved(tmp_path / "my 语料 {x}" / "it's $here.txt", "one line", "another line")
    done = build(tmp_path / "a folder", corpus=corpus, vocab_size=270, special_tokens=specials, template="eos")
    result, processor = auto(done[270]), spm(done[270])
    assert (processor.bos_id(), processor.eos_id(), processor.pad_id()) == (-1, 268, 269)
    assert (result.bos_token, result.eos_token_id, result.pad_token_id, len(result)) == (None, 268, 269, 270)
    assert result("x<a,b>").input_ids[-2:] == [267, 268]
    assert "can't keep these control tokens from matching in text: </s>, <pad>" in done.output


def test_fixed_ids_blocks_copies_and_a_chat_template(tmp_path, qwen_style):
    specials = [{"token": "<r{}>", "count": 3, "id": 904}, "<|im_end|>", {"token": "<end>", "copy_of": "eos"}]
    template = saved(tmp_path / "chat.jinja", "{% for m in messages %}{{ m.content }}<end>{% endfor %}")
    done = build(tmp_path, base=qwen_style, vocab_size=[952, 1052], special_tokens=specials, chat_template=template)
    result = auto(done[1052])
    assert result.convert_tokens_to_ids(["<r0>", "<r2>", "<|im_end|>", "<end>"]) == [904, 906, 902, 1051]
    assert rows(done[952])[:47] == rows(done[1052])[:47]
    assert rows(done[1052])[-1] == {"id": 1051, "token": "<end>", "base_ids": [902], "copy_of": 902}
    assert result.apply_chat_template([{"role": "user", "content": "hi"}])["input_ids"][-1] == 1051


@pytest.mark.parametrize(
    ("special", "message"),
    [
        (Special("<s>", kind="user_defined"), "exists with id 1"),
        (Special("▁the"), "kind `ordinary`"),
        (Special("<|tool|>", kind="control"), "kind `special`"),
        (Special("<s>", id=950), "the base gives id 1"),
        (Special("<x>", id=5), "the base gives id 5"),
        (Special("<x>", id=5000), "no gaps"),
        (Special("<x>", role="unk"), "unknown token is '<unk>'"),
    ],
)
def test_conflicts(on_llama, special, message):
    with pytest.raises(TokgraftError, match=message):
        add_specials(stored.load(on_llama[300]), [special], fixed=903)


def test_an_existing_token_is_reused(on_llama):
    tokenizer = stored.load(on_llama[300])
    result = add_specials(tokenizer, [Special("<s>", kind="control"), Special("</s>", role="pad")], fixed=903)
    assert result.tokens == tokenizer.tokens and result.processor.pad_id() == 2


@pytest.mark.parametrize(
    ("template", "tokens", "types"),
    [
        ("bert", "[CLS] ▁a [SEP] ▁b [SEP]", [0, 0, 0, 1, 1]),
        ("roberta", "<s> ▁a </s> </s> ▁b </s>", [0] * 6),
        ("bos", "<s> ▁a <s> ▁b", [0, 0, 1, 1]),
        ("eos", "▁a </s> ▁b </s>", [0, 0, 1, 1]),
        (Template("$A {eos} [CLS]", "$A $B:1 [CLS]:2"), "▁a ▁b [CLS]", [0, 1, 2]),
    ],
)
def test_templates(on_llama, tmp_path, template, tokens, types):
    roles = [Special("[CLS]", "cls"), Special("[SEP]", "sep")]
    with_template(add_specials(stored.load(on_llama[300]), roles, fixed=903), template).save(tmp_path / "t")
    pair = auto(tmp_path / "t")("a", "b", return_token_type_ids=True, return_special_tokens_mask=True)
    assert [fast(tmp_path / "t").id_to_token(id) for id in pair.input_ids] == tokens.split()
    assert pair.token_type_ids == types
    assert pair.special_tokens_mask == [int("▁" not in token) for token in tokens.split()]


def test_a_template_needs_its_tokens(on_llama):
    with pytest.raises(TokgraftError, match="needs a cls token"):
        with_template(stored.load(on_llama[300]), "bert")

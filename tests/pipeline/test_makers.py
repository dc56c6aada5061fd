"""Real tokenizers, extended and compared with their makers' encoders. `make test-all` installs those in MAKERS."""

import importlib
import json
import os
import random
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path
from unittest.mock import Mock

import pytest
from support.builds import build
from support.folders import auto, ids, manifest, rows, spm
from support.texts import DATA, mixed_texts

from tokgraft.families.probes import PROBES
from tokgraft.formats import loading

pytestmark = pytest.mark.heavy

TEKKEN = "tekken_240911.json"
LINES = [
    line for name in ("medical-zh", "english", "nusantara") for line in (DATA / f"{name}.txt").open(encoding="utf-8")
]
TEXTS = [*PROBES, *LINES, *(unicodedata.normalize("NFD", text) for text in PROBES), Path(__file__).read_text("utf-8")]


@pytest.fixture(scope="module")
def makers():
    folder = Path(os.environ["MAKERS"])
    sys.path.append(str(folder))
    yield folder
    sys.path.remove(str(folder))


def assert_like_its_maker(tmp_path, base, encode, **config):
    """With each new id replaced by its parts, all text has the maker's ids."""
    folder = build(tmp_path, base=base, new_tokens=300, **config)[300]
    result, parts = auto(folder), {row["id"]: row["base_ids"] for row in rows(folder)}
    encoded = [ids(result, text) for text in TEXTS]
    assert sum(id in parts for each in encoded for id in each) > 500
    for text, each in zip(TEXTS, encoded, strict=True):
        assert [part for id in each for part in parts.get(id, [id])] == encode(text), text
    assert any(each["check"] == "own_encoder" and each["applies"] for each in manifest(folder)["findings"])
    return result


def llama(makers, name):
    file = makers / "llama_models" / name / "tokenizer.model"
    return file, importlib.import_module(f"llama_models.{name}.tokenizer").Tokenizer(file)


def mistral(makers, name):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    file = makers / "mistral_common/data" / name
    return file, MistralTokenizer.from_file(str(file)).instruct_tokenizer.tokenizer


def plainly(own):
    return lambda text: own.encode(text, bos=False, eos=False)


@pytest.mark.parametrize("name", ["tokenizer.model.v1", "mistral_instruct_tokenizer_240323.model.v3"])
def test_mistral(tmp_path, makers, name):
    base, own = mistral(makers, name)
    assert_like_its_maker(tmp_path, base, plainly(own))


def test_llama_2(tmp_path, makers):
    base = makers / "maxtext/assets/tokenizers/tokenizer.llama2"
    assert_like_its_maker(tmp_path, base, spm(base).encode)


def test_case_29_gemma_3(tmp_path, makers):
    base = makers / "maxtext/assets/tokenizers/tokenizer.gemma3"
    result = assert_like_its_maker(tmp_path, base, spm(base).encode)
    assert ids(result, "if x:\n    y")[-3:] == [107, 140, 236762]


@pytest.mark.parametrize(
    ("name", "config"),
    [("llama3", {"base_options": {"pattern": "llama3"}}), ("llama3", {"boundaries": "open"}), ("llama4", {})],
)
def test_case_32_llama(tmp_path, monkeypatch, makers, name, config):
    from llama_models.datatypes import RawMessage

    base, own = llama(makers, name)
    result = assert_like_its_maker(tmp_path, base, plainly(own), **config)
    assert result.get_added_vocab() == own.special_tokens
    assert result("In 2020").input_ids == own.encode("In 2020", bos=True, eos=False)
    assert (result.eos_token_id, result.pad_token_id) == (own.eos_id, own.pad_id)

    turns = [("system", "Be brief. "), ("user", " Rain?\nSay."), ("assistant", "{}"), ("tool", "12"), ("user", "")]
    chat = [{"role": role, "content": text} for role, text in turns]
    monkeypatch.setitem(sys.modules, "llama_models.llama4.preprocess", Mock())  # For pictures. It needs torchvision.
    formatter = importlib.import_module(f"llama_models.{name}.chat_format").ChatFormat(own)
    expected = formatter.encode_dialog_prompt([RawMessage(**turn) for turn in chat]).tokens
    parts = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in chat]
    for messages in (chat, parts):
        assert result.apply_chat_template(messages, add_generation_prompt=True, return_dict=False) == expected


def test_tekken(tmp_path, makers):
    base, own = mistral(makers, TEKKEN)
    result = assert_like_its_maker(tmp_path, base, plainly(own))
    assert result.convert_ids_to_tokens(list(range(1000))) == own.vocab()[:1000]
    assert result("In 2020").input_ids == own.encode("In 2020", bos=True, eos=False)
    assert (result.eos_token_id, result.pad_token_id) == (own.eos_id, own.pad_id)


def test_tekken_in_a_folder_where_mistral_common_is_installed(tmp_path, makers, monkeypatch):
    (file, own), base = mistral(makers, TEKKEN), tmp_path / "base"
    monkeypatch.setenv("PYTHONPATH", str(makers), prepend=os.pathsep)
    # In a process of its own, since transformers looks for mistral-common only once.
    convert = "import sys, transformers.integrations.mistral as m\n"
    convert += "m.convert_tekken_tokenizer(sys.argv[1]).save_pretrained(sys.argv[2])"
    subprocess.run([sys.executable, "-c", convert, file, base], check=True)
    shutil.copy(file, base / "tekken.json")
    (base / "config.json").write_text(json.dumps({"model_type": "mistral"}))
    assert_like_its_maker(tmp_path, base, plainly(own), fresh=True)


@pytest.mark.parametrize("name", ["llama3", "llama4", TEKKEN])
def test_open_changes_no_id(makers, name):
    """On random marks and letters, on every token of the base, and on runs of its tokens."""
    file, own = (mistral if name == TEKKEN else llama)(makers, name)
    base, choose = loading.read(file), random.Random(0).choices
    words = [base.spell(token).decode(errors="ignore") for token in base.tokens if token not in base.reserved]
    marked = [word for word in words if any("\u0300" <= each < "\u2000" for each in word)]
    texts = [*mixed_texts(20_000), *words, *(f"a{word} b" for word in words)]
    texts += ["".join(choose(some, k=4)) for some in (words, marked) for _ in range(30_000)]
    for text, each in zip(texts, base.opened().encode(texts), strict=True):
        assert each == plainly(own)(text), text

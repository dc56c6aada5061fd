"""Real tokenizers, extended and compared with their makers' encoders. `make test-all` installs those in MAKERS."""

import os
import shutil
import sys
import unicodedata
from pathlib import Path

import pytest
from support.builds import build
from support.folders import auto, ids, manifest, rows, spm
from support.texts import DATA

from tokgraft.families.probes import PROBES

pytestmark = pytest.mark.heavy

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


def test_mistral(tmp_path, makers):
    from mistral_common.tokens.tokenizers.sentencepiece import SentencePieceTokenizer

    file = makers / "mistral_common/data/tokenizer.model.v1"
    own, base = SentencePieceTokenizer(str(file)), shutil.copy(file, tmp_path / "tokenizer.model")
    assert_like_its_maker(tmp_path, base, lambda text: own.encode(text, bos=False, eos=False))


def test_case_29_gemma_3(tmp_path, makers):
    base = shutil.copy(makers / "maxtext/assets/tokenizers/tokenizer.gemma3", tmp_path / "tokenizer.model")
    result = assert_like_its_maker(tmp_path, base, spm(base).encode)
    assert ids(result, "if x:\n    y")[-3:] == [107, 140, 236762]


@pytest.mark.parametrize(("name", "options"), [("llama3", {"pattern": "llama3"}), ("llama4", {})])
def test_case_32_llama(tmp_path, makers, name, options):
    import importlib

    base = makers / "llama_models" / name / "tokenizer.model"
    own = importlib.import_module(f"llama_models.{name}.tokenizer").Tokenizer(base)
    result = assert_like_its_maker(
        tmp_path, base, lambda text: own.encode(text, bos=False, eos=False), base_options=options
    )
    assert result.get_added_vocab() == own.special_tokens
    assert result("In 2020").input_ids == own.encode("In 2020", bos=True, eos=False)
    assert (result.eos_token_id, result.pad_token_id) == (own.eos_id, own.pad_id)


def test_tekken_as_transformers_converts_it(tmp_path, makers):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer
    from transformers.integrations.mistral import convert_tekken_tokenizer

    file = makers / "mistral_common/data/tekken_240911.json"
    own = Tekkenizer.from_file(file)
    convert_tekken_tokenizer(str(file)).save_pretrained(tmp_path / "base")
    assert_like_its_maker(tmp_path, tmp_path / "base", lambda text: own.encode(text, bos=False, eos=False))

import gzip
import io
import json
import random
import re
import shutil
import zipfile

import pyarrow
import pytest
from huggingface_hub import constants, hf_hub_url
from pyarrow import parquet
from support import texts
from support.builds import build, tokgraft
from support.folders import contents, recipe
from support.hub import REPO, Hub
from support.texts import DATA

from tokgraft.config.sources import Source
from tokgraft.corpus.dictionary import read_terms
from tokgraft.corpus.readers import read_all
from tokgraft.errors import TokgraftError
from tokgraft.planning.inputs import Inputs

pytestmark = pytest.mark.heavy  # The quick tests may open no socket, even on this machine.

ROOT = f"hf://datasets/{REPO}"


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        assert hf_hub_url(REPO, "a").startswith(server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        yield server
        server.shutdown()


def as_parquet(**columns):
    parquet.write_table(pyarrow.table(columns), out := io.BytesIO())
    return out.getvalue()


def read(folder, path):
    return read_all(Inputs(folder / "memory.json", folder / "data.lock").files("corpus", [Source(path)]))


@pytest.mark.parametrize(
    ("inside", "expected"),
    [("", "bazc"), ("/data", "ba"), ("@main/data/train-*", "a"), ("/**/*.gz", "b"), ("/x.zip", "d"), ("/m*", "zc")],
)
def test_an_address_names_files_as_a_path_does(hub, tmp_path, inside, expected):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("d.parquet", as_parquet(text=["d"]))
    data = {"data/train-0.parquet": as_parquet(text=["a"]), "data/test.jsonl.gz": gzip.compress(b'{"text": "b"}')}
    others = {"README.md": b"About", "load.py": b"import os", ".gitattributes": b"*", "x.zip": archive.getvalue()}
    hub.commit(data | others | {"more/1.txt": b"z", "more/文 2.json": b'["c"]'})
    assert "".join(read(tmp_path, ROOT + inside)) == expected


def test_a_data_set_stays_at_its_first_commit(hub, tmp_path):
    hub.commit({"a.txt": b"first"})
    assert read(tmp_path, ROOT) == ["first"]
    second = hub.commit({"a.txt": b"second"})
    assert read(tmp_path, ROOT) == ["first"]
    assert read(tmp_path, f"{ROOT}@{second}") == ["second"]
    (tmp_path / "data.lock").unlink()
    assert read(tmp_path, ROOT) == ["second"]


def test_a_glossary_on_the_hub(hub, tmp_path):
    hub.commit({"terms.txt": b"# Terms\nheart\t3"})
    (file,) = Inputs(tmp_path / "memory.json").files("required_terms", [Source(f"{ROOT}/terms.txt")])
    assert read_terms(file) == ["heart"]


def test_other_columns_are_not_fetched(hub, tmp_path):
    hub.commit({"a.parquet": as_parquet(text=["a"], audio=[random.Random(0).randbytes(30_000_000)])})
    assert read(tmp_path, ROOT) == ["a"]
    assert hub.sent < 10_000_000


def test_what_the_hub_lacks_is_named(hub, tmp_path):
    hub.commit({"a.parquet": as_parquet(text=["a"])})
    with pytest.raises(TokgraftError, match="did not give hf://datasets/owner/other"):
        read(tmp_path, "hf://datasets/owner/other")
    with pytest.raises(TokgraftError, match=r"No file matches .* has a.parquet"):
        read(tmp_path, f"{ROOT}/train")
    with pytest.raises(TokgraftError, match="Write hf://datasets/OWNER/NAME"):
        read(tmp_path, "hf://owner/notes")
    hub.refuses_files = True
    with pytest.raises(TokgraftError, match=r"did not give .*a\.parquet"):
        read(tmp_path, ROOT)


def test_a_build_from_the_hub_is_the_local_one_and_can_be_rebuilt(hub, tmp_path, llama_style, on_llama):
    documents = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    commit = hub.commit({"data/train-0.parquet": as_parquet(text=documents)})
    config = {"base": llama_style, "new_tokens": 300, "special_tokens": ["<|tool|>"]}
    shown = re.search(r"^corpus: (hf://\S+)$", (texts.ROOT / "docs/data.md").read_text("utf-8"), re.MULTILINE)[1]
    done = build(tmp_path / "one", corpus=shown, **config)
    assert contents(done[300]) == contents(on_llama[300])
    assert f"{ROOT}@{commit}/data/train-0.parquet" in recipe(done[300])["inputs"]
    assert REPO not in (done[300] / "manifest.json").read_text("utf-8")

    hub.commit({"data/train-0.parquet": as_parquet(text=["other text"])})
    (tmp_path / "recipe.json").write_text(json.dumps(recipe(done[300])))
    shutil.rmtree(tmp_path / "one")
    again = tokgraft("rebuild", "recipe.json", "--cores", 2, cwd=tmp_path)
    assert again.returncode == 0, again.stderr
    assert contents(tmp_path / "results/test/300") == contents(on_llama[300])

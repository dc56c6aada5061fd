"""tests/data/format1 was built by the release that defined format 1, commit f720d2c. Never build it again."""

import json
import shutil

import pytest
from support.builds import build, tokgraft
from support.folders import auto, contents, ids, manifest, rows, spm
from support.texts import ROOT

from tokgraft import Tokenizer
from tokgraft.artifact.recipes import find_recipe
from tokgraft.artifact.versions import version_in
from tokgraft.config.schema import parse

TEXT = "患者的心脏 and the heart"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(ROOT / "tests/data/format1", tmp_path / "old") / "results/old/40"


def test_it_loads_and_shows_its_base(old):
    assert ids(Tokenizer.from_pretrained(old), TEXT) == ids(auto(old), TEXT) == spm(old).encode(TEXT)
    assert "fewer tokens" in tokgraft("show", old, TEXT).stdout


def test_it_is_rebuilt_from_its_manifest(old):
    expected, workdir = contents(old), old.parents[2]
    shutil.move(old / "manifest.json", workdir)
    shutil.rmtree(old)
    done = tokgraft("rebuild", "manifest.json", "--cores", 2, cwd=workdir)
    assert done.returncode == 0, done.stderr
    assert contents(old) == expected | {"vocab.txt": (old / "vocab.txt").read_bytes()}
    assert manifest(old)["version"] == manifest(workdir)["version"]


def test_a_list_for_nemo_changes_no_version(old, tmp_path):
    Tokenizer.from_pretrained(old).save_pretrained(tmp_path / "saved")
    assert (tmp_path / "saved/vocab.txt").is_file()
    assert version_in(tmp_path / "saved") == version_in(old) == manifest(tmp_path / "saved")["version"]


def test_it_takes_more_tokens(old, tmp_path):
    assert tokgraft("add-tokens", old, "<sys>", "-o", tmp_path / "more").stdout == "400\t<sys>\n"
    assert rows(tmp_path / "more")[:-1] == rows(old)
    assert auto(build(tmp_path, base=old, new_tokens=20)[20]).get_vocab().items() > auto(old).get_vocab().items()


def test_settings_that_had_no_effect_are_dropped(old):
    content = manifest(old)
    entry = content["settings"]["corpus"][0] | {"weight": 3}
    content["settings"] |= dict.fromkeys(("heldout", "protect", "dictionary", "required_terms"), (entry,))
    content["settings"]["sample"]["heldout_share"] = 0.2
    (old / "manifest.json").write_text(json.dumps(content))
    config = parse(find_recipe(old / "manifest.json")["settings"])
    assert (config.protect[0].weight, config.min_documents, config.max_words) == (1, 1, None)

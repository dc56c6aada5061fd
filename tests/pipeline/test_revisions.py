"""A hub base stays at its commit. The hub's own library reads a cache in which a repository has two."""

import shutil

import pytest
from support.builds import build, tokgraft
from support.folders import auto, contents, manifest

pytestmark = pytest.mark.slow

REPO, OLD, NEW = "toys/moving", "a" * 40, "b" * 40


@pytest.fixture(scope="module")
def cache(tmp_path_factory, qwen_style, t5_style):
    """The commits hold different tokenizers, of 904 and of 410 ids."""
    cache = tmp_path_factory.mktemp("hub")
    for commit, base in ((OLD, qwen_style), (NEW, t5_style)):
        shutil.copytree(base, cache / "models--toys--moving/snapshots" / commit)
    (cache / "models--toys--moving/refs").mkdir()
    return cache


@pytest.fixture
def point(cache, monkeypatch):
    """Move a branch or a tag to a commit."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
    return lambda name, commit: (cache / "models--toys--moving/refs" / name).write_text(commit)


def used(folder, **config):
    """The commit that the manifest names, and the size of the base that the result really has."""
    result = build(folder, base=REPO, new_tokens=10, **config)[10]
    return manifest(result)["base_revision"], len(auto(result)) - 10


def test_a_folder_keeps_its_first_commit_when_the_branch_moves(tmp_path, point):
    point("main", OLD)
    assert used(tmp_path) == (OLD, 904)
    point("main", NEW)
    shutil.rmtree(tmp_path / "results/test/.work")
    assert used(tmp_path, boundaries="words") == (OLD, 904)
    (tmp_path / "results/test/base.lock").unlink()
    assert used(tmp_path) == (NEW, 410)


@pytest.mark.parametrize("revision", [OLD, "v1"])
def test_a_revision_wins_over_the_branch_and_over_the_first_build(tmp_path, point, revision):
    point("main", NEW)
    point("v1", OLD)
    assert used(tmp_path) == (NEW, 410)
    assert used(tmp_path, revision=revision) == (OLD, 904)


def test_a_rebuild_elsewhere_takes_the_manifests_commit(tmp_path, point):
    point("main", OLD)
    first = build(tmp_path / "first", base=REPO, new_tokens=10)[10]
    point("main", NEW)
    done = tokgraft("rebuild", first / "manifest.json", "--cores", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "results/test/10") == contents(first)


def test_a_commit_that_does_not_exist_is_refused(tmp_path, point):
    point("main", NEW)
    assert (
        "Check the name, the revision" in build(tmp_path, base=REPO, revision="c" * 40, new_tokens=1, ok=False).output
    )

"""Every page of docs/walkthroughs, run as its reader would."""

import re

import pytest
from support.pages import FOLDER, follow
from support.texts import ROOT

pytestmark = pytest.mark.slow

PAGES = sorted(page for page in FOLDER.glob("*.md") if page.name != "README.md")
OF_SPEECH = [page for page in PAGES if "<!-- speech -->" in page.read_text("utf-8")]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.heavy] * ("<!-- heavy -->" in page.read_text("utf-8")))
        for page in PAGES
        if page not in OF_SPEECH
    ],
)
def test_the_page_works(tmp_path, page):
    follow(page.read_text("utf-8"), tmp_path)


def test_the_speech_tests_follow_the_other_pages():
    tests = "".join(file.read_text("utf-8") for file in (ROOT / "tests/speech").glob("test_*.py"))
    assert OF_SPEECH and all(f'follow((FOLDER / "{page.name}")' in tests for page in OF_SPEECH)


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([\w-]+\.md)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert PAGES and sorted(listed) == [page.name for page in PAGES]


@pytest.mark.parametrize("commands", ["echo no", "false\necho yes"])
def test_a_page_that_is_wrong_fails(tmp_path, commands):
    with pytest.raises(AssertionError):
        follow(f"```sh\n{commands}\n```\n```text\nyes\n```\n", tmp_path)

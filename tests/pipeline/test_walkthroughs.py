"""Every page of docs/walkthroughs, run as its reader would. The README there says what each kind of block means."""

import doctest
import os
import re
import subprocess
import sys

import pytest
from support.builds import python
from support.texts import ROOT

FOLDER = ROOT / "docs/walkthroughs"
PAGES = sorted(page for page in FOLDER.glob("*.md") if page.name != "README.md")
BLOCK = re.compile(r'^```(\w*)(?: title="([^"\n]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def run(command, folder):
    environment = os.environ | {"PYTHON": str(python())}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    printed = done.stdout + done.stderr
    assert done.returncode == 0, printed
    assert "Asked for" not in printed, "the page's text can't fill its size"
    return printed


def follow(page, folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    blocks, printed = BLOCK.findall(page), ""
    assert 2 * len(blocks) == page.count("```"), "a block is malformed"
    assert any(language == "text" for language, _, _ in blocks), "the page shows no result"
    for language, name, body in blocks:
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(body, "utf-8")
        elif language == "sh":
            script = 'tokgraft() { "$PYTHON" -m tokgraft "$@"; }\n' + body
            printed = run(["bash", "-euo", "pipefail", "-c", script], folder)
        elif language == "python":
            printed = run([sys.executable, "-c", body], folder)
        else:
            assert language == "text", f"a {language} block needs a title"
            loose = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(f"...{body.strip()}...", printed, loose), printed


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.heavy] * ("<!-- heavy -->" in page.read_text("utf-8")))
        for page in PAGES
    ],
)
def test_the_page_works(tmp_path, page):
    follow(page.read_text("utf-8"), tmp_path)


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([\w-]+\.md)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert PAGES and sorted(listed) == [page.name for page in PAGES]


@pytest.mark.parametrize("commands", ["echo no", "false\necho yes"])
def test_a_page_that_is_wrong_fails(tmp_path, commands):
    with pytest.raises(AssertionError):
        follow(f"```sh\n{commands}\n```\n```text\nyes\n```\n", tmp_path)

"""Run a page of docs/walkthroughs as its reader would. The README there says what each kind of block means."""

import doctest
import os
import re
import subprocess
import sys

from support.builds import python
from support.texts import ROOT

FOLDER = ROOT / "docs/walkthroughs"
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

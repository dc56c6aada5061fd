"""The example texts, and where they are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "examples" / "data"
ENGLISH = (DATA / "english.txt").read_text("utf-8").splitlines()

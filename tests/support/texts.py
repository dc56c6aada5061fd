"""The example texts, and where they are."""

import random
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "examples" / "data"
ENGLISH = (DATA / "english.txt").read_text("utf-8").splitlines()


def mixed_texts(count, seed=0):
    """Random text with combining marks in any order, from several scripts, with punctuation and odd spaces."""
    blocks = [(0x900, 0x970), (0x980, 0x9E0), (0xB82, 0xBD0), (0xD82, 0xDE0), (0xE01, 0xE50), (0x621, 0x660)]
    alphabets = ["".join(map(chr, range(*block))) for block in blocks]
    alphabets += ["कमरनताीें्", "กนมร่้ัี", "abstAé'\u0301\u0323", "心肌的，。", "한글가", "𑄇𑄈𑄧𑄨"]
    between = [" "] * 8 + ["", "", ", ", ".", "।", " (", "-", "'s", "  ", "\n", "7", "\u200c", "\u200d", "🙂"]
    chance = random.Random(seed)

    def text():
        used = chance.choices(alphabets, k=chance.randint(1, 2))
        words = (
            "".join(chance.choices(chance.choice(used), k=chance.randint(1, 5))) for _ in range(chance.randint(1, 6))
        )
        return "".join(word + chance.choice(between) for word in words)

    return [text() for _ in range(count)]

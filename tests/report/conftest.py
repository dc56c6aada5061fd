import pytest
from support.builds import build
from support.texts import DATA

HOSTILE = "</script><img src=x onerror=alert(1)><!-- {{7*7}} \u202e"


@pytest.fixture(scope="session")
def mixed(once, llama_style):
    """Two sources, one with a formula for a name and markup and a special token for text."""

    def make(folder):
        lines = [f"{HOSTILE} number {n} <|tool|> {HOSTILE}" for n in range(300)]
        (folder / "=1+1.txt").write_text("\n".join(lines), "utf-8")
        (folder / "protect.txt").write_text("The committee met.\n", "utf-8")
        config = {"new_tokens": [100, 400], "special_tokens": ["<|tool|>"], "protect": "protect.txt"}
        return build(folder, base=llama_style, corpus=[str(DATA / "medical-zh.txt"), "=1+1.txt"], **config)

    return once("mixed", make)


@pytest.fixture(scope="session")
def on_lossy(once, t5_style):
    """A base that makes unknown tokens of the corpus, and a report without passages."""
    config = {"new_tokens": [50, 1500], "report": {"passages": False}}
    return once("on_lossy", lambda folder: build(folder, base=t5_style, **config))


@pytest.fixture(scope="session")
def by_unigram(once, llama_style):
    config = {"method": "unigram", "new_tokens": [900], "report": {"passages": False}}
    return once("by_unigram", lambda folder: build(folder, base=llama_style, **config))

"""The fixtures that every test may use. What a session fixture gives is shared, so copy it before you change it."""

import fcntl
import os
import pickle
import signal
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"  # The hub's library reads it on import, and fails on over 24 days.

from support import bases  # noqa: E402
from support.builds import build  # noqa: E402
from support.texts import DATA, ENGLISH  # noqa: E402

from tokgraft.formats import loading  # noqa: E402

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every job would compile the package again.
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the builds that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """All but the heavy tests get no network, an empty hub cache and no torch, whatever this machine has."""
    if config.option.markexpr in ("not (heavy or slow)", "slow and not heavy"):
        home = tempfile.TemporaryDirectory()
        config.add_cleanup(home.cleanup)
        os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=home.name, HF_HUB_CACHE=home.name)
        sys.modules["torch"] = None
        sys.addaudithook(_refuse_the_network)


def _refuse_the_network(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        pytest.fail("Only a test that is marked `heavy` may use the network.")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, make)` gives `make(an empty folder)`, which only the first worker that asks for it runs."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def shared(name, make):
        with (root / f"{name}.pickle").open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not file.seek(0, os.SEEK_END):
                pickle.dump(make(Path(tempfile.mkdtemp(prefix=name, dir=root))), file)
            file.seek(0)
            return pickle.load(file)

    return shared


@pytest.fixture(scope="session")
def llama_style(once):
    return once("llama_style", bases.llama_style)


@pytest.fixture(scope="session")
def qwen_style(once):
    return once("qwen_style", bases.qwen_style)


@pytest.fixture(scope="session")
def t5_style(once):
    return once("t5_style", bases.t5_style)


@pytest.fixture(scope="session")
def bert_style(once):
    return once("bert_style", bases.bert_style)


@pytest.fixture
def base(request):
    """The path or the hub id, as a string, that `bases.on_bases` gives a test."""
    return request.param if "/" in request.param else str(request.getfixturevalue(request.param))


@pytest.fixture(scope="session")
def sweep(once):
    """Sizes 300 and 1200 on a base, from the Chinese example, with the special token <|tool|>."""
    config = {"new_tokens": [300, 1200], "special_tokens": ["<|tool|>"]}
    return lambda name, base: once(name, lambda folder: build(folder, base=base, **config))


@pytest.fixture(scope="session")
def on_llama(sweep, llama_style):
    return sweep("on_llama", llama_style)


@pytest.fixture(scope="session")
def on_qwen(sweep, qwen_style):
    return sweep("on_qwen", qwen_style)


@pytest.fixture(scope="session")
def on_t5(sweep, t5_style):
    return sweep("on_t5", t5_style)


@pytest.fixture(scope="session")
def on_bert(sweep, bert_style):
    return sweep("on_bert", bert_style)


@pytest.fixture(scope="session")
def on_smollm2(sweep):
    """Only for `heavy` tests."""
    return sweep("on_smollm2", bases.SMOLLM2)


@pytest.fixture(scope="session", params=["llama", "qwen", "t5", "bert"])
def toy(request):
    """Each family's toy base in turn, and its sweep."""
    return request.getfixturevalue(f"{request.param}_style"), request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(scope="session")
def removing(request, once):
    """`removing("qwen", "trim")` gives a sweep on that toy base, with protected text, and its two sizes."""

    def swept(name, mode):
        base = request.getfixturevalue(f"{name}_style")
        size = len(loading.read(base).tokens)
        sizes = [30, 80] if mode == "replace" else [size - 100, size - 50]
        config = {"new_tokens": sizes} if mode == "replace" else {"vocab_size": sizes, "new_tokens": 40}

        def make(folder):
            (folder / "protect.txt").write_text(ENGLISH[3][:60], "utf-8")
            return build(folder, base=base, mode=mode, **config, special_tokens=["<|tool|>"], protect="protect.txt")

        return once(f"{name}_{mode}", make), sizes

    return swept


@pytest.fixture(scope="session")
def scratch_unigram(once):
    """A unigram model of 2000 tokens from scratch, with BOS, EOS and PAD."""
    roles = [{"token": f"<{role}>", "role": role} for role in ("bos", "eos", "pad")]
    corpus = [str(DATA / "medical-zh.txt"), str(DATA / "english.txt")]
    config = {"corpus": corpus, "vocab_size": 2000, "trainer": {"model_type": "unigram"}, "special_tokens": roles}
    return once("scratch_unigram", lambda folder: build(folder, **config))

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import sentencepiece
import yaml
from hypothesis import settings

ROOT = Path(__file__).parent.parent
DATA = ROOT / "examples" / "data"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@dataclass
class Build:
    """A run of the real workflow in `folder`."""

    folder: Path
    returncode: int
    output: str

    @property
    def results(self):
        return self.folder / "results" / "test"

    def __getitem__(self, size):
        return self.results / str(size)


def tokgraft(*arguments, cwd=None, **options):
    command = [sys.executable, "-m", "tokgraft", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False, **options)


def write_config(folder, **config):
    """The texts of the tests are short, so one document is enough for a token unless a test says otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"name": "test", "corpus": DATA / "medical-zh.txt", "min_documents": 1} | config
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in config.items()}
    (folder / "config.yaml").write_text(yaml.safe_dump(plain, allow_unicode=True), "utf-8")


def build(folder, *flags, ok=True, **config):
    """Run `tokgraft build` with this config. The name is `test`, and the corpus defaults to the Chinese example."""
    write_config(folder, **config)
    done = tokgraft("build", "--cores", 2, *flags, cwd=folder)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, output
    assert "Traceback" not in output, output
    return Build(folder, done.returncode, output)


@pytest.fixture(scope="session")
def llama_style(tmp_path_factory):
    """A small `.model` made as Llama's was: BPE, byte fallback, few Han characters, and runs of spaces merged last."""
    from sentencepiece import sentencepiece_model_pb2

    lines = [*(DATA / "english.txt").read_text("utf-8").splitlines(), "0123456789%", *["的 一 是 自 己 心 ， 。"] * 3]
    prefix = tmp_path_factory.mktemp("llama") / "tokenizer"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_prefix=str(prefix),
        model_type="bpe",
        vocab_size=900,
        byte_fallback=True,
        character_coverage=1.0,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    path = prefix.with_suffix(".model")
    model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    for length in (2, 4, 3):
        model.pieces.add(piece="▁" * length, score=-1e9)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture(scope="session")
def on_llama(tmp_path_factory, llama_style):
    """Sizes 300 and 1200 on `llama_style`. Read only."""
    return build(
        tmp_path_factory.mktemp("on_llama"), base=llama_style, new_tokens=[300, 1200], special_tokens=["<|tool|>"]
    )


@pytest.fixture(scope="session")
def on_smollm2(tmp_path_factory):
    """Sizes 300 and 1200 on SmolLM2. Read only."""
    return build(
        tmp_path_factory.mktemp("on_smollm2"), base=SMOLLM2, new_tokens=[300, 1200], special_tokens=["<|tool|>"]
    )


@pytest.fixture(scope="session")
def scratch_unigram(tmp_path_factory):
    """A unigram model of 2000 tokens from scratch, with BOS, EOS and PAD. Read only."""
    roles = [{"token": f"<{role}>", "role": role} for role in ("bos", "eos", "pad")]
    corpus = [str(DATA / "medical-zh.txt"), str(DATA / "english.txt")]
    folder = tmp_path_factory.mktemp("scratch_unigram")
    return build(folder, corpus=corpus, vocab_size=2000, trainer={"model_type": "unigram"}, special_tokens=roles)

"""Which files make up a tokenizer. Light enough to import before any job runs."""

from pathlib import Path

from tokgraft.errors import TokgraftError

TEKKEN = "tekken.json"
MODEL_FILES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model", "sentencepiece.model")
VOCABULARY_FILES = ("tokenizer.json", TEKKEN, *MODEL_FILES, "vocab.json", "vocab.txt")
TOKENIZER_FILES = (
    *VOCABULARY_FILES,
    "merges.txt",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "additional_chat_templates/*.jinja",
    "config.json",
)


def is_hub_folder(path: Path) -> bool:
    """Whether `path` is a folder that transformers can load by itself."""
    only_tekken = (path / TEKKEN).is_file() and not (path / "tokenizer.json").is_file()
    return (path / "tokenizer_config.json").is_file() or ((path / "config.json").is_file() and not only_tekken)


def whole(path: Path) -> Path:
    """The folder of a file that is part of one: its neighbours may add ids that the file doesn't show."""
    return path.parent if path.name in VOCABULARY_FILES and (path.parent / "tokenizer_config.json").is_file() else path


def main_file(path: Path) -> Path:
    """A file itself, or the vocabulary in a folder of bare files."""
    if not path.is_dir():
        return path
    known = [path / name for name in VOCABULARY_FILES if (path / name).is_file()]
    others = [
        file for pattern in ("*.model", "*.model.v*", "*.tiktoken", "tekken_*.json") for file in path.glob(pattern)
    ]
    if known or len(others) == 1:
        return (known or others)[0]
    raise TokgraftError(f"{path} holds no single tokenizer file, such as tokenizer.json. Name the file itself.")


def files_of(path: Path) -> list[Path]:
    """Every file that reading the tokenizer at `path` may open."""
    if is_hub_folder(path):
        return [file for pattern in TOKENIZER_FILES for file in sorted(path.glob(pattern))]
    file = main_file(path)
    merges = file.with_name("merges.txt")
    return [file, merges] if file.name == "vocab.json" and merges.is_file() else [file]

"""Read the base, and make from it the *stock*: the tokenizer that new tokens are grafted on."""

from pathlib import Path

from tokgraft.errors import TokgraftError
from tokgraft.families import Family, formats, scratch
from tokgraft.families.to_unigram import to_unigram
from tokgraft.files import write_folder
from tokgraft.settings import BaseOptions, Method, TrainerOptions


def base(
    original: Path,
    stock: Path,
    path: Path | None,
    options: BaseOptions | None = None,
    method: Method = "native",
    open: bool = False,
    base_score: float = -50,
    trainer: TrainerOptions | None = None,
) -> None:
    """Write the base in tokgraft's form to `original` (left empty from scratch), and the stock to `stock`."""
    read, prepared = prepare(path, options, method, open, base_score, trainer)
    write_folder(original, read.files() if read else {})
    prepared.save(stock)


def prepare(
    path: Path | None,
    options: BaseOptions | None,
    method: Method,
    open: bool,
    base_score: float,
    trainer: TrainerOptions | None,
) -> tuple[Family | None, Family]:
    if path is None:
        return None, scratch.empty(trainer)
    read = formats.read(path, options, exact=method == "native")
    if read.spec["model"].get("dropout") or read.spec["model"]["type"] == "WordLevel":
        raise TokgraftError(f"{path} is a word model or encodes with dropout, and can't be extended. Use another base.")
    if method == "unigram":
        return read, to_unigram(read, base_score)
    return read, (read.opened() if open else read).for_phrases()

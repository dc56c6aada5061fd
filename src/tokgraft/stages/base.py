"""Read the base, and make from it the *stock*: the tokenizer that new tokens are grafted on."""

from pathlib import Path

from tokgraft.config.groups import BaseOptions, Method, Runtime, TrainerOptions
from tokgraft.formats.prepare import prepare
from tokgraft.util.files import write_folder


def base(
    original: Path,
    stock: Path,
    path: Path | None,
    options: BaseOptions | None = None,
    method: Method = "native",
    open: bool = False,
    base_score: float = -50,
    trainer: TrainerOptions | None = None,
    runtime: Runtime | None = None,
) -> None:
    """Write the base in tokgraft's form to `original` (left empty from scratch), and the stock to `stock`."""
    read, prepared = prepare(path, options, method, open, base_score, trainer, runtime)
    write_folder(stock, files := prepared.files())
    write_folder(original, files if read is prepared else read.files() if read else {})

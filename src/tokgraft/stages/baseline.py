"""Run the base on the held-out text and through its own libraries, for verify to compare with."""

from pathlib import Path

from tokgraft.config.groups import BaseOptions, Runtime
from tokgraft.formats import stored
from tokgraft.util.files import to_json, write
from tokgraft.verify.baseline import baseline_of


def baseline(
    original: Path,
    stock: Path,
    heldout: Path,
    observed: Path,
    specials: tuple[str, ...] = (),
    runtime: Runtime | None = None,
    base_path: Path | None = None,
    base_options: BaseOptions | None = None,
) -> None:
    """The texts of `specials` are among the probes."""
    ground, base = stored.load_stock(stock), stored.load_base(original)
    found = baseline_of(base, ground, heldout, specials, runtime, base_path, base_options)
    write(observed, to_json(found, indent=-1))

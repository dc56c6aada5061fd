"""What the warm process does once, so that no job has to."""

import gc
from functools import partial
from importlib import import_module
from pathlib import Path

from tokgraft.planning import handing, warm


def _for_the_first_jobs() -> None:
    gc.disable()
    handing.lighten()
    import_module("tokgraft.planning.job")
    import_module("tokgraft.stages.base")
    import_module("tokgraft.formats.huggingface").auto_class()


_LATER = (
    *("tokgraft.stages.sample", "tokgraft.stages.segment", "pyarrow.compute", "tiktoken", "rjieba"),
    *("tokgraft.stages.train", "tokgraft.stages.verify", "tokgraft.stages.report"),
)
ALL: list[warm.Chore] = [
    _for_the_first_jobs,
    *(partial(import_module, name) for name in _LATER),
    lambda: import_module("tokgraft.report.page").template(),
]


def open_stock(arguments: list[str]) -> None:
    """Most jobs read the stock. They find it parsed, as long as its files stay as they are."""
    from tokgraft.formats import stored

    if "--stock" in arguments:
        stock = stored.load_stock(Path(arguments[arguments.index("--stock") + 1]))
        _ = stock.tokens, stock.merges

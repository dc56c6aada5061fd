"""What a stage's result depends on besides its settings: its code and the libraries."""

import functools
import hashlib
import re
from importlib import metadata
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
_LIBRARIES = ("sentencepiece", "tokenizers", "transformers", "rjieba", "jieba", "numpy", "regex", "tiktoken")
_IMPORT = re.compile(r"^\s*from (tokgraft[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def libraries() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}


def fingerprint(stage: str) -> str:
    """A hash of the stage's module and of every module of the package that it imports, however indirectly."""
    modules, pending = set(), {f"tokgraft.stages.{stage}"}
    while pending:
        modules.add(module := pending.pop())
        pending |= _imports(module) - modules
    return hashlib.sha256("\0".join(_source(module) for module in sorted(modules)).encode()).hexdigest()


@functools.cache
def _source(module: str) -> str:
    """With the page files of the same name. Empty for a name that is no module."""
    path = PACKAGE.joinpath(*module.split(".")[1:])
    files = [file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()]
    if not files or module == "tokgraft":
        return ""
    assets = [path.with_suffix(suffix) for suffix in (".html", ".css", ".js")]
    return "".join(file.read_text("utf-8") for file in (files[0], *assets) if file.is_file())


@functools.cache
def _imports(module: str) -> frozenset[str]:
    found = _IMPORT.findall(_source(module))
    names = {f"{origin}.{name}" for origin, imported in found for name in re.findall(r"\w+", imported)}
    return frozenset(names | {origin for origin, _ in found})

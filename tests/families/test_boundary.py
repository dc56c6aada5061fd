"""A new family is one module: code elsewhere asks a `Vocab`, and never looks inside it."""

import ast
from pathlib import Path

import pytest

import tokgraft
from tokgraft.families import registry
from tokgraft.families.vocab import Vocab

PACKAGE = Path(tokgraft.__file__).parent
INSIDERS = ("families/", "formats/", "gguf/vocabulary.py")


def descendants(parent):
    return {name for child in parent.__subclasses__() for name in (child.__name__, *descendants(child))}


FAMILIES = descendants(Vocab)


def trespasses(source):
    """The lines that read a tokenizer's files in memory, or name a family."""
    return sorted(
        node.lineno
        for node in ast.walk(ast.parse(source))
        if (isinstance(node, ast.Attribute) and node.attr in {"spec", "proto", *FAMILIES})
        or (isinstance(node, ast.alias) and node.name in FAMILIES)
    )


@pytest.mark.parametrize(
    "line", ["vocab.spec['model']", "if vocab.proto: ...", "from a import Unigram as U", "isinstance(v, a.WordPiece)"]
)
def test_a_trespass_is_seen(line):
    assert registry.ByteLevelBpe.__name__ in FAMILIES
    assert trespasses(line) == [1]


def test_only_families_and_formats_know_the_family():
    found = [
        f"{name}:{line}"
        for file in PACKAGE.rglob("*.py")
        if not (name := file.relative_to(PACKAGE).as_posix()).startswith(INSIDERS)
        for line in trespasses(file.read_text("utf-8"))
    ]
    assert not found, "Give `Vocab` a method for this."

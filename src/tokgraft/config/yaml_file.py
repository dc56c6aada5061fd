"""Read a config file, and refuse what YAML would drop or misread before `schema.parse` could see it."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tokgraft.errors import TokgraftError
from tokgraft.util.text import read_lines

_GROUPED = re.compile(r"\d{1,2},\d{3}|\d{3},0\d\d")
"""Two entries of a list that look like one number. Nobody means `[250,500]` as one."""
_MISREAD = re.compile(r"0\d+|\d+(:\d\d?)+|[1-9]\d{0,2}\.000")
"""YAML takes these for octal, for base 60, and for a thousandth of what was meant."""

Problem = tuple[yaml.Node, str]


def check_file(path: Path | str) -> None:
    """Raise if the file holds a repeated key, a key without a value, or a number that YAML reads otherwise."""
    read_file(Path(path))


def read_file(path: Path) -> dict[str, Any]:
    text = "\n".join(read_lines(path)) + "\n"
    if path.suffix.lower() == ".json":
        text = text.replace("\t", " ")  # All other JSON is YAML.
    loader = yaml.SafeLoader
    try:
        root, content = yaml.compose(text, loader), yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        raise TokgraftError(f"{path} is not valid YAML. Mend it: {error}") from None
    if root is None or not isinstance(content, dict):
        raise TokgraftError(f"{path} holds no `key: value` settings. `tokgraft init` writes an example.")
    if problems := [f"  line {node.start_mark.line + 1}: {problem}" for node, problem in _problems(root, text, set())]:
        raise TokgraftError("\n".join([f"{path} would be misread:", *problems]))
    return content


def _problems(node: yaml.Node, text: str, visited: set[yaml.Node]) -> Iterator[Problem]:
    if node in visited:
        return
    visited.add(node)
    if isinstance(node, yaml.ScalarNode):
        if not node.style and _MISREAD.fullmatch(node.value):
            yield node, f"{node.value} is ambiguous. Write a number as plain digits, and put text in quotes."
        return
    children = list(itertools.chain(*node.value)) if isinstance(node, yaml.MappingNode) else node.value
    written = (text[first.start_mark.index : second.end_mark.index] for first, second in itertools.pairwise(children))
    if grouped := next(filter(_GROUPED.fullmatch, written), None):
        yield node, f"{grouped} is two numbers in YAML. Write {grouped.replace(',', '')}, or a space after the comma."
        return
    if isinstance(node, yaml.MappingNode):
        yield from _key_problems(node)
    for child in children:
        yield from _problems(child, text, visited)


def _key_problems(mapping: yaml.MappingNode) -> Iterator[Problem]:
    lines: dict[str, int] = {}
    for key, value in mapping.value:
        if key.value in lines:
            yield key, f"`{key.value}` is given twice, first on line {lines[key.value]}. Keep one, or make one list."
        lines.setdefault(key.value, key.start_mark.line + 1)
        if value.tag.endswith(":null") and not value.value:
            yield key, f"`{key.value}` has no value. Give it one, or remove the key."
        if key.value == "name" and value.tag.endswith(":float") and value.value.endswith("0"):
            yield key, f"YAML takes the name {value.value} for a number. Put it in quotes."

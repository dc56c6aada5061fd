"""Segmentation at run time, for models that were trained on text cut into words."""

import functools
import itertools
from typing import Any

from tokgraft.config.groups import Runtime

CONFIG_KEY = "tokgraft_runtime"
AS_DEBERTA = "tokgraft_deberta"
"""Set in a config whose run-time segmentation is DeBERTa's: jieba gets all text, and the model each stretch alone."""

PUNCTUATION = r"[\p{P}!-/:-@\[-`{-~]"
"""As BERT has it: Unicode's punctuation and ASCII's symbols."""
_HAN_RUN = r"\p{Han}{1,256}"
"""jieba would spell out other scripts letter by letter, and is quadratic on a long run of one character."""
_WIDE = r"[\p{Han}\u2014\u2018\u2019\u201c\u201d\u2026\u3001-\u303f\uff01-\uff65]"
_GAP = "\ud800"
"""Marks a cut. No valid text holds a lone surrogate."""


def runtime_of(config: dict[str, Any]) -> Runtime:
    """The segmentation that a tokenizer's settings ask for."""
    return Runtime(**config.get(CONFIG_KEY) or {})


def prepare(text: str, runtime: Runtime) -> str:
    """Lower-case `text` and put a space at each cut that has none. Its own whitespace stays as it is."""
    if runtime.lower_case:
        text = text.lower()
    if runtime.jieba:
        text = pattern(_HAN_RUN).sub(lambda run: _GAP.join(["", *_jieba().cut(run[0]), ""]), text)
    if runtime.split_punctuation:
        text = _GAP.join(pattern(f"({PUNCTUATION})").split(text))
    parts = [part for part in text.split(_GAP) if part]
    spaced = (b if a[-1].isspace() or b[0].isspace() else " " + b for a, b in itertools.pairwise(parts))
    return "".join([*parts[:1], *spaced])


def prepare_whole(text: str, runtime: Runtime) -> str:
    """As Chinese DeBERTa does it: jieba cuts all of the text, whitespace included. Punctuation is cut later."""
    text = text.lower() if runtime.lower_case else text
    return " ".join(_jieba().cut(text)) if runtime.jieba else text


def restore(text: str, runtime: Runtime) -> str:
    """Take out the single spaces beside Han characters and their punctuation, where Chinese has none."""
    if not (runtime.jieba or runtime.split_punctuation):
        return text
    wide = _WIDE if runtime.jieba else rf"(?:(?={PUNCTUATION}){_WIDE})"
    return pattern(rf"(?<={wide}) (?=\S)|(?<=\S) (?={wide})").sub("", text)  # type: ignore[no-any-return]


def origins(text: str, prepared: str) -> list[int]:
    """For each character of `prepared` and for its end, the place in `text` that it came from."""
    places, at = [], 0
    for place, character in enumerate(text):
        while prepared[at] == " " != character:
            places.append(place)
            at += 1
        length = 1 if prepared[at] == character else len(character.lower())
        places += [place] * length
        at += length
    return [*places, *places[-1:] * (len(prepared) - at), len(text)]


@functools.cache
def pattern(source: str) -> Any:
    import regex

    return regex.compile(source)


@functools.cache
def _jieba() -> Any:
    from tokgraft.util.python_jieba import python_jieba

    return python_jieba()

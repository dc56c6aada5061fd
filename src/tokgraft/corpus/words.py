"""Where words start: jieba decides in Han text, and elsewhere a word is a run of letters."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from tokgraft.config.groups import Segmenter
from tokgraft.corpus.dictionary import read_dictionary
from tokgraft.util.codes import Codes, from_codes, to_codes
from tokgraft.util.python_jieba import python_jieba

Mask = NDArray[np.bool_]

_JIEBA_HAN = "[\u4e00-\u9fd5]"
"""The characters that both engines take for Han."""
_LETTER = r"[\p{L}\p{M}\u200c\u200d\u2060\xad\u180e]"
"""With the joiners, the soft hyphen and the Mongolian vowel separator, which stand inside words."""
_LONGEST_RUN = 256
"""Python jieba is quadratic on a long run of one character."""
_AT_A_TIME = re.compile(r".{1,16384}(?= |\Z)")
"""Whole runs, so few that their words stay in the cache."""


@functools.cache
def matches(characters: str) -> Mask:
    """For every code point, whether it is in this class of a regular expression."""
    mask = np.zeros(0x110000, bool)
    for run in regex.finditer(characters + "+", _assigned()):
        mask[run.start() : run.end()] = True
    return mask


@functools.cache
def _assigned() -> str:
    codes = np.arange(0x40000)
    codes[0xD800:0xE000] = 0
    return from_codes(codes)


class Words:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._dictionary = [entry for file in segmenter.dictionaries for entry in read_dictionary(file)]
        # The engines get Han runs only, so dictionary words such as `T恤` are found here.
        mixed = [word for word, _ in self._dictionary if not regex.fullmatch(_JIEBA_HAN + "+", word)]
        self._mixed = regex.compile(r"\L<words>", words=mixed) if mixed else None

    def starts(self, text: str) -> Mask:
        """For each character and for the end, whether a word starts there. A space belongs to the word after it."""
        codes = to_codes(text)
        han, space = matches(r"\p{Han}")[codes], codes == 0x20
        letter = matches(_LETTER)[codes] & ~han
        starts = np.ones(len(codes) + 1, bool)
        starts[1:-1] = ~(letter[:-1] & letter[1:])
        if self._segmenter.engine == "none":
            starts[1:-1] &= ~(han[:-1] & han[1:])
        elif han.any():
            self._cut_han(codes, starts)
        starts[1:-1] &= ~space[:-1]
        for word in self._mixed.finditer(text) if self._mixed else ():
            starts[word.start() + 1 : word.end()] = False
        return starts

    def count(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """The words in each text. A number is one, and punctuation counts only where it stands between spaces."""
        whole = "".join(text.replace("\n", " ") + "\n" for text in texts)
        codes = to_codes(whole)
        blank, digit = matches(r"\s")[codes], matches(r"\p{N}")[codes]
        wordy = matches(_LETTER)[codes] | digit
        words = wordy & (self.starts(whole)[:-1] | np.roll(blank, 1)) & ~(digit & np.roll(digit, 1))
        firsts = np.flatnonzero(~blank & np.roll(blank, 1))
        between_spaces = np.diff(np.append(0, np.cumsum(words))[np.append(firsts, len(codes))])
        owners = np.cumsum(codes == 0x0A)[firsts]
        return np.bincount(owners, np.maximum(between_spaces, 1), len(texts)).astype(np.int64)

    def _cut_han(self, codes: Codes, starts: Mask) -> None:
        places = np.flatnonzero(matches(_JIEBA_HAN)[codes])
        firsts = at_most(np.diff(places, prepend=-2) > 1, _LONGEST_RUN)
        spaced = from_codes(spread(codes[places], firsts, 0x20))
        words = [" ".join(self._cut(some)) for some in _AT_A_TIME.findall(spaced)]
        han = to_codes("".join(words)) != 0x20  # It opens with a space, as every run does.
        starts[places] = ~han[:-1][han[1:]]

    @functools.cached_property
    def _cut(self) -> Callable[[str], Iterable[str]]:
        if self._segmenter.engine == "rjieba":
            import rjieba

            # The module's own engine is loaded already, and must not be given words.
            engine = rjieba.Jieba() if self._dictionary else rjieba
        else:
            engine = python_jieba()
        for word, frequency in self._dictionary:
            engine.add_word(word, frequency, None)
        return engine.cut


def spread[T: np.generic](values: NDArray[T], before: Mask, filler: int) -> NDArray[T]:
    """Put `filler` before each marked value. This is `np.insert`, several times faster."""
    places = np.cumsum(before, dtype=np.int32)
    places += np.arange(len(values), dtype=np.int32)
    result = np.full(len(values) + np.count_nonzero(before), filler, values.dtype)
    result[places] = values
    return result


def at_most(firsts: Mask, length: int) -> Mask:
    """Mark further items as first, so that no run is longer than `length`."""
    edges = np.concatenate([[0], np.flatnonzero(firsts), [len(firsts)]])
    firsts = firsts.copy()
    firsts[:1] = True
    for run in np.flatnonzero(np.diff(edges) > length):
        firsts[edges[run] : edges[run + 1] : length] = True
    return firsts

"""The pattern of `boundaries: open`: the base's own, with neighbouring matches glued where that changes no id.

BPE gives two pre-tokens the same ids glued as apart, unless some merge crosses their joint. The first merge to cross
has its own joint just there, so its halves end and begin as the two characters at the joint do. So a joint is *free* if
no merge has such halves. A model with `ignore_merges` also looks a whole pre-token up. That differs from merging only
for tokens that merging doesn't reach, so a pre-token that may be or begin such a token is glued to nothing.
"""

import itertools
import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import regex

Joint = tuple[bytes, bytes]
"""What a merge's halves hold of the two characters that meet in it."""

_PUNCTUATION = string.punctuation + "，。、；：？！（）《》〈〉「」『』【】“”‘’—–…·«»،؛؟।"
_ALPHABETS = ((0x20, 0x2DFF), (0xA4D0, 0xABFF), (0x11000, 0x11FFF), (0x1E900, 0x1E95F))
"""The blocks of the scripts that are written with combining marks."""
_GLUED, _GUARDED = "(?>", "(?>(?="
_REPEATS = "{0,1000}"
"""Oniguruma gives up on a match that takes too many steps, as one of a few hundred kilobytes would."""


def is_glued(pattern: str) -> bool:
    return pattern.startswith(_GLUED)


def glued(pattern: str, merges: Iterable[tuple[bytes, bytes]], alone: str | None, before_spaces: bool) -> str:
    """No pre-token is glued where `alone` matches. With `before_spaces`, only one that opens with a space is."""
    joints = {_joint(left, right) for left, right in merges if not _continues(right[0])}
    free = f"(?:{_at_punctuation(joints)}|{_at_marks(joints)})" + "(?= )" * before_spaces
    if alone is None:
        return f"{_GLUED}{pattern})(?:{free}(?>{pattern})){_REPEATS}"
    return f"{_GUARDED}{alone})(?>{pattern}))|(?>{pattern})(?:{free}(?!{alone})(?>{pattern})){_REPEATS}"


def guarding(pattern: str, tokens: Collection[str]) -> str:
    """A glued pattern of a model that looks pre-tokens up, changed so that it glues none of these together."""
    if not (tokens and pattern.startswith(_GUARDED)):
        return pattern
    return f"{_GUARDED}{one_of(tokens)}|{pattern.removeprefix(_GUARDED)}"


def one_of(texts: Collection[str]) -> str:
    """A pattern for any of the texts, as a tree, which a backtracking engine tries far faster than a list."""
    if len(texts) < 2:
        return "".join(map(_escaped, "".join(texts))) if texts else "(?!)"
    groups = itertools.groupby(sorted(texts), lambda text: text[:1])
    return "(?:" + "|".join(_escaped(c) + one_of({text[1:] for text in group}) for c, group in groups) + ")"


def _at_punctuation(joints: set[Joint]) -> str:
    """The free joints of any letter with punctuation or a space, and of punctuation with a space."""
    after_letters = {right for left, right in joints if _may_be_letter(left)}
    before_letters = {left for left, right in joints if _may_be_letter(right)}
    before_spaces = {left for left, right in joints if right == b" "}

    def free(characters: str, spanned: set[bytes]) -> str:
        return _among(each for each in characters if spanned.isdisjoint(_starts(each) + _ends(each)))

    return (
        rf"(?<=\p{{L}})(?={free(' ' + _PUNCTUATION, after_letters)})"
        rf"|(?<={free(_PUNCTUATION, before_letters)})(?=\p{{L}})"
        rf"|(?<={free(_PUNCTUATION, before_spaces)})(?= )"
    )


def _at_marks(joints: set[Joint]) -> str:
    """The free joints before and after a combining mark or a joiner. Many are not free, so each pair is judged."""
    known = "".join(chr(code) for first, last in _ALPHABETS for code in range(first, last + 1))
    marks, others = regex.findall(r"[\p{M}\u200c\u200d]", known), " " + _PUNCTUATION
    mark, alphabets = _among(marks), _among(known)
    return (
        rf"(?={mark})(?<=\p{{L}})(?<={alphabets})(?!{_spanned(joints, known, marks)})"
        rf"|(?<={mark})(?=(?=\p{{L}}){alphabets}|{_among(others)})(?!{_spanned(joints, marks, known + others)})"
    )


def _spanned(joints: set[Joint], lefts: Iterable[str], rights: Iterable[str]) -> str:
    """A pattern for the places between one of `lefts` and one of `rights` that a merge may cross."""
    ending, starting = _by_fragment(lefts, _ends), _by_fragment(rights, _starts)
    followers: dict[bytes, set[str]] = defaultdict(set)
    for left, right in joints:
        if left in ending and right in starting:
            followers[left] |= starting[right]
    leaders: dict[str, set[str]] = defaultdict(set)
    for left, after in followers.items():
        leaders[_among(after)] |= ending[left]
    return "|".join(sorted(f"(?<={_among(before)}){after}" for after, before in leaders.items())) or "(?!)"


def _by_fragment(characters: Iterable[str], fragments: Callable[[str], list[bytes]]) -> dict[bytes, set[str]]:
    found = defaultdict(set)
    for character in characters:
        for fragment in fragments(character):
            found[fragment].add(character)
    return found


def _starts(character: str) -> list[bytes]:
    text = character.encode()
    return [text[: at + 1] for at in range(len(text))]


def _ends(character: str) -> list[bytes]:
    text = character.encode()
    return [text[at:] for at in range(len(text))]


def _among(characters: Iterable[str]) -> str:
    ranges = []
    for _, run in itertools.groupby(enumerate(sorted(set(characters))), lambda each: ord(each[1]) - each[0]):
        first, *rest = (character for _, character in run)
        ranges.append(_escaped(first) + (f"-{_escaped(rest[-1])}" if rest else ""))
    return f"[{''.join(ranges)}]" if ranges else r"[^\s\S]"


def _escaped(character: str) -> str:
    """As both Oniguruma and Python read it."""
    plain = not character or character.isalnum() or character > "\uffff"
    return character if plain else rf"\u{ord(character):04X}"


def _joint(left: bytes, right: bytes) -> Joint:
    start, end = len(left) - 1, 1
    while start and _continues(left[start]):
        start -= 1
    while end < len(right) and _continues(right[end]):
        end += 1
    return left[start:], right[:end]


def _continues(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def _may_be_letter(fragment: bytes) -> bool:
    try:
        # A character that Python doesn't know yet may be a letter to tokenizers.
        return fragment.decode().isalpha() or unicodedata.category(fragment.decode()) == "Cn"
    except UnicodeDecodeError:
        return True

"""A token's bytes, which may hold only part of a character."""

import functools
import unicodedata


def is_whole(text: bytes) -> bool:
    """Whether the bytes are whole characters."""
    return len(text.decode(errors="ignore").encode()) == len(text)


def readable(text: bytes) -> str:
    """Stray bytes, and characters that can't be seen or that would steer a page or terminal, become escapes."""
    decoded = text.decode(errors="backslashreplace")
    return decoded if decoded.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in decoded)


def script_of(text: bytes) -> str:
    """The script of a token's first letter, such as Latin or Han, or what it holds in place of letters."""
    letter = next((each for each in text.decode(errors="ignore") if each.isalpha()), None)
    return _script(letter) if letter else "Symbols and digits" if is_whole(text) else "Parts of characters"


@functools.cache
def _script(letter: str) -> str:
    word = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "Other").split()[0]
    return "Han" if word in ("CJK", "IDEOGRAPHIC") else word.title()

"""E-mail addresses and key-like strings, from which nothing is learned however often they occur."""

import functools
import re
import string

import regex

_SHORTEST = 16
_CHARACTERS = string.ascii_letters + string.digits + "_+/=-"
_RUN = re.compile(f"[{_CHARACTERS}]{{{_SHORTEST},}}")
_AS_A = bytes(ord("a" if chr(byte) in _CHARACTERS else " ") for byte in range(256))

# Han text has no spaces, so an address in other letters ends where Han begins.
_NAME, _LABEL = r"[[\w.%+'=-]--\p{Han}]", r"[[\w-]--\p{Han}]"
_ADDRESS = regex.compile(
    rf"(?<!{_NAME}){_NAME}++[@＠]{_LABEL}+(?:[.．]{_LABEL}+)*"
    rf"|(?:(?<!\p{{Han}})\p{{Han}}++|(?<!{_NAME}){_NAME}++)[@＠][\w-]{{1,63}}(?:[.．](?:{_LABEL}+|\p{{Han}}{{2}}))+",
    regex.VERSION1,
)
_ISSUED = re.compile(
    r"(?<![A-Za-z0-9])(?:[spr]k[-_]|gh[oprsu]_|github_pat_|glpat-|hf_[A-Za-z]{30}|xox[a-z]-|A[KS]IA|AIza|eyJ).{12}"
)
"""How the keys of common services begin."""
_CHUNK = re.compile("[A-Za-z0-9]+")
_PART = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")


def without_secrets(text: str) -> tuple[str, list[str]]:
    """The text with a line end, which no token crosses, in place of each secret; and the secrets."""
    secrets: list[str] = []

    def taken(secret: str) -> str:
        secrets.append(secret)
        return "\n"

    if "@" in text or "＠" in text:
        text = _ADDRESS.sub(lambda found: taken(found[0]), text)
    if b"a" * _SHORTEST in text.encode().translate(_AS_A):  # Far quicker than the search that it spares.
        text = _RUN.sub(lambda found: taken(found[0]) if _is_key(found[0]) else found[0], text)
    return text, secrets


@functools.lru_cache(1 << 16)
def _is_key(run: str) -> bool:
    """Random characters switch between cases and digits far more often than names in code do."""
    chunks = _CHUNK.findall(run)
    switches = len(_PART.findall(run)) - len(chunks)
    return (
        4 * switches >= sum(map(len, chunks)) > 12
        or (switches >= 2 and sum(map(str.isdigit, run)) >= 8)
        or bool(_ISSUED.search(run))
        or any(map(_is_no_word, chunks))
    )


def _is_no_word(chunk: str) -> bool:
    if len(chunk) < _SHORTEST:
        return False
    vowels = sum(map(chunk.lower().count, "aeiouy"))
    if not chunk.isalpha() or 5 * vowels < len(chunk):
        return True
    return len(chunk) >= 32 if chunk.islower() or chunk.isupper() else 3 * sum(map(str.isupper, chunk)) > len(chunk)

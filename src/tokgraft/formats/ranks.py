"""tiktoken's ranks, with the pattern and the special tokens that belong to them."""

import base64
import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from tokgraft.config.groups import BaseOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.byte_level import PATTERNS
from tokgraft.formats.known_ranks import KNOWN_RANKS, KnownRanks
from tokgraft.util.text import read_lines


@dataclass(frozen=True)
class Ranks:
    ranks: dict[bytes, int]
    pattern: str | None
    """A name of `PATTERNS`, or a regular expression."""
    special_tokens: dict[str, int] | None
    """None if nothing says whether there are any."""
    roles: dict[str, str] = field(default_factory=dict)
    template: str | None = None
    chat_template: str | None = None


def read_ranks(path: Path, options: BaseOptions) -> Ranks:
    ranks, digest = {}, hashlib.sha256()
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            text, rank = line.split()
            ranks[base64.b64decode(text, validate=True)] = int(rank)
        except ValueError:
            raise TokgraftError(f"{path}, line {number} is not base64 and a rank. Fetch the file again.") from None
        digest.update(f"{text} {rank}\n".encode())
    given = options.control_tokens
    if isinstance(given, tuple):
        given = {token: id for id, token in enumerate(given, len(ranks))}
    if known := KNOWN_RANKS.get(digest.hexdigest()):
        return _completed(ranks, known, options, given or {})
    return Ranks(ranks, options.pattern, given)


def _completed(ranks: dict[bytes, int], known: KnownRanks, options: BaseOptions, given: dict[str, int]) -> Ranks:
    """Releases that share ranks name some special ids differently, so the user's names come first."""
    if options.pattern not in (None, known.pattern, PATTERNS[known.pattern]):
        raise TokgraftError(
            f"These are the ranks of {known.name}, whose pattern is `{known.pattern}`. Remove `base_options.pattern`."
        )
    for token in (token for token in known.roles.values() if token in given):
        if given[token] != known.special_tokens[token] and isinstance(options.control_tokens, tuple):
            raise TokgraftError(
                f"{known.name} has {token!r} at id {known.special_tokens[token]}, and its place in `control_tokens` "
                f"gives it {given[token]}. Remove `base_options.control_tokens`: the special tokens are known."
            )
    named = set(given.values())
    special = {token: id for token, id in known.special_tokens.items() if id not in named and token not in given}
    special |= given
    held, last = set(special.values()), max(known.special_tokens.values())
    special |= {} if last in held else {f"<|unused_{last}|>": last}
    roles = {role: token for role, token in known.roles.items() if token in special}
    written = (token for token in known.special_tokens if token in (known.chat_template or ""))
    named_alike = all(special.get(token) == known.special_tokens[token] for token in written)
    return Ranks(ranks, known.pattern, special, roles, known.template, known.chat_template if named_alike else None)

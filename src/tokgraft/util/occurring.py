"""Which of many tokens a text holds."""

from collections.abc import Iterable


def occurring(tokens: Iterable[str], text: str) -> list[str]:
    """In their order. Thousands may start alike, so each start is looked for once."""
    present = list(tokens)
    for length in (2, 6, None):
        begun = {start for start in {token[:length] for token in present} if start in text}
        present = [token for token in present if token[:length] in begun]
    return present

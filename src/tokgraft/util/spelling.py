"""A token's bytes, which may hold only part of a character."""


def is_whole(text: bytes) -> bool:
    """Whether the bytes are whole characters."""
    return len(text.decode(errors="ignore").encode()) == len(text)


def readable(text: bytes) -> str:
    """Stray bytes, and characters that can't be seen or that would steer a page or terminal, become escapes."""
    decoded = text.decode(errors="backslashreplace")
    return decoded if decoded.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in decoded)

"""The tokens of any tokenizer as plain text, to be offered to another."""

from pathlib import Path

from tokgraft.formats import loading


def texts_of(path: Path) -> list[str]:
    """The commonest first. Special tokens, whitespace and parts of characters are left out."""
    vocab = loading.read(path, exact=False)
    ordinary = (token for token in vocab.tokens if token not in vocab.reserved and not vocab.is_dead(token))
    texts = (
        vocab.spell(token).decode(errors="replace") for token in sorted(ordinary, key=vocab.commonness().__getitem__)
    )
    return list(dict.fromkeys(text for text in texts if text.strip(" ") and "\ufffd" not in text))

"""Whether raw text can produce a token."""

from collections.abc import Iterable

from tokgraft.families import Family

_CONTEXTS = (("0", "0"), ("", ""), ("\n", "\n"), ("x", " x"), ("!", "!"), ("一", ""), ("qz", ""))


def unreachable(tokenizer: Family, tokens: Iterable[str]) -> list[str]:
    """The tokens that their own text doesn't produce, alone or between a few kinds of neighbour.

    A byte-level token that holds part of a character has no text, so the merges alone must produce it.
    """
    lost, texts = [], {}
    for token in tokens:
        try:
            texts[token] = tokenizer.text(token).decode()
        except UnicodeDecodeError:
            if len(tokenizer.backend.model.tokenize(token)) != 1:
                lost.append(token)
    for before, after in _CONTEXTS:
        encoded = tokenizer.encode([before + text + after for text in texts.values()])
        texts = {t: text for (t, text), ids in zip(texts.items(), encoded, strict=True) if tokenizer.ids[t] not in ids}
    return lost + list(texts)

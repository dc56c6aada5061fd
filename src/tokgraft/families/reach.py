"""Whether raw text can produce a token: a new one, or still one of the base's."""

import re
from collections.abc import Iterable, Sequence

from tokgraft.families.vocab import Vocab
from tokgraft.util.spelling import is_whole

CONTEXTS = (("0", "0"), ("", ""), ("\n", "\n"), ("x", " x"), ("!", "!"), ("一", ""), ("qz", ""))
_HAN = re.compile("[\u4e00-\u9fa5]")


def unreachable(tokenizer: Vocab, tokens: Iterable[str], contexts: Sequence[tuple[str, str]] = CONTEXTS) -> list[str]:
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
    for before, after in contexts:
        encoded = tokenizer.encode([before + text + after for text in texts.values()])
        texts = {t: text for (t, text), ids in zip(texts.items(), encoded, strict=True) if tokenizer.ids[t] not in ids}
    return lost + list(texts)


def starts_from(stock: Vocab, candidates: Sequence[list[str]]) -> bool:
    """Whether a byte-level stock takes each candidate's text as one pre-token, and cuts that into just these tokens.

    Its pattern must treat the common Han characters alike, since one of them stands for all.
    """
    pieces = list(map("".join, candidates))
    shapes = {_HAN.sub("一", text.decode()) for text in stock.spell_all(pieces) if is_whole(text)}
    whole = "\n".join(pieces)
    return (
        not any(stock.piece(token.encode()) in whole for token in stock.added)
        and all(stock.pre_tokens(text) == [stock.piece(text.encode())] for text in shapes)
        and all(stock.symbols(piece) == symbols for piece, symbols in zip(pieces, candidates, strict=True))
    )


def cut_words(result: Vocab, base: Vocab) -> dict[str, list[str]]:
    """The words that are one token in the base and several in the result, with those tokens."""
    prefix = "" if base.pre_tokens("a") == ["a"] else " "
    spelled = ((token, base.spell(token).decode(errors="replace")) for token in base.ids if token not in base.reserved)
    words = [(token, text.removeprefix(prefix)) for token, text in spelled if text.startswith(prefix)]
    encoded = result.encode([text for _, text in words])
    cut = [(token, text, ids) for (token, text), ids in zip(words, encoded, strict=True) if len(ids) > 1]
    return {
        text: [result.tokens[id] for id in new]
        for (token, text, new), old in zip(cut, base.encode([text for _, text, _ in cut]), strict=True)
        if old == [base.ids[token]]
    }


def displaced(result: Vocab, base: Vocab, narrowly: bool = False) -> dict[str, list[str]]:
    """The base's tokens that stay, but that the model no longer makes of their own text, with what it makes.

    `narrowly` spares loading the whole base.
    """
    cut, ordinary = result.backend.model.tokenize, (result.ids.keys() & base.ids.keys()) - base.reserved
    broken = {token: [part.value for part in parts] for token in ordinary if len(parts := cut(token)) > 1}
    before = (base.near(broken) if narrowly else base).backend.model.tokenize
    return {token: parts for token, parts in broken.items() if len(before(token)) == 1}

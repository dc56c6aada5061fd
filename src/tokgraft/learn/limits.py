"""What a learned token must not be, so that a vocabulary can be published: rare, long, an address or a key."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from tokgraft.config.groups import Segmenter
from tokgraft.corpus.secrets import without_secrets
from tokgraft.corpus.words import Mask, Words
from tokgraft.learn.spread import widespread
from tokgraft.learn.symbols import SymbolText

Spell = Callable[[str], bytes]
"""From a code to its text."""

_CONTINUATIONS = bytes(range(0x80, 0xC0))


class Limits:
    def __init__(self, documents: int = 1, words: int | None = None, segmenter: Segmenter | None = None) -> None:
        self.documents, self.words = documents, words
        # Without a segmenter, a whole clause of Han would pass for one word.
        self._words = Words(segmenter if segmenter and segmenter.engine != "none" else Segmenter())
        self._binding = {"min_documents"} if documents > 1 else set()

    def kept(self, codes: Sequence[str], spell: Spell, corpus: SymbolText) -> list[str]:
        """The codes that may be learned from this corpus, in their order."""
        spread = widespread(corpus, codes, self.documents)
        return list(compress(codes, self.allow(list(map(spell, codes)), spread)))

    def allow(self, texts: Sequence[bytes], spread: Mask) -> Mask:
        """Which texts may be tokens, given which occur in enough documents. One character, or part of one, may."""
        single = np.array([not text[1:].translate(None, _CONTINUATIONS) for text in texts], bool)
        allowed: Mask = single | spread
        places = np.flatnonzero(spread & ~single)
        decoded = [texts[place].decode(errors="ignore") for place in places.tolist()]
        if self.words:
            asked = np.fromiter(map(len, decoded), np.int64) > self.words  # A word takes a character at least.
            long = places[asked][self._words.count(list(compress(decoded, asked))) > self.words]
            if len(long):
                self._binding.add("max_words")
                allowed[long] = False
        if without_secrets("\n".join(decoded))[1]:
            allowed[places[[bool(without_secrets(text)[1]) for text in decoded]]] = False
        return allowed

    def remark(self) -> str:
        """How the sentence "The corpus has only so many tokens to give" goes on."""
        values = {"min_documents": self.documents, "max_words": self.words}
        named = " and ".join(f"`{key}: {value}`" for key, value in values.items() if key in self._binding)
        return named and f" within {named}. Add text or, if it holds nothing private, loosen that"

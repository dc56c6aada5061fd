"""The report's figures for any tokenizers on any text."""

import itertools
from collections.abc import Iterable, Sequence

from tokgraft.artifact.idmap import IdMap
from tokgraft.config.groups import Segmenter
from tokgraft.families.codec import Codec
from tokgraft.families.vocab import Vocab
from tokgraft.report.figures import Figures, figures
from tokgraft.report.usage import Encoding, Meter, TokenTexts, Usage, total

_BATCH = 1000


def compare(tokenizers: Sequence[Vocab], documents: Iterable[str], segmenter: Segmenter) -> list[Figures]:
    """The first tokenizer is the base of the others. The documents, of which there must be one, are streamed."""
    vocabularies, meter = list(map(TokenTexts, tokenizers)), Meter(segmenter)
    codecs = list(map(Codec, tokenizers))
    sums: list[Usage] = []
    for batch in map(list, itertools.batched(documents, _BATCH, strict=False)):
        encodings = (Encoding.of(codec.encode(batch)) for codec in codecs)
        usages = [meter.usage(*pair, batch) for pair in zip(vocabularies, encodings, strict=True)]
        sums = list(map(total, zip(sums, usages, strict=True))) if sums else usages
    return [figures(sums[0], vocabularies[0])] + [
        figures(usage, vocabulary, sums[0], _new(vocabulary.tokenizer, tokenizers[0]))
        for usage, vocabulary in zip(sums[1:], vocabularies[1:], strict=True)
    ]


def _new(tokenizer: Vocab, base: Vocab) -> list[int] | None:
    """The ids that were learned on top of the base, if the tokenizer was made from it."""
    if (idmap := IdMap.found(tokenizer, base)) is None:
        return None
    return [id for id in idmap.new_ids if tokenizer.kind(tokenizer.tokens[id]) in ("ordinary", "user_defined")]

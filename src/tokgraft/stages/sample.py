"""Join the samples of all files, and deal the training text out into shards."""

import logging
import math
from pathlib import Path

from tokgraft.config.groups import Sampling
from tokgraft.config.sources import Source
from tokgraft.corpus import shards as store
from tokgraft.corpus.reservoir import Reservoir, without_repeats
from tokgraft.corpus.sampling import account, as_passages
from tokgraft.corpus.shards import Ingested, Tally
from tokgraft.errors import TokgraftError
from tokgraft.util.files import to_json, write

log = logging.getLogger("tokgraft")

_FEWEST = 20
"""With fewer distinct documents, none can be spared."""


def sample(
    ingested: list[Path],
    shards: list[Path],
    heldout: Path,
    statistics: Path,
    sources: list[Source],
    sampling: Sampling,
    split: bool,
) -> None:
    """`sources` has one entry for each input file. With `split`, held-out text comes from the corpus itself."""
    reservoir = Reservoir(sampling.megabytes, sampling.documents)
    aside = Reservoir(sampling.heldout_megabytes, distinct=True)
    read: dict[int, Tally] = {}
    empty: dict[int, Tally] = {}
    for path in ingested:
        part = store.load(path, Ingested)
        reservoir.extend(part.training)
        aside.extend(part.heldout)
        read |= part.read
        empty |= part.empty
    training, measured = reservoir.documents(), aside.documents()

    spared = measured
    complete = math.isinf(reservoir.threshold)
    if split and (not measured or (complete and len({document.text for document in training + measured}) < _FEWEST)):
        log.warning("The corpus is too small to set text aside, so savings are measured on the training text.")
        reservoir.extend(measured)
        training = reservoir.documents()
        measured, spared = without_repeats(training), []
    for documents, key in ((training, "corpus"), (measured, "heldout")):
        if not documents:
            named = ", ".join(dict.fromkeys(source.path for source in sources))
            raise TokgraftError(f"`{key}` is empty: no text was found for it in {named}. Check the files and `column`.")

    # A source that was sampled more thinly than its weight asks for makes up the rest by counting more.
    weights = [max(source.weight, 1 / reservoir.threshold) for source in sources]
    lightest = min(weights[document.file] for document in training)
    passages = list(as_passages(training, [("", weight / lightest) for weight in weights]))
    for number, path in enumerate(shards):
        store.save(path, passages[number * len(passages) // len(shards) : (number + 1) * len(passages) // len(shards)])
    store.save(heldout, list(as_passages(measured, [(source.path, 1.0) for source in sources])))

    trained_on = {document.text for document in training}
    overlap = sum(document.text in trained_on for document in measured)
    if overlap and not split:
        log.warning(
            "%d of the %d held-out documents are also in the corpus, which flatters the savings.",
            overlap,
            len(measured),
        )
    counts = account(sources, read, empty, training, spared)
    write(statistics, to_json({"sources": counts, "heldout_documents_also_trained_on": overlap}))

"""Read some of the user's files, keep a sample, set held-out text aside and count everything."""

import hashlib
import struct
from pathlib import Path

from tokgraft.config.groups import Sampling
from tokgraft.config.sources import InputFile
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_records
from tokgraft.corpus.reservoir import Document, Reservoir
from tokgraft.corpus.shards import Ingested, Tally
from tokgraft.util.progress import Progress


def ingest(ingested: Path, files: dict[int, InputFile], sampling: Sampling, heldout_share: float) -> None:
    """Sample `files`, which are keyed by their place among all inputs.

    A document's fate follows from a hash of its text, so equal documents fall on the same side. Held-out text
    keeps one of them, or else the side that a much repeated footer falls on would decide the savings.
    """
    training = Reservoir(sampling.megabytes, sampling.documents)
    heldout = Reservoir(sampling.heldout_megabytes, distinct=True)
    read, empty = {place: Tally() for place in files}, {place: Tally() for place in files}
    salt, progress = sampling.seed.to_bytes(8), Progress()
    for place, file in files.items():
        for row, record in enumerate(read_records(file.path, file.source)):
            text = record.text
            data = text.encode()
            read[place].add(len(data))
            if not text.strip():
                empty[place].add(len(data))
                continue
            side, chance = struct.unpack(">QQ", hashlib.blake2b(data, digest_size=16, salt=salt).digest())
            reservoir = heldout if side < heldout_share * 2**64 else training
            priority = chance / 2**64 / file.source.weight
            if priority <= reservoir.threshold:
                reservoir.add(Document(priority, place, row, len(data), text, record.spans))
            if row % 10_000 == 0:
                progress(f"{read[place].bytes / 1e6:,.0f} MB of {file.path} read")
    shards.save(ingested, Ingested(training.documents(), heldout.documents(), read, empty))

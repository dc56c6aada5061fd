"""Count how often some files of the corpus use each of the base's tokens. The sample would miss the rare ones."""

from collections.abc import Iterator
from pathlib import Path

from tokgraft.config.groups import Runtime
from tokgraft.config.sources import InputFile
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_records
from tokgraft.corpus.shards import Passage
from tokgraft.families.presegment import prepare
from tokgraft.formats import stored
from tokgraft.learn.counting import STRETCH, count_uses
from tokgraft.util.files import read_json, write


def count(
    stock: Path, heldout: Path, statistics: Path, counts: Path, files: list[InputFile], runtime: Runtime | None = None
) -> None:
    """A record that was set aside is left out, so that it still shows what happens to new text.

    Others count whole, also if they share a turn with it, such as a system prompt.
    """
    spared = any(source["heldout"]["documents"] for source in read_json(statistics)["sources"].values())
    passages = shards.load(heldout, list[Passage]) if spared else []
    aside = {text[:STRETCH] for passage in passages for text in passage.documents}

    def documents(file: InputFile) -> Iterator[str]:
        for record in read_records(file.path, file.source):
            texts = record.texts()
            if not aside.issuperset(text[:STRETCH] for text in texts if text.strip()):
                yield from (prepare(text, runtime) for text in texts) if runtime else texts

    write(
        counts,
        count_uses(stored.load_stock(stock), ((file.source.weight, documents(file)) for file in files)).tobytes(),
    )

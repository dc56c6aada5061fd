"""The base's side of the checks. It needs no learned token, so it is worked out while they are learned."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tokgraft.artifact.manifest import Finding
from tokgraft.config.groups import BaseOptions, Runtime
from tokgraft.corpus import shards
from tokgraft.corpus.shards import Passage
from tokgraft.families.presegment import CONFIG_KEY, prepare
from tokgraft.families.probes import PROBES, around
from tokgraft.families.vocab import Vocab
from tokgraft.formats.huggingface import auto_tokenizer
from tokgraft.formats.layout import is_hub_folder
from tokgraft.formats.originals import by_own_encoders
from tokgraft.verify import checks
from tokgraft.verify.behaviour import Behaviour, observe
from tokgraft.verify.checks import Answers, Encoded, Recorded
from tokgraft.verify.measured import HeldoutIds

_SAMPLE = 50_000
"""Characters of the held-out text that also go through transformers and the base's own encoder."""


class Baseline(Struct, frozen=True):
    """The texts that every size is checked on, and what the base, if there is one, does with them."""

    texts: list[str]
    """The held-out documents, and then the probes."""
    documents: int
    encoded: Recorded | None = None
    heldout: HeldoutIds | None = None
    """What savings are measured against."""
    findings: list[Finding] = []
    differences: dict[str, str] = {}
    """Between `AutoTokenizer` and the base's files."""
    behaviour: Behaviour | None = None

    @property
    def sample(self) -> list[int]:
        """The places of some documents, evenly spread, and of all probes."""
        step = 1 + sum(map(len, self.texts[: self.documents])) // _SAMPLE
        return [*range(0, self.documents, step), *range(self.documents, len(self.texts))]

    @property
    def sampled(self) -> list[str]:
        return [self.texts[at] for at in self.sample]


def baseline_of(
    base: Vocab | None,
    stock: Vocab,
    passages: Path,
    specials: tuple[str, ...],
    runtime: Runtime | None,
    path: Path | None,
    options: BaseOptions | None,
) -> Baseline:
    """`passages` has the held-out text. `path` is the base as the user gave it, which its own libraries read."""
    heldout = [text for passage in shards.load(passages, list[Passage]) for text in passage.documents]
    documents = [prepare(document, runtime) for document in heldout] if runtime else heldout
    found = Baseline([*documents, *PROBES, *around([*specials, *(base or stock).added])], len(documents))
    if base is None:
        return found
    encoded = Encoded(base, found.texts)
    ids = as_it_reads(base, heldout) if runtime else encoded.ids[: len(heldout)]
    found = replace(found, encoded=encoded.recorded(), heldout=HeldoutIds.of(ids))
    if path is None:
        return found
    reading = encoded.only(found.sample)
    answers: dict[str, Sequence[list[int] | None]] = {}
    if is_hub_folder(path):
        said = Answers.of_auto(auto := auto_tokenizer(path), reading.texts)
        differences = checks.auto_differences(base, reading.texts, said, Answers.of_files(reading))
        found, answers = replace(found, differences=differences, behaviour=observe(auto)), {"AutoTokenizer": said.texts}
    if answers.get("AutoTokenizer") != reading.ids:  # One encoder that agrees is enough.
        answers = {**by_own_encoders(path, options or BaseOptions(), base, reading.texts), **answers}
    return replace(found, findings=[checks.read_rightly(reading, answers)])


def as_it_reads(base: Vocab, documents: list[str]) -> list[list[int]]:
    """The base's model gets text with the base's run-time segmentation, if any, and not with the result's."""
    own = Runtime(**base.config.get(CONFIG_KEY) or {})
    return base.encode([prepare(document, own) for document in documents])

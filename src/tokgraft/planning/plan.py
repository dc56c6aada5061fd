"""The plan of one build: the files that the config names, and all else that the rules need to know."""

import itertools
import math
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from tokgraft.artifact.versions import RESULTS
from tokgraft.config.groups import Segmenter
from tokgraft.config.schema import MAX_SIZE, Config
from tokgraft.config.sources import InputFile, Source
from tokgraft.config.stages import BaseSettings
from tokgraft.config.trainer_options import LAYOUT, with_defaults
from tokgraft.corpus.dictionary import read_terms
from tokgraft.corpus.readers import read_documents, text_bytes
from tokgraft.errors import TokgraftError
from tokgraft.formats import hub
from tokgraft.formats.layout import files_of
from tokgraft.planning.fingerprint import fingerprint
from tokgraft.planning.inputs import Inputs
from tokgraft.planning.preflight import check_model, check_removal, has_blank
from tokgraft.util.files import read_json, to_json, write
from tokgraft.util.occurring import occurring
from tokgraft.util.text import read_lines

if TYPE_CHECKING:
    from tokgraft.families.vocab import Vocab


_MOST_JOBS = 8
"""Of ingest, and of segment."""
_POOL = 32_768
"""Native builds learn the same candidates for all sizes up to this, so such a size never depends on the sweep."""


class Plan:
    def __init__(self, config: Config) -> None:
        self.written = self.config = config
        """As the user wrote it, and with the defaults that depend on the base."""
        self.root = RESULTS / config.name
        self.work = self.root / ".work"
        self.inputs = Inputs(self.work / "memory.json", self.root / "data.lock")
        inputs = self.inputs
        self.heldout = inputs.files("heldout", config.heldout)
        self.corpus = inputs.files("corpus", config.corpus, without=self.heldout) or self._stand_in()
        self.sources = [file.source for file in self.corpus + self.heldout]
        self.groups, self.shards = self._divide()
        self.segmenter = Segmenter(config.segmenter, tuple(inputs.files("dictionary", config.dictionary)))
        self.protect = tuple(inputs.files("protect", config.protect))
        glossaries = inputs.files("required_terms", config.required_terms)
        self.terms = tuple(sorted({term for file in glossaries for term in read_terms(file)}))
        self.base, self.revision = self._locate_base()
        self.transcribes = bool(self.base and has_blank(self.base))
        if self.transcribes and "boundaries" not in config.model_fields_set:
            # NeMo and transformers time words by the tokens that start them.
            self.config = config.model_copy(update={"boundaries": "words"})
        self.stock, self.base_digests = self._stock(), self._base_digests()
        self.specials_in_corpus = self._occurring(list(config.special_names))
        self.fewest, self.most = self._budget()
        self.candidates_digest = config.candidates and inputs.file(config.candidates)
        self.chat_template = self._chat_template()
        self.unranked = check_removal(self)
        self.model_digests = check_model(self)
        self._check_inputs_are_safe()

    def provenance(self) -> dict[str, Any]:
        return {
            "settings": self.inputs.pins.applied(self.config.model_dump(mode="json")) | {"revision": self.revision},
            "inputs": self.inputs.digests,
            "base_revision": self.revision,
            "tokgraft": metadata.version("tokgraft"),
        }

    def from_stock[T](self, question: object, answer: Callable[[], T]) -> T:
        """Loading the stock takes seconds, so what is found out about it is remembered."""
        return self.inputs.recall((question, self.stock, self.base_digests, fingerprint()), answer)

    def load_stock(self) -> Vocab:
        """What the base job will make."""
        from tokgraft.formats.prepare import prepare

        return prepare(*structs.astuple(self.stock))[1]

    def _stand_in(self) -> list[InputFile]:
        """The stages need some text. Without `heldout`, the result is checked and measured on the candidates'."""
        from tokgraft.formats.words_of import texts_of

        path, source, lines = self.work / "candidates.txt", self.config.candidates, ["(no corpus)"]
        if source and not self.heldout:
            lines = self.inputs.recall(("texts", self.inputs.file(source)), lambda: texts_of(source))
            self.inputs.notes.append(
                "There is no corpus, so savings are measured on a sample of the candidates' own tokens. "
                "Set `heldout` to measure them on text."
            )
        content = "".join(f"{line.strip()}\n" for line in lines if line.isprintable()).encode()
        if not (path.exists() and path.read_bytes() == content):
            write(path, content)
        return [InputFile(path, self.inputs.digest(path), Source("candidates", format="text"))]

    def _check_inputs_are_safe(self) -> None:
        outputs = {(self.root / str(size)).resolve() for size in self.config.sizes}
        for path in self.inputs.digests:
            if not outputs.isdisjoint(Path(path).resolve().parents):
                raise TokgraftError(f"{path} is an input, and this build would replace its folder. Change `name`.")

    def _locate_base(self) -> tuple[Path | None, str | None]:
        """A hub base stays at the commit of its first build until `base` or `revision` changes."""
        name, asked = self.config.base, self.config.revision
        if name is None:
            return None, None
        if Path(name).expanduser().exists():
            if asked:
                raise TokgraftError(f"`revision` is for a base on the hub, and {name} is here on disk. Remove one.")
            return hub.locate(name), None
        lock, key = self.root / "base.lock", f"{name}@{asked or 'main'}"
        pinned = read_json(lock) if lock.exists() else {}
        commit = pinned.get(key)
        path = Path(self.inputs.recall((name, commit), lambda: str(hub.locate(name, commit)))) if commit else None
        if path is None or not path.is_dir():
            path = hub.locate(name, commit or asked)
        if key not in pinned:
            write(lock, to_json(pinned | {key: path.name}))
        self.inputs.recall((name, path.name), lambda: str(path))
        return path, path.name

    def _divide(self) -> tuple[list[tuple[dict[int, InputFile], float]], range]:
        """Each ingest job's files, by their places, with the share that it holds out; and the shards' numbers."""
        sampling, files = self.config.sample, list(enumerate(self.corpus + self.heldout))
        megabytes, corpus = (1 + sum(map(text_bytes, self.corpus))) / 1e6, files[: len(self.corpus)]
        count = min(len(corpus), _MOST_JOBS, math.ceil(megabytes / sampling.shard_megabytes))
        groups = [(dict(corpus[start::count]), 0 if self.heldout else sampling.heldout_share) for start in range(count)]
        groups += [(dict(files[len(corpus) :]), 1)] if self.heldout else []
        wanted = min(min(megabytes, sampling.megabytes) / sampling.shard_megabytes, _MOST_JOBS)
        wanted = max(wanted, min(4 * wanted, 2))  # Much of a job is serial, so even a small sample gets two.
        return groups, range(next(count for count in (1, 2, 4, _MOST_JOBS) if count >= wanted))

    def _stock(self) -> BaseSettings:
        config = self.config
        trainer = None if config.base else config.scratch_trainer or {}
        if trainer is not None:
            # The unknown token can't be added later, since SentencePiece's models have exactly one.
            for special in config.specials:
                trainer = {"unk_piece": special.token} | trainer if special.role == "unk" else trainer
            trainer = {key: value for key, value in with_defaults(trainer).items() if key in {*LAYOUT, "model_type"}}
        return BaseSettings(
            path=self.base,
            options=config.base_options,
            method=config.method,
            open=config.boundaries == "open",
            base_score=config.unigram.base_score,
            trainer=trainer,
            runtime=config.runtime,
        )

    def _base_digests(self) -> list[str]:
        """A hub base is known by its commit, so its files are not listed among the user's."""
        record, merges = self.inputs.digest if self.revision else self.inputs.file, self.config.base_options.merges
        return [*map(record, files_of(self.base) if self.base else []), *([self.inputs.file(merges)] if merges else [])]

    def _budget(self) -> tuple[int, int]:
        """The fewest and the most tokens to train for. Special tokens are left out, so they never cause a rerun."""
        sizes = self.config.sizes
        if self.config.mode == "trim":
            sizes = [self.config.within_trim]
        elif self.config.vocab_size:
            taken = self.from_stock("size", lambda: len(self.load_stock().tokens))
            if sizes[0] < taken or sizes[-1] > taken + MAX_SIZE:
                holder = "The base" if self.base else "An empty tokenizer, with its byte and special tokens,"
                raise TokgraftError(
                    f"vocab_size: {holder} has {taken:,} tokens, so the size must be from {taken:,} to "
                    f"{taken + MAX_SIZE:,}. Change it, or use `new_tokens` to count the added tokens alone."
                )
            sizes = [size - taken for size in sizes]
        if self.config.graft_method == "unigram" or self.config.scratch_trainer is not None:
            return sizes[0], sizes[-1]
        return 0, next(_POOL << step for step in itertools.count() if _POOL << step >= sizes[-1])

    def _occurring(self, specials: list[str]) -> list[str]:
        """The special tokens that the corpus holds. Only those bear on what is learned."""
        if not specials:
            return []
        found = (self.inputs.recall((file, specials), lambda: _scan(file, specials)) for file in self.corpus)  # noqa: B023
        return sorted(set(itertools.chain.from_iterable(found)))

    def _chat_template(self) -> str | None:
        template = self.config.chat_template
        if template is None or "{" in template:
            return template
        file = self.inputs.files("chat_template", [Source(template)])[0]
        return "\n".join(read_lines(file.path))


def _scan(file: InputFile, tokens: list[str]) -> list[str]:
    found = set[str]()
    for batch in itertools.batched(read_documents(file.path, file.source), 200, strict=False):
        found.update(occurring(tokens, "\n".join(batch)))
    return sorted(found)

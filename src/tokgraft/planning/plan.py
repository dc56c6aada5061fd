"""The plan of one build: where things go, and which settings each job gets.

Each job's settings are a file among its inputs, rewritten only when they change. Together with digests of the
user's files and a fingerprint of the code, that makes Snakemake rerun what a change affects and nothing else.
"""

import itertools
import math
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokgraft.artifact.versions import RESULTS
from tokgraft.config.groups import InputFile, Segmenter, Source
from tokgraft.config.schema import MAX_SIZE, Config
from tokgraft.config.trainer_options import LAYOUT, with_defaults
from tokgraft.corpus.dictionary import read_terms
from tokgraft.corpus.readers import read_documents, text_bytes
from tokgraft.errors import TokgraftError
from tokgraft.formats import hub
from tokgraft.formats.layout import files_of
from tokgraft.planning.fingerprint import fingerprint, libraries
from tokgraft.planning.inputs import Inputs
from tokgraft.planning.preflight import checkpoint_jobs
from tokgraft.util.files import read_json, to_json, write
from tokgraft.util.text import read_lines

if TYPE_CHECKING:
    from tokgraft.families.vocab import Vocab

Arguments = dict[str, Any]

_SHARD_BYTES = 16e6
_MOST_JOBS = 8
"""Of ingest, and of segment."""
_POOL = 32_768
"""Native builds learn the same candidates for all sizes up to this, so such a size never depends on the sweep."""


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.root = RESULTS / config.name
        self.work = self.root / ".work"
        self.inputs = Inputs(self.work / "memory.json")
        heldout = self.inputs.files("heldout", config.heldout)
        self.corpus = self.inputs.files("corpus", config.corpus, without=heldout)
        self.base, self.revision = self._locate_base()
        self.shards = range(self._shard_count())
        self.jobs: dict[str, Arguments] = self._reading(heldout)
        self.groups = range(len(self.jobs) - 1)
        self.jobs |= self._building()
        self.jobs |= checkpoint_jobs(self)
        self._check_inputs_are_safe()
        self.jobs["publish"] = {"provenance": self._provenance()}

    def settings(self, job: str) -> str:
        return str(self.work / "settings" / f"{job}.json")

    def save(self) -> None:
        for job, arguments in self.jobs.items():
            code = fingerprint(job.partition("-")[0])
            content = to_json({"arguments": arguments, "code": code, "libraries": libraries()})
            path = Path(self.settings(job))
            if not path.exists() or path.read_bytes() != content:
                write(path, content)
        self.inputs.save()

    def load_stock(self) -> "Vocab":
        """What the base job will make. It takes seconds, so callers let `inputs` remember what they find."""
        from tokgraft.formats.prepare import prepare

        return prepare(**{key: value for key, value in self._stock().items() if key != "digests"})[1]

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

    def _reading(self, heldout: list[InputFile]) -> dict[str, Arguments]:
        sampling = self.config.sample
        files = list(enumerate(self.corpus + heldout))
        corpus = files[: len(self.corpus)]
        count = min(len(corpus), _MOST_JOBS, math.ceil(self._bytes() / _SHARD_BYTES))
        groups = [(corpus[start::count], 0 if heldout else sampling.heldout_share) for start in range(count)]
        groups += [(files[len(corpus) :], 1)] if heldout else []
        jobs: dict[str, Arguments] = {
            f"ingest-{number}": {"files": dict(group), "sampling": sampling, "heldout_share": share}
            for number, (group, share) in enumerate(groups)
        }
        sources = [file.source for _, file in files]
        return jobs | {
            "sample": {"sources": sources, "sampling": sampling, "split": not heldout, "count": len(self.shards)}
        }

    def _bytes(self) -> int:
        return 1 + sum(map(text_bytes, self.corpus))

    def _shard_count(self) -> int:
        wanted = min(self._bytes(), self.config.sample.megabytes * 1e6) / _SHARD_BYTES
        return next(count for count in (1, 2, 4, _MOST_JOBS) if count >= min(wanted, _MOST_JOBS))

    def _building(self) -> dict[str, Arguments]:
        config, inputs = self.config, self.inputs
        specials = list(dict.fromkeys(special.token for special in config.specials))
        segmenter = Segmenter(config.segmenter, tuple(inputs.files("dictionary", config.dictionary)))
        protect = inputs.files("protect", config.protect)
        glossaries = inputs.files("required_terms", config.required_terms)
        terms = sorted({term for file in glossaries for term in read_terms(file)})
        method, trainer = config.method if config.base else "native", config.scratch_trainer
        total = bool(config.vocab_size)
        stock = self._stock()
        return {
            "base": stock,
            "segment": {
                "segmenter": segmenter,
                "marks": self._occurring(specials),
                "scripts": config.scripts,
                "runtime": config.runtime,
                "open": config.boundaries == "open",
                "split_digits": with_defaults(trainer or {})["split_digits"],
            },
            "train": {
                **self._budget(stock, direct=method == "unigram" or trainer is not None),
                "boundaries": config.boundaries,
                "segmenter": segmenter,
                "min_documents": config.min_documents,
                "max_words": config.max_words,
                "method": method,
                "trainer": trainer,
                "candidates": config.candidates,
                "candidates_digest": config.candidates and inputs.file(config.candidates),
                "rescore_han_only": config.unigram.rescore == "han",
                "required_terms": terms,
                "protect": protect,
            },
            "reindex": {"total": total, "specials": specials if total else []},
            "inject": {
                "specials": config.specials,
                "template": config.template,
                "runtime": config.runtime,
                "chat_template": self._chat_template(),
            },
            "map": {
                "copies": {special.token: special.copy_of for special in config.specials if special.copy_of},
                "dense_length": config.dense_length or (32 if method == "unigram" else None),
            },
            "verify": {
                "sizes": config.sizes,
                "base_path": self.base,
                "base_options": config.base_options,
                "changed": self._changed(),
                "expect": config.expect,
                "runtime": config.runtime,
                "total": total,
                "method": method,
                "specials": specials,
                "required_terms": terms,
                "protect": protect,
            },
            "report": {
                "name": config.name,
                "passages": config.report.passages,
                "segmenter": segmenter,
                "method": method,
                "base_path": self.base,
            },
        }

    def _stock(self) -> Arguments:
        config = self.config
        trainer = None if config.base else config.scratch_trainer or {}
        if trainer is not None:
            # The unknown token can't be added later, since SentencePiece's models have exactly one.
            for special in config.specials:
                trainer = {"unk_piece": special.token} | trainer if special.role == "unk" else trainer
            trainer = {key: value for key, value in with_defaults(trainer).items() if key in {*LAYOUT, "model_type"}}
        files = files_of(self.base) if self.base else []
        record = self.inputs.digest if self.revision else self.inputs.file
        merges = [self.inputs.file(config.base_options.merges)] if config.base_options.merges else []
        return {
            "path": self.base,
            "options": config.base_options,
            "method": config.method,
            "open": config.boundaries == "open",
            "base_score": config.unigram.base_score,
            "trainer": trainer,
            "runtime": config.runtime,
            "digests": [*map(record, files), *merges],
        }

    def _budget(self, stock: Arguments, direct: bool) -> Arguments:
        """How many tokens training must rank. Special tokens are left out, so that they never cause it to rerun."""
        sizes = self.config.sizes
        if self.config.vocab_size:
            taken = self.inputs.recall((stock, fingerprint("base")), lambda: len(self.load_stock().tokens))
            if sizes[0] < taken or sizes[-1] > taken + MAX_SIZE:
                holder = "The base" if self.base else "An empty tokenizer, with its byte and special tokens,"
                raise TokgraftError(
                    f"vocab_size: {holder} has {taken:,} tokens, so the size must be from {taken:,} to "
                    f"{taken + MAX_SIZE:,}. Change it, or use `new_tokens` to count the added tokens alone."
                )
            sizes = [size - taken for size in sizes]
        if direct:
            return {"fewest": sizes[0], "most": sizes[-1]}
        return {"most": next(_POOL << step for step in itertools.count() if _POOL << step >= sizes[-1])}

    def _occurring(self, specials: list[str]) -> list[str]:
        """The special tokens that the corpus holds. Only those bear on what is learned."""
        if not specials:
            return []
        found = (self.inputs.recall((file, specials), lambda: _scan(file, specials)) for file in self.corpus)  # noqa: B023
        return sorted(set(itertools.chain.from_iterable(found)))

    def _changed(self) -> list[str]:
        """What the config asks to differ from the base's behaviour."""
        config = self.config
        changed = [f"role {special.role}_token" for special in config.specials if special.role]
        changed += ["template"] if config.template else []
        changed += ["chat_template"] if config.chat_template else []
        return changed + (["setting clean_up"] if config.method == "unigram" else [])

    def _chat_template(self) -> str | None:
        template = self.config.chat_template
        if template is None or "{" in template:
            return template
        file = self.inputs.files("chat_template", [Source(template)])[0]
        return "\n".join(read_lines(file.path))

    def _provenance(self) -> Arguments:
        settings = self.config.model_dump(mode="json") | {"revision": self.revision}
        return {
            "settings": settings,
            "inputs": self.inputs.digests,
            "base_revision": self.revision,
            "tokgraft": metadata.version("tokgraft"),
        }


def _scan(file: InputFile, tokens: list[str]) -> list[str]:
    documents, found = read_documents(file.path, file.source), set[str]()
    while batch := list(itertools.islice(documents, 200)):
        text = "\n".join(batch)
        starts = {start for start in {token[:2] for token in tokens} if start in text}
        found.update(token for token in tokens if token[:2] in starts and token in text)
    return sorted(found)

"""The config file, checked whole before any job runs. `docs/config.md` explains each key."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_type_hints

import regex
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tokgraft.config import sources, trainer_options
from tokgraft.config.groups import (
    BaseOptions,
    Boundaries,
    CheckpointOptions,
    Engine,
    Method,
    Mode,
    Runtime,
    Sampling,
    Special,
    Template,
    TrainerOptions,
)
from tokgraft.config.sources import Source
from tokgraft.errors import TokgraftError

MAX_SIZE = 500_000
"""New tokens in one build."""


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _special(special: Special) -> Special:
    _require(special.is_plain, "a special token can't be empty or a lone space, or hold ▁ or an unprintable character")
    _require((special.id or 0) >= 0, "`id` can't be negative")
    _require(not (special.role and special.kind == "user_defined"), "a token with a role is `special` or `control`")
    _require(not special.replaces or special.id is special.count is None, "`replaces` goes with no `id` or `count`")
    if special.count is not None:
        _require(0 < special.count <= 10_000, "`count` must be between 1 and 10,000")
        _require("{}" in special.token, "a reserved block needs `{}` in its token, where the number goes")
        _require(not (special.role or special.copy_of), "a reserved block takes no `role` or `copy_of`")
    return special


def _sampling(sampling: Sampling) -> Sampling:
    _require(
        min(sampling.megabytes, sampling.heldout_megabytes, sampling.shard_megabytes) > 0,
        "sizes in megabytes must be above 0",
    )
    _require(sampling.documents is None or sampling.documents > 0, "`documents` must be above 0")
    _require(0 < sampling.heldout_share <= 0.5, "`heldout_share` must be above 0 and at most 0.5")
    _require(0 <= sampling.seed < 2**64, "`seed` must be a whole number from 0 up")
    return sampling


def _name(name: str) -> str:
    _require(
        regex.fullmatch(r"\w([\w .+-]{0,98}\w)?", name), "must be a plain folder name: letters, digits, spaces, . _ + -"
    )
    return name


def _script(name: str) -> str:
    try:
        regex.compile(rf"\p{{Script={regex.escape(name)}}}")
    except regex.error:
        raise ValueError(f"{name!r} is no Unicode script; try Han, Latin or Cyrillic") from None
    return name


def _switch(value: object) -> object:
    """`true` stands for the default options."""
    return {} if value is True else None if value is False else value


def _not_boolean(value: object) -> object:
    _require(not isinstance(value, bool), "must be a number")
    return value


type Listed[T] = Annotated[list[T], BeforeValidator(_listed)]
File = Annotated[Source, BeforeValidator(sources.spelled_out), AfterValidator(sources.checked)]
Token = Annotated[
    Special, BeforeValidator(lambda v: {"token": v} if isinstance(v, str) else v), AfterValidator(_special)
]
Size = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Sizes = Annotated[Listed[Size], AfterValidator(lambda sizes: sorted(set(sizes)))]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class UnigramOptions(Strict):
    base_score: float = Field(default=-50, lt=0, ge=-1000)
    rescore: Literal["all", "han"] = "all"


class ReportOptions(Strict):
    passages: bool = True


class Config(Strict):
    name: Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_name)]
    corpus: Listed[File] = []
    heldout: Listed[File] = []
    sample: Annotated[Sampling, AfterValidator(_sampling)] = Sampling()

    base: str | None = Field(None, min_length=1)
    revision: str | None = None
    base_options: BaseOptions = BaseOptions()

    mode: Mode = "add"
    new_tokens: Sizes = []
    vocab_size: Sizes = []
    boundaries: Boundaries = "phrases"
    method: Method = "native"
    min_documents: Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)] = 5
    max_words: Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)] | None = 4
    segmenter: Engine = "rjieba"
    dictionary: Listed[File] = []
    scripts: Listed[Annotated[str, AfterValidator(_script)]] = []
    protect: Listed[File] = []
    required_terms: Listed[File] = []
    candidates: Path | None = None
    unigram: UnigramOptions = UnigramOptions()
    trainer: TrainerOptions | None = None

    special_tokens: Listed[Token] = []
    template: Literal["none", "bert", "roberta", "bos", "eos"] | Template | None = None
    chat_template: str | None = None
    dense_length: int | None = Field(None, gt=0, le=1024)
    runtime: Runtime | None = None

    expect: dict[int, str] = Field({}, exclude=True)
    report: ReportOptions = ReportOptions()
    checkpoint: Annotated[CheckpointOptions | None, BeforeValidator(_switch)] = None

    @property
    def sizes(self) -> list[int]:
        return self.vocab_size or self.new_tokens

    @property
    def counts_total(self) -> bool:
        """Whether a size is the total that the learned tokens fill up to."""
        return bool(self.vocab_size) and self.mode == "add"

    @property
    def within_trim(self) -> int:
        """The learned tokens in each size of a trim."""
        return sum(self.new_tokens) if self.mode == "trim" else 0

    @property
    def appended_specials(self) -> tuple[str, ...]:
        """Those that need an id, unless the base has them."""
        return tuple(dict.fromkeys(special.token for special in self.specials if not special.replaces))

    @property
    def replaced(self) -> tuple[str, ...]:
        return tuple(special.replaces for special in self.specials if special.replaces)

    @property
    def specials(self) -> list[Special]:
        return [each for special in self.special_tokens for each in special.expand()]

    @property
    def special_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(special.token for special in self.specials))

    @property
    def trains_on_corpus(self) -> bool:
        return bool(self.corpus) and (self.mode != "trim" or self.within_trim > 0)

    @property
    def might_open(self) -> bool:
        """Whether to try what `boundaries: open` would save."""
        native = self.base is not None and self.method == "native" and self.candidates is None
        return native and self.boundaries == "phrases" and self.trains_on_corpus and not self.runtime

    @property
    def graft_method(self) -> Method:
        """From scratch, `method` only chooses the trainer."""
        return self.method if self.base else "native"

    @property
    def splits_digits(self) -> bool:
        return bool(trainer_options.with_defaults(self.scratch_trainer or {})["split_digits"])

    @property
    def changed_behaviour(self) -> tuple[str, ...]:
        """What is asked to differ from the base, in the words of `verify.behaviour`."""
        asked = {
            "template": self.template,
            "chat_template": self.chat_template,
            "setting clean_up": self.method == "unigram",
        }
        roles = [f"role {special.role}_token" for special in self.specials if special.role]
        return (*roles, *(name for name, value in asked.items() if value))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check_mode()
        self._check_corpus()
        _require(max(self.new_tokens, default=0) <= MAX_SIZE, f"`new_tokens` can be at most {MAX_SIZE:,}")
        _require(
            not (self.runtime and (self.protect or self.required_terms)),
            "`runtime` rewrites all text, so it can't go with `protect` or `required_terms`",
        )
        _require(
            not (self.protect and self.base and self.method == "unigram"),
            "`method: unigram` changes the ids of all text, so it can't keep `protect`. Remove one of them",
        )
        _require(self.expect.keys() <= set(self.sizes), "`expect` names a size that is not built. Add or remove it")
        _require(self.segmenter != "none" or not self.dictionary, "`dictionary` needs a `segmenter`")
        _require(self.method == "unigram" or self.unigram == UnigramOptions(), "`unigram` needs `method: unigram`")
        for key, allowed in sources.FILE_KEYS.items():
            for source in getattr(self, key):
                for name in sorted(source.given - allowed):
                    raise ValueError(f"{key}: `{name}` has no effect here, on {source.path}. Remove it")
        _require(
            not self.heldout or self.sample.heldout_share == Sampling.heldout_share,
            "sample: `heldout_share` has no effect beside `heldout`. Remove one",
        )
        _require(not (self.candidates and self.trainer), "`candidates` replaces `trainer`. Remove one")
        for problem in trainer_options.problems(self.trainer or {}):
            raise ValueError(f"trainer: {problem}")
        if self.base:
            steering = trainer_options.LEARNING - {"model_type"} if self.method == "unigram" else frozenset()
            for key in sorted((self.trainer or {}).keys() - steering):
                raise ValueError(f"trainer: `{key}` has no effect on this base. Remove it, or remove `base`")
        else:
            for key in ("protect", "revision", "dense_length", "checkpoint"):
                _require(not getattr(self, key), f"`{key}` needs a `base`")
            _require(self.base_options == BaseOptions(), "`base_options` needs a `base`")
            _require(not any(s.copy_of for s in self.special_tokens), "`copy_of` needs a `base`")
            _require(self.unigram == UnigramOptions(), "`unigram` needs a `base`")
            _require(
                self.method == "native" or (self.trainer or {}).get("model_type", "unigram") == "unigram",
                "`method: unigram` contradicts the trainer's `model_type`. Remove one",
            )
            for problem in trainer_options.idle(self.scratch_trainer or {}):
                raise ValueError(f"trainer: {problem}")
            _require(not (self.candidates and self.scratch_trainer), "`candidates` replaces `trainer`. Remove one")
            fixed = (self.trainer or {}).get("model_type") in ("char", "word")
            _require(not (fixed and self.required_terms), "a char or word model can't have `required_terms`")
        for what in ("token", "role", "id", "replaces"):
            given = Counter(getattr(special, what) for special in set(self.specials))
            for value in (value for value, count in given.items() if count > 1 and value is not None):
                raise ValueError(f"special_tokens: the {what} {value!r} is given twice, in different ways. Keep one")
        return self

    def _check_corpus(self) -> None:
        if not self.corpus:
            _require(
                self.base and self.candidates, "corpus: this key is required, unless `base` and `candidates` are set"
            )
            _require(self.mode == "add" and self.method == "native", "this `mode` or `method` needs a `corpus`")
            _require(not self.scripts, "`scripts` needs a `corpus`")

    def _check_mode(self) -> None:
        if self.mode == "add":
            _require(bool(self.new_tokens) != bool(self.vocab_size), "Set exactly one of `new_tokens` and `vocab_size`")
        elif self.mode == "replace":
            _require(self.new_tokens and not self.vocab_size, "`mode: replace` keeps the size. Set `new_tokens` alone")
        else:
            _require(self.vocab_size, "`mode: trim` needs `vocab_size`, the size to trim to")
            _require(len(self.new_tokens) < 2, "`mode: trim` sweeps `vocab_size`, and takes one number of `new_tokens`")
            for key in ("required_terms", "candidates", "scripts"):
                _require(self.within_trim or not getattr(self, key), f"`{key}` needs `new_tokens`")
        if removing := f"`mode: {self.mode}`" * (self.mode != "add") or "`replaces`" * bool(self.replaced):
            _require(self.base, f"{removing} needs a `base` to take tokens from")
            _require(self.method == "native", f"{removing} keeps the base's encoding, so it needs `method: native`")
        fixed = any(special.id is not None for special in self.specials)
        _require(
            self.mode == "add" or not fixed, "special_tokens: `id` needs `mode: add`. Use `replaces` to choose an id"
        )

    @property
    def scratch_trainer(self) -> TrainerOptions | None:
        """From scratch, `method: unigram` is SentencePiece's unigram type."""
        if self.base or self.method == "native":
            return self.trainer or None
        return {"model_type": "unigram"} | (self.trainer or {})


def parse(raw: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem) for problem in error.errors())
        raise TokgraftError("The config is not valid:\n" + "\n".join(f"  {line}" for line in problems)) from None


def _explain(problem: Mapping[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"]))
    # pydantic also names the members of a union, and those are not keys.
    place = re.sub(r"\.(literal\[.*|Template|list\[.*|bool|int|float|str)(?=\.|$)", "", place)
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: unknown key. {_suggest(str(problem['loc'][-1]), str(problem['loc'][0]))}"
    if problem["type"] == "missing":
        return f"{place}: this key is required."
    message = problem["msg"].removeprefix("Value error, ")
    given = f" (it is {problem['input']!r})" if place and isinstance(problem["input"], str | int | float) else ""
    return f"{place}: {message}{given}." if place else f"{message.rstrip('.?')}{'?' if message[-1] == '?' else '.'}"


def _suggest(key: str, top: str) -> str:
    if key == top and key in get_type_hints(Source):
        return f"It belongs to a file: `corpus: [{{path: ..., {key}: ...}}]`."
    groups = (Source, Special, Sampling, BaseOptions, Template, Runtime, CheckpointOptions)
    inner = [
        *UnigramOptions.model_fields,
        *ReportOptions.model_fields,
        *(name for group in groups for name in get_type_hints(group)),
    ]
    near = difflib.get_close_matches(key.lower(), Config.model_fields if key == top else inner, 1)
    return f"Did you mean `{near[0]}`?" if near else "Remove it; docs/config.md lists the keys."

"""The checks of a whole sweep, which share the base and its encoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.manifest import Check, Finding, Verdict
from tokgraft.config.groups import Method, Mode
from tokgraft.errors import TokgraftError
from tokgraft.families import classes
from tokgraft.families.vocab import Vocab
from tokgraft.formats import stored
from tokgraft.formats.huggingface import auto_tokenizer
from tokgraft.verify import behaviour, checks, removals
from tokgraft.verify.baseline import Baseline
from tokgraft.verify.behaviour import Behaviour
from tokgraft.verify.checks import Answers, Encoded
from tokgraft.verify.measured import HeldoutIds


class _Checked(NamedTuple):
    """One size."""

    verdict: Verdict
    learned: dict[str, int]
    heldout: HeldoutIds
    has_class: bool
    answers: Answers


class _Loaded(NamedTuple):
    """One size in transformers."""

    folder: Path
    answers: Answers
    behaviour: Behaviour


@dataclass(frozen=True)
class SweepChecks:
    """What the checks of every size share."""

    base: Vocab | None
    stock: Vocab
    baseline: Baseline
    protected: list[str]
    method: Method
    specials: Sequence[str]
    terms: Sequence[str]
    mode: Mode
    replaced: Sequence[str]

    def check(self, folder: Path) -> _Checked:
        built = Artifact.load(folder)
        tokenizer = built.vocab
        result = Encoded(tokenizer, self.baseline.texts)
        specials = {token: tokenizer.ids[token] for token in self.specials}
        new = {tokenizer.tokens[id]: id for id in built.idmap.new_ids}
        learned = {t: id for t, id in new.items() if t not in self.stock.ids and t not in specials}
        lost = (
            removals.dropped_characters(tokenizer, self.base, built.idmap) if self.base and self.mode == "trim" else []
        )
        verdict = Verdict(
            vocab_size=len(tokenizer.tokens),
            first_new_id=min(built.idmap.new_ids, default=len(tokenizer.tokens)),
            asked=len(learned),
            obtained=len(learned),
            special_tokens=specials,
            findings=self._findings(built.idmap, result, list(learned), lost),
            notes=_notes(tokenizer, self.specials, lost),
            removed=len(built.idmap.removed),
        )
        has_class = tokenizer.config["tokenizer_class"] != classes.PLAIN
        heldout = HeldoutIds.of(result.ids[: self.baseline.documents])
        return _Checked(verdict, learned, heldout, has_class, Answers.of_files(result.only(self.baseline.sample)))

    def load(self, folder: Path) -> _Loaded:
        auto = auto_tokenizer(folder)
        return _Loaded(folder, Answers.of_auto(auto, self.baseline.sampled), behaviour.observe(auto))

    def against(self, size: _Checked, auto: _Loaded, changed: tuple[str, ...]) -> list[Finding]:
        """The findings that need a size in both loaders, and the base."""
        truth, differences = self.baseline, {}
        if auto.answers != size.answers:
            differences = checks.auto_differences(stored.load(auto.folder), truth.sampled, auto.answers, size.answers)
        inherited = truth.differences.keys() - {""} if size.has_class else ()
        findings = [*truth.findings, checks.transformers_finding(truth.sampled, differences, inherited)]
        if truth.behaviour is not None:
            findings.append(behaviour.behaves_alike(auto.behaviour, truth.behaviour, changed))
        elif self.base:
            findings.append(behaviour.CHECK.skipped("a bare file has no class, templates or settings"))
        return findings

    def _findings(self, idmap: IdMap, result: Encoded, learned: list[str], lost: list[str]) -> list[Finding]:
        tokenizer, unigram = result.tokenizer, self.method == "unigram"
        reference = Encoded(self.base or self.stock, result.texts, self.baseline.encoded)
        findings = [
            checks.ids_kept(tokenizer, self.base, idmap, respelled=unigram),
            checks.reachable(tokenizer, learned),
            mapped(tokenizer, self.base, idmap),
            checks.round_trips(result, reference, lost),
            checks.libraries_agree(result, reference if self.base else None),
        ]
        if self.base:
            findings.append(checks.no_drift(result, reference, idmap, waived=unigram))
        if self.base and self.protected:
            findings.append(
                checks.protected(Encoded(tokenizer, self.protected), Encoded(self.base, self.protected), idmap)
            )
        if self.base and not (self.mode == "add" and idmap.appends_only):
            findings.append(removals.rightly_removed(tokenizer, self.base, idmap, self.mode, self.replaced))
        if self.base and not unigram and (self.mode != "add" or tokenizer.scoring):
            findings.append(removals.still_reachable(tokenizer, self.base))
        if self.terms or self.specials:
            findings.append(_single(tokenizer, self.terms, self.specials))
        return findings


def mapped(tokenizer: Vocab, base: Vocab | None, mapping: IdMap) -> Finding:
    """Every new id has its row, and the row's parts spell the token unless the base doesn't know them."""
    failures, new = [], [(id, tokenizer.tokens[id]) for id in mapping.new_ids]
    if [(row.id, row.token) for row in mapping.rows] != new or mapping.base_size != (len(base.tokens) if base else 0):
        failures.append("the rows of mapping.json are not the new ids in order")
    if base and (base.byte_tokens or not base.unknown) and not failures:
        texts = {id: base.text(base.tokens[id]) for id in {id for row in mapping.rows for id in row.base_ids}}
        failures += [
            f"the parts of {row.token!r} spell something else"
            for row in mapping.rows
            if row.token not in tokenizer.reserved
            and b"".join([texts[id] for id in row.base_ids]) != tokenizer.spell(row.token)
        ]
    return Check("mapping", 1, "The mapping covers every new id").found(len(mapping.rows), "rows", failures)


def _single(tokenizer: Vocab, terms: Sequence[str], specials: Sequence[str]) -> Finding:
    texts = [text for term in terms for text in (term, " " + term)]
    texts += [token for token in specials if token not in tokenizer.unmatched]
    failures = [
        f"{text!r} becomes {[tokenizer.tokens[id] for id in ids]}"
        for text, ids in zip(texts, tokenizer.encode(texts), strict=True)
        if len(ids) != 1 and sum(bool(tokenizer.text(tokenizer.tokens[id]).strip()) for id in ids) != 1
    ]
    return Check("single", 3, "Required terms and special tokens are one token each").found(
        len(texts), "texts", failures
    )


def nested(learned: dict[str, int], smaller: dict[str, int] | None, mode: Mode) -> Finding:
    """Promise 8, against the next smaller size."""
    failures = [
        f"{token!r} has id {learned.get(token)}, and {id} in the smaller size"
        for token, id in (smaller or {}).items()
        if token not in learned or (learned[token] != id and mode != "trim")
    ]
    check = Check("nested", 8, "Smaller sizes have the same tokens" + " at the same ids" * (mode != "trim"))
    return (
        check.skipped("this is the smallest size") if smaller is None else check.found(len(smaller), "tokens", failures)
    )


def raise_if_broken(findings: list[Finding], size: int) -> None:
    broken = [
        f"Promise {each.promise} is broken at size {size} ({each.claim}): {each.failures} failures, "
        f"such as {each.examples[0]}"
        for each in findings
        if each.broken
    ]
    if broken:
        raise TokgraftError("\n".join([*broken, "Nothing was published. Please report this with the config."]))


def _notes(tokenizer: Vocab, specials: Sequence[str], lost: list[str]) -> list[str]:
    notes = []
    if lost:
        notes.append(
            f"Size {len(tokenizer.tokens):,} drops {len(set(lost)):,} of the base's characters, which become unknown."
        )
    if matched := checks.matched_controls(tokenizer, specials):
        shown = ", ".join(matched[:10])
        notes.append(f"tokenizer.json can't keep these control tokens from matching in text: {shown}.")
    if tokenizer.has_model and (spaced := [t for t in specials if " " in t and not tokenizer.is_control(t)]):
        notes.append(
            f"SentencePiece never finds a token with a space, such as {spaced[0]!r}, so use tokenizer.json. "
            "That starts a new word after it."
        )
    if tokenizer.rounds_apart:
        notes.append("As with the base, SentencePiece and tokenizers can break a tie differently: keep to one of them.")
    return notes

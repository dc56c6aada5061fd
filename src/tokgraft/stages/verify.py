"""Check the promises on the finished folders, through the real loaders."""

import itertools
import logging
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tokgraft import checks, families
from tokgraft.checks import Encoded, Outline, finding
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.shards import Passage
from tokgraft.errors import TokgraftError
from tokgraft.families import Family
from tokgraft.families.formats import auto_class, auto_tokenizer
from tokgraft.families.unigram import Unigram
from tokgraft.files import read_folder, read_json, to_json, write
from tokgraft.forking import forked_map, together
from tokgraft.mapping import Mapping
from tokgraft.probes import PROBES
from tokgraft.runtime import prepare
from tokgraft.settings import InputFile, Method, Runtime
from tokgraft.verdict import Finding, Measured, Stream, Verdict
from tokgraft.versions import version_of

log = logging.getLogger("tokgraft")


def verify(
    folders: list[Path],
    original: Path,
    stock: Path,
    heldout: Path,
    verdicts: Path,
    measured: Path,
    sizes: list[int],
    expect: dict[int, str] | None = None,
    total: bool = False,
    method: Method = "native",
    specials: tuple[str, ...] = (),
    required_terms: tuple[str, ...] = (),
    protect: tuple[InputFile, ...] = (),
    runtime: Runtime | None = None,
    threads: int = 1,
) -> None:
    """One job checks the whole sweep, so that transformers loads and the base encodes only once."""
    for size, version in (expect or {}).items():
        _check_version(folders[sizes.index(size)], size, version)
    documents = [text for passage in shards.load(heldout, list[Passage]) for text in passage.documents]
    if runtime:
        documents = [prepare(document, runtime) for document in documents]
    texts = [*documents, *PROBES, *(f"a{token}b {token}" for token in specials[:100])]
    samples = texts[len(documents) :]
    log.info("checking the promises on %s held-out documents", f"{len(documents):,}")

    def by_libraries() -> tuple[Stream | None, list[_Checked]]:
        base, ground = families.load_base(original), families.load(stock)
        reference = Encoded(base or ground, texts)
        if base:
            _ = reference.ids, reference.sentencepiece_ids
        sweep = _Sweep(base, ground, reference, len(documents), read_all(protect), method, specials, required_terms)
        checked = forked_map(sweep.check, folders, threads)
        return _stream(reference.ids[: len(documents)]) if base else None, checked

    def by_transformers() -> list[Outline]:
        auto_class()
        return forked_map(lambda each: checks.auto_outline(auto_tokenizer(each), samples), folders, -(-threads // 2))

    encoded, outlines = together(by_libraries, by_transformers, threads)
    unextended, checked = encoded
    found: dict[int, Verdict] = {}
    streams, smaller = {}, None
    for size, folder, (verdict, learned, stream, own), auto in zip(sizes, folders, checked, outlines, strict=True):
        agreement = checks.transformers_finding(texts, [])
        if auto != own:
            agreement = checks.transformers_agrees(
                Encoded(families.load(folder), texts), auto_tokenizer(folder), samples
            )
        findings = sorted([*verdict.findings, agreement, _nested(learned, smaller)], key=lambda each: each.promise)
        _raise_if_broken(findings, size)
        asked = size - (verdict.vocab_size - verdict.obtained if total else 0)
        found[size], streams[size], smaller = replace(verdict, asked=asked, findings=findings), stream, learned
    shards.save(measured, Measured(unextended, streams))
    write(verdicts, to_json(found))


class _Checked(NamedTuple):
    verdict: Verdict
    learned: dict[str, int]
    heldout: Stream
    outline: Outline


@dataclass(frozen=True)
class _Sweep:
    """What the checks of every size share. The texts are `documents` held-out ones and then the probes."""

    base: Family | None
    stock: Family
    reference: Encoded
    documents: int
    protected: list[str]
    method: Method
    specials: Sequence[str]
    terms: Sequence[str]

    def check(self, folder: Path) -> _Checked:
        tokenizer = families.load(folder)
        result = Encoded(tokenizer, self.reference.texts)
        specials = {token: tokenizer.ids[token] for token in self.specials}
        learned = {t: id for t, id in tokenizer.ids.items() if t not in self.stock.ids and t not in specials}
        verdict = Verdict(
            vocab_size=len(tokenizer.tokens),
            first_new_id=len(self.base.tokens) if self.base else 0,
            asked=len(learned),
            obtained=len(learned),
            special_tokens=specials,
            findings=self._findings(folder, result, list(learned)),
            notes=_notes(tokenizer, self.specials),
        )
        outline = checks.outline(tokenizer, result.texts[self.documents :])
        return _Checked(verdict, learned, _stream(result.ids[: self.documents]), outline)

    def _findings(self, folder: Path, result: Encoded, learned: list[str]) -> list[Finding]:
        tokenizer, unigram = result.tokenizer, self.method == "unigram"
        findings = [
            checks.ids_kept(tokenizer, self.base, respelled=unigram),
            checks.reachable(tokenizer, learned),
            _mapped(tokenizer, self.base, read_json(folder / "mapping.json", Mapping)),
            checks.round_trips(result, self.reference),
            checks.libraries_agree(result, self.reference if self.base else None),
        ]
        if self.base:
            findings.append(checks.no_drift(result, self.reference, waived=unigram))
        if self.base and self.protected:
            new, old = Encoded(tokenizer, self.protected), Encoded(self.base, self.protected)
            findings.append(checks.protected(new, old, waived=unigram))
        if self.terms or self.specials:
            findings.append(_single(tokenizer, self.terms, self.specials))
        return findings


def _mapped(tokenizer: Family, base: Family | None, mapping: Mapping) -> Finding:
    """Every new id has its row, and the row's parts spell the token unless the base doesn't know them."""
    first = len(base.tokens) if base else 0
    failures = []
    if [(row.id, row.token) for row in mapping.rows] != list(enumerate(tokenizer.tokens[first:], first)):
        failures.append("the rows of mapping.json are not the new ids in order")
    if base and (base.byte_tokens or not base.unknown) and not failures:
        texts = {id: base.text(base.tokens[id]) for id in {id for row in mapping.rows for id in row.base_ids}}
        failures += [
            f"the parts of {row.token!r} spell something else"
            for row in mapping.rows
            if row.token not in tokenizer.reserved
            and b"".join([texts[id] for id in row.base_ids]) != tokenizer.spell(row.token)
        ]
    return finding(1, "The mapping covers every new id", f"{len(mapping.rows):,} rows", failures)


def _single(tokenizer: Family, terms: Sequence[str], specials: Sequence[str]) -> Finding:
    texts = [text for term in terms for text in (term, " " + term)]
    texts += [token for token in specials if token not in tokenizer.unmatched]
    failures = [
        f"{text!r} becomes {[tokenizer.tokens[id] for id in ids]}"
        for text, ids in zip(texts, tokenizer.encode(texts), strict=True)
        if len(ids) != 1 and sum(bool(tokenizer.text(tokenizer.tokens[id]).strip()) for id in ids) != 1
    ]
    return finding(3, "Required terms and special tokens are one token each", f"{len(texts):,} texts", failures)


def _nested(learned: dict[str, int], smaller: dict[str, int] | None) -> Finding:
    """Promise 8, against the next smaller size."""
    failures = [
        f"{token!r} has id {learned.get(token)}, and {id} in the smaller size"
        for token, id in (smaller or {}).items()
        if learned.get(token) != id
    ]
    checked = "nothing: this is the smallest size" if smaller is None else f"{len(smaller):,} tokens"
    return finding(8, "Smaller sizes have the same tokens at the same ids", checked, failures)


def _check_version(folder: Path, size: int, expected: str) -> None:
    if (version := version_of(read_folder(folder))) != expected:
        raise TokgraftError(
            f"Size {size} came out as version {version}, where {expected} was expected, so its ids may differ. "
            "Nothing was published. Use the inputs, settings, tokgraft and libraries that its manifest names."
        )


def _raise_if_broken(findings: list[Finding], size: int) -> None:
    broken = [
        f"Promise {each.promise} is broken at size {size} ({each.claim}): {each.failures} failures, "
        f"such as {each.examples[0]}"
        for each in findings
        if each.broken
    ]
    if broken:
        raise TokgraftError("\n".join([*broken, "Nothing was published. Please report this with the config."]))


def _notes(tokenizer: Family, specials: Sequence[str]) -> list[str]:
    notes = []
    if matched := checks.matched_controls(tokenizer, specials):
        shown = ", ".join(matched[:10])
        notes.append(f"tokenizer.json can't keep these control tokens from matching in text: {shown}.")
    if tokenizer.proto and isinstance(tokenizer, Unigram) and not tokenizer.on_grid:
        notes.append("As with the base, SentencePiece and tokenizers can break a tie differently: keep to one of them.")
    return notes


def _stream(ids: list[list[int]]) -> Stream:
    return Stream(array("I", itertools.chain.from_iterable(ids)).tobytes(), array("I", map(len, ids)).tobytes())

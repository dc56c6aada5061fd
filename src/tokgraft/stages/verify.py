"""Check the promises on the finished folders, through the real loaders."""

import itertools
import logging
from array import array
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokgraft import checks, families
from tokgraft.checks import Encoded, finding
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_all
from tokgraft.corpus.shards import Passage
from tokgraft.errors import TokgraftError
from tokgraft.families import Family
from tokgraft.families.formats import auto_tokenizer
from tokgraft.families.unigram import Unigram
from tokgraft.files import read_json, to_json, write
from tokgraft.mapping import Mapping
from tokgraft.probes import PROBES
from tokgraft.runtime import prepare
from tokgraft.settings import InputFile, Method, Runtime
from tokgraft.verdict import Finding, Measured, Stream, Verdict

log = logging.getLogger("tokgraft")

_AHEAD = 2
"""Sizes that are checked ahead of the current one. Each holds a loaded tokenizer."""


def verify(
    folders: list[Path],
    original: Path,
    stock: Path,
    heldout: Path,
    verdicts: Path,
    measured: Path,
    sizes: list[int],
    total: bool = False,
    method: Method = "native",
    specials: tuple[str, ...] = (),
    required_terms: tuple[str, ...] = (),
    protect: tuple[InputFile, ...] = (),
    runtime: Runtime | None = None,
    threads: int = 1,
) -> None:
    """One job checks the whole sweep, so that transformers loads and the base encodes only once."""
    documents = [text for passage in shards.load(heldout, list[Passage]) for text in passage.documents]
    if runtime:
        documents = [prepare(document, runtime) for document in documents]
    texts = [*documents, *PROBES, *(f"a{token}b {token}" for token in specials[:100])]
    base, ground = families.load_base(original), families.load(stock)
    reference = Encoded(base or ground, texts)
    sweep = _Sweep(base, ground, reference, read_all(protect), method, frozenset(specials), required_terms)
    log.info("checking %d sizes on %s held-out documents", len(sizes), f"{len(documents):,}")

    found, streams, learned = {}, {}, {}
    with ThreadPoolExecutor(min(threads, 4)) as pool:
        ready = pool.submit(lambda: base and (reference.ids, reference.sentencepiece_ids))
        checking = deque(pool.submit(sweep.check, folder, ready) for folder in folders[:_AHEAD])
        for place, (size, folder) in enumerate(zip(sizes, folders, strict=True)):
            auto = auto_tokenizer(folder)
            checking.extend(pool.submit(sweep.check, later, ready) for later in folders[place + _AHEAD :][:1])
            result, learned[size], findings = checking.popleft().result()
            tokenizer = result.tokenizer
            findings.append(checks.transformers_agrees(result, auto, texts[len(documents) :]))
            findings.append(_nested(learned, size))
            _raise_if_broken(findings, size)
            asked = size - (len(tokenizer.tokens) - len(learned[size]) if total else 0)
            found[size] = Verdict(
                vocab_size=len(tokenizer.tokens),
                first_new_id=len(base.tokens) if base else 0,
                asked=asked,
                obtained=len(learned[size]),
                special_tokens={token: tokenizer.ids[token] for token in specials},
                findings=sorted(findings, key=lambda each: each.promise),
                notes=_notes(tokenizer, specials),
            )
            streams[size] = _stream(result.ids[: len(documents)])
    shards.save(measured, Measured(_stream(reference.ids[: len(documents)]) if base else None, streams))
    write(verdicts, to_json(found))


@dataclass(frozen=True)
class _Sweep:
    """What the checks of every size share."""

    base: Family | None
    stock: Family
    reference: Encoded
    protected: list[str]
    method: Method
    specials: frozenset[str]
    terms: Sequence[str]

    def check(self, folder: Path, base_encoded: Future[Any]) -> tuple[Encoded, dict[str, int], list[Finding]]:
        """The encoded texts, the learned tokens with their ids, and what the checks of one folder found."""
        tokenizer, unigram = families.load(folder), self.method == "unigram"
        result = Encoded(tokenizer, self.reference.texts)
        learned = {t: id for t, id in tokenizer.ids.items() if t not in self.stock.ids and t not in self.specials}
        findings = [
            checks.ids_kept(tokenizer, self.base, respelled=unigram),
            checks.reachable(tokenizer, list(learned)),
            _mapped(tokenizer, self.base, read_json(folder / "mapping.json", Mapping)),
        ]
        base_encoded.result()
        findings.append(checks.round_trips(result, self.reference))
        findings.append(checks.libraries_agree(result, self.reference if self.base else None))
        if self.base:
            findings.append(checks.no_drift(result, self.reference, waived=unigram))
        if self.base and self.protected:
            new, old = Encoded(tokenizer, self.protected), Encoded(self.base, self.protected)
            findings.append(checks.protected(new, old, waived=unigram))
        if self.terms or self.specials:
            findings.append(_single(tokenizer, self.terms, sorted(self.specials)))
        return result, learned, findings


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


def _nested(learned: dict[int, dict[str, int]], size: int) -> Finding:
    """Promise 8, against the smaller sizes."""
    smaller = [each for each in learned if each < size]
    failures = [
        f"{token!r} has id {id} at size {each} and {learned[size].get(token)} at size {size}"
        for each in smaller[-1:]
        for token, id in learned[each].items()
        if learned[size].get(token) != id
    ]
    return finding(
        8,
        "Smaller sizes have the same tokens at the same ids",
        f"size {smaller[-1]:,}" if smaller else "nothing: this is the smallest size",
        failures,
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

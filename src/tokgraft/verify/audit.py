"""The promises, checked on anyone's extended tokenizer: first its files as they are, then what they encode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.manifest import Check, Finding
from tokgraft.config.groups import BaseOptions
from tokgraft.families.probes import PROBES, around
from tokgraft.families.reach import cut_words
from tokgraft.families.vocab import Vocab
from tokgraft.formats import huggingface, loading
from tokgraft.formats.layout import is_hub_folder
from tokgraft.formats.raw_ids import Declared, Listing, declared, model_file
from tokgraft.util.forking import forked_pool
from tokgraft.util.spelling import readable
from tokgraft.verify import checks
from tokgraft.verify.checks import Answers, Encoded
from tokgraft.verify.claims import checked_map
from tokgraft.verify.removals import dropped_characters


class Audit(Struct, frozen=True):
    sound: bool
    complete: bool
    """False if the files are too damaged to load, so that nothing was encoded."""
    findings: list[Finding]


def audit(
    path: Path,
    base_path: Path,
    texts: Sequence[str] = (),
    options: BaseOptions | None = None,
    base_options: BaseOptions | None = None,
) -> Audit:
    """Check the folder or file at `path` against its base, on `texts` and the probes."""
    if not is_hub_folder(path) and model_file(path):
        # A model is judged by the base's model: the base's tokenizer.json may treat spaces in another way.
        base_path = model_file(base_path) or base_path
    with forked_pool(1) as pool:  # This reads the files all over again, on another core.
        listed = pool.submit(_files, path, base_path)
        base, damage = loading.read(base_path, base_options), None
        try:
            auto = huggingface.auto_tokenizer(path) if is_hub_folder(path) else None
            result = loading.read(path, options, auto=auto)
            _ = result.backend, result.processor
        except Exception as error:
            damage = error
        findings = listed.result()
    if damage:
        if not any(each.broken for each in findings):
            raise damage
        findings.append(_declared_ids_kept(declared(path), base))  # What a library says of listed damage adds nothing.
        return Audit(False, False, sorted(findings, key=lambda each: each.promise))

    new, old = (Encoded(tokenizer, [*PROBES, *around(base.added), *texts]) for tokenizer in (result, base))
    idmap, claims = checked_map(path, result, base)
    learned = [t for t in map(result.tokens.__getitem__, idmap.new_ids) if t not in base.ids and _is_learned(result, t)]
    findings += [
        *claims,
        checks.ids_kept(result, base, idmap, respelled=type(result) is not type(base)),
        checks.no_drift(new, old, idmap),
        _base_words_survive(result, base, idmap),
        _probes_changed(result, base, idmap),
        checks.reachable(result, learned),
        checks.round_trips(new, old, dropped_characters(result, base, idmap) if idmap.trims else ()),
        checks.libraries_agree(new, old),
    ]
    if auto is not None:
        findings.append(_transformers_agrees(auto, new, base_path, old))
    return Audit(not any(each.broken for each in findings), True, sorted(findings, key=lambda each: each.promise))


def _is_learned(tokenizer: Vocab, token: str) -> bool:
    """Whether text is meant to produce the token."""
    return tokenizer.kind(token) == "user_defined" or token not in tokenizer.reserved


def _files(path: Path, base_path: Path) -> list[Finding]:
    """The base's own oddities, such as fairseq's shifted ids, are not held against the extension."""
    tests = {
        Check("files_load", 1, "The files load"): _refusals,
        Check("files_ids", 1, "No id is shared or left out"): _shared,
        Check("files_agree", 1, "The files agree on every id, and loading moves none"): _disagreements,
        Check("files_tokens", 3, "No token is empty or listed twice"): _repeated,
    }
    if not (files := declared(path)).listings:
        return [check.skipped("the format declares no ids") for check in tests]
    names, found = f"files: {', '.join(listing.name for listing in files.listings)}", []
    for check, test in tests.items():
        failures = dict.fromkeys(test(files))
        inherited = set(test(declared(base_path))) if failures else set()
        found.append(check.found(len(files.listings), names, [each for each in failures if each not in inherited]))
    return found


def _refusals(files: Declared) -> Iterator[str]:
    return (f"{listing.name}: {listing.refusal}" for listing in files.listings if listing.refusal)


def _shared(files: Declared) -> Iterator[str]:
    holders: dict[int, dict[str, None]] = defaultdict(dict)
    for listing in filter(None, (files.main, *files.others)):
        for token, id in listing.vocabulary + listing.added:
            holders[id][token] = None
    for id, tokens in holders.items():
        if len(tokens) > 1:
            yield f"id {id} is shared by {' and '.join(map(repr, tokens))}"
    if files.main:
        yield from (f"no token has id {id - 1}" for id in holders if id > 0 and id - 1 not in holders)


def _repeated(files: Declared) -> Iterator[str]:
    for listing in files.listings:
        for entries in (listing.vocabulary, listing.added):
            seen: dict[str, int] = {}
            for token, id in entries:
                if not token:
                    yield f"id {id} is empty in {listing.name}"
                elif token in seen:
                    yield f"{token!r} has ids {seen[token]} and {id} in {listing.name}"
                seen.setdefault(token, id)


def _disagreements(files: Declared) -> Iterator[str]:
    main, model = files.main, files.model
    if main is None:
        return
    ids = main.loaded or dict(main.vocabulary + main.added)
    for listing in (main, *files.others):
        for token, id in listing.added:
            if ids.get(token, id) != id:
                yield f"{token!r} has id {id} in {listing.name} and {ids[token]} once loaded"
    if model:
        yield from _model_disagreements(model, main, ids)


def _model_disagreements(model: Listing, main: Listing, ids: dict[str, int]) -> Iterator[str]:
    for piece, id in model.vocabulary:
        if ids.get(piece) != id:
            yield f"{piece!r} has id {id} in the SentencePiece model and {ids.get(piece, 'none')} in {main.name}"
    known = dict(model.vocabulary + main.added)
    for token, id in main.vocabulary:
        if token not in known:
            yield f"{token!r} has id {id} in {main.name} and none in the SentencePiece model"


def _declared_ids_kept(files: Declared, base: Vocab) -> Finding:
    listing = files.main or files.model
    ids = dict((listing.vocabulary + listing.added)[::-1]) if listing else {}
    ids |= {token: id for other in files.others for token, id in other.added if token not in ids}
    moved = [f"{t!r} had id {id} and has {ids.get(t, 'none')}" for t, id in base.ids.items() if ids.get(t) != id]
    return Check("ids", 1, "Base tokens keep their ids").found(len(base.tokens), "ids", moved)


def _base_words_survive(result: Vocab, base: Vocab, idmap: IdMap) -> Finding:
    """New tokens that outrank the base's, as at score 0, cut apart words that the model knows as one token."""
    cut, gone = cut_words(result, base), {each.id for each in idmap.removed}
    failures = [
        f"{text!r} was one token and is {_shown(result, tokens)}"
        for (text, tokens), old in zip(cut.items(), base.encode(list(cut)), strict=True)
        if gone.isdisjoint(old)
    ]
    check = Check("whole_words", 2, "Words that are one token in the base stay whole")
    return check.found(
        len(base.ids.keys() - base.reserved - {each.token for each in idmap.removed}), "tokens", failures
    )


def _probes_changed(result: Vocab, base: Vocab, idmap: IdMap) -> Finding:
    """Only a measurement, since a new token may rightly occur in a probe."""
    changed = [
        f"{text!r} now uses {_shown(result, [result.tokens[id] for id in new if idmap.kept[id] not in old])}"
        for text, new, old in zip(PROBES, result.encode(PROBES), base.encode(PROBES), strict=True)
        if idmap.to_base(new) != old
    ]
    claim = "The probes of prose, digits and code have the base's ids"
    return Check("probes", 2, claim).found(len(PROBES), "texts", changed, waived=True)


def _shown(tokenizer: Vocab, tokens: Sequence[str]) -> str:
    return "[" + ", ".join(f"'{readable(tokenizer.legible(token))}'" for token in tokens) + "]"


def _transformers_agrees(auto: object, result: Encoded, base_path: Path, base: Encoded) -> Finding:
    """Some model classes rebuild the pipeline. Texts on which that already shows for the base are left out."""

    def differences_of(encoded: Encoded, loaded: object) -> dict[str, str]:
        answers = Answers.of_auto(loaded, encoded.texts), Answers.of_files(encoded)
        return checks.auto_differences(encoded.tokenizer, encoded.texts, *answers)

    differences = differences_of(result, auto)
    inherits = differences and is_hub_folder(base_path)
    inherited = differences_of(base, huggingface.auto_tokenizer(base_path)) if inherits else {}
    return checks.transformers_finding(result.texts, differences, inherited.keys() - {""})

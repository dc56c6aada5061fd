"""The promises, checked on a tokenizer through the real libraries."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct, structs

from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.manifest import Check, Finding
from tokgraft.families.probes import PROBES
from tokgraft.families.reach import unreachable
from tokgraft.families.spm import SPACE
from tokgraft.families.vocab import Vocab

IdLists = list[list[int]]


class Recorded(Struct, frozen=True):
    """All that an `Encoded` finds out."""

    ids: IdLists
    sentencepiece_ids: IdLists | None
    changed_by_tokenizers: set[int]
    changed_by_sentencepiece: set[int]


class Encoded:
    """Texts as one tokenizer encodes them. Each library runs once, and only if a check asks for what isn't `known`."""

    def __init__(self, tokenizer: Vocab, texts: Sequence[str], known: Recorded | None = None) -> None:
        self.tokenizer, self.texts = tokenizer, list(texts)
        vars(self).update(structs.asdict(known) if known else {})

    def recorded(self) -> Recorded:
        return Recorded(self.ids, self.sentencepiece_ids, self.changed_by_tokenizers, self.changed_by_sentencepiece)

    @cached_property
    def ids(self) -> IdLists:
        return self.tokenizer.encode(self.texts)

    @cached_property
    def sentencepiece_ids(self) -> IdLists | None:
        processor = self.tokenizer.processor
        return processor.encode(self.texts, num_threads=1) if processor else None

    def only(self, places: Sequence[int]) -> Encoded:
        """Some of the texts, which are not encoded again."""
        some = Encoded(self.tokenizer, [self.texts[at] for at in places])
        some.ids = [self.ids[at] for at in places]
        return some

    @cached_property
    def changed_by_tokenizers(self) -> set[int]:
        """The places of the texts that don't come back as they were."""
        return self._changed(self.tokenizer.backend.decode_batch(self.ids, skip_special_tokens=False))

    @cached_property
    def changed_by_sentencepiece(self) -> set[int]:
        if not self.texts or self.tokenizer.processor is None or self.sentencepiece_ids is None:
            return set(range(len(self.texts)))
        return self._changed(self.tokenizer.processor.decode(self.sentencepiece_ids, num_threads=1))

    def _changed(self, decoded: Sequence[str]) -> set[int]:
        return {at for at, (text, back) in enumerate(zip(self.texts, decoded, strict=True)) if text != back}


def ids_kept(result: Vocab, base: Vocab | None, idmap: IdMap, respelled: bool = False) -> Finding:
    """Promise 1. With `respelled`, a token may be written in another way as long as it stands for the same text."""
    tokens, backend = result.tokens, result.backend
    failures = [
        f"{token!r} has id {id} in the file and {found} once loaded"
        for id, (token, found) in enumerate(zip(tokens, list(map(backend.token_to_id, tokens)), strict=True))
        if found != id
    ]
    if failures or backend.get_vocab_size(with_added_tokens=True) != len(tokens):
        loaded = backend.get_vocab(with_added_tokens=True)
        failures += [f"{t!r} appears at id {loaded[t]} on loading" for t in loaded.keys() - result.ids.keys()]
    failures += [
        f"id {id} is {piece!r} in tokenizer.model and {token!r} in tokenizer.json"
        for id, ((piece, _, _), token) in enumerate(zip(result.model_pieces, tokens, strict=False))
        if piece != token
    ]
    if base:
        failures += _base_ids_changed(result, base, idmap, respelled)
    claim = (
        "Base ids keep their token and kind, and ids are unique" if base else "Ids are unique, and loading moves none"
    )
    return Check("ids", 1, claim).found(len(tokens), "ids", failures)


def _base_ids_changed(result: Vocab, base: Vocab, idmap: IdMap, respelled: bool) -> Iterable[str]:
    removed = {each.id for each in idmap.removed}
    same = idmap.appends_only and result.continues_from(base)
    for id, old in () if same else ((id, old) for id, old in enumerate(base.tokens) if id not in removed):
        new = None if (place := idmap.to_result(id)) is None else result.tokens[place]
        if new != old and not (respelled and new and _same_text(result, new, base, old)):
            yield f"id {id} was {old!r} and is {new!r}"
    for token in (base.added.keys() | result.added.keys() | base.unmatched) & base.ids.keys() & result.ids.keys():
        if base.kind(token) != result.kind(token):
            yield f"{token!r} was of kind {base.kind(token)} and is {result.kind(token)}"
    for (piece, _, kind), old_id in zip(result.model_pieces, idmap.kept, strict=False):
        if 0 <= old_id < len(base.model_pieces) and base.model_pieces[old_id][2] != kind:
            yield f"{piece!r} has another type in tokenizer.model"


def _same_text(result: Vocab, new: str, base: Vocab, old: str) -> bool:
    """A piece that SentencePiece can't use keeps its id under a name that holds its bytes or its old name."""
    text = base.text(old)
    return result.text(new) == text or new in (f"<{text.hex('_')}>", f"<unused:{old}>")


def no_drift(result: Encoded, base: Encoded, idmap: IdMap, waived: bool = False) -> Finding:
    """Promise 2, in each library."""
    new_ids, gone = set(idmap.new_ids), {each.id for each in idmap.removed}
    compared, changed = set[int](), set[int]()
    for new, old in ((result.ids, base.ids), (result.sentencepiece_ids, base.sentencepiece_ids)):
        if new is not None and old is not None:
            places = [at for at, ids in enumerate(new) if new_ids.isdisjoint(ids) and gone.isdisjoint(old[at])]
            compared.update(places)
            changed.update(at for at in places if idmap.to_base(new[at]) != old[at])
    failures = [_versus(result, base, at) for at in sorted(changed)]
    check = Check(
        "no_drift", 2, f"Text that uses no new id{' and needed no removed one' * bool(gone)} has the base's ids"
    )
    return check.found(len(compared), f"of {len(result.texts):,} texts, since the others use one", failures, waived)


def protected(result: Encoded, base: Encoded, idmap: IdMap) -> Finding:
    """Promise 2 for protected text."""
    failures = [_versus(result, base, at) for at, ids in enumerate(result.ids) if idmap.to_base(ids) != base.ids[at]]
    return Check("protected", 2, "Protected text has the base's ids").found(len(result.texts), "texts", failures)


def reachable(result: Vocab, learned: Sequence[str]) -> Finding:
    """Promise 3."""
    failures = ["a token is empty" for token in learned if not token]
    if len(result.ids) < len(result.tokens):
        failures += [f"{token!r} has two ids" for id, token in enumerate(result.tokens) if result.ids[token] != id]
    failures += [f"no text produces {token!r}" for token in unreachable(result, filter(None, learned))]
    return Check("reachable", 3, "Learned tokens are reachable and distinct").found(len(learned), "tokens", failures)


def round_trips(result: Encoded, reference: Encoded, trimmed: Collection[str] = ()) -> Finding:
    """Promise 4. `reference` is the base or, from scratch, the empty tokenizer. `trimmed` characters are unknown."""
    failed = result.changed_by_tokenizers and result.changed_by_tokenizers - reference.changed_by_tokenizers
    if result.tokenizer.has_model and result.changed_by_sentencepiece:
        failed = failed | result.changed_by_sentencepiece - reference.changed_by_sentencepiece
    marks = [t for t in _splitting(result.tokenizer) if t not in reference.tokenizer.added]
    marks += trimmed
    if result.tokenizer.has_model and not reference.tokenizer.has_model:
        marks.append(SPACE)
    texts = [result.texts[at] for at in sorted(failed)]
    failures = [repr(text) for text in texts if not any(mark in text for mark in marks)]
    check = Check("round_trips", 4, "What the base round-trips, the result round-trips")
    return check.found(len(result.texts) - len(texts) + len(failures), "texts", failures)


def libraries_agree(result: Encoded, base: Encoded | None) -> Finding:
    """Promise 5, between SentencePiece and tokenizers."""
    check = Check("sentencepiece", 5, "SentencePiece and tokenizers give the same ids")
    if result.sentencepiece_ids is None:
        return check.skipped("there is no SentencePiece model")
    tokenizer, failures, ties, left_out = result.tokenizer, [], 0, 0
    marks = _splitting(tokenizer) + matched_controls(tokenizer, tokenizer.unmatched)
    marks += [token for token in tokenizer.added if tokenizer.is_control(token) or token == tokenizer.unknown]
    for at, (text, ids) in enumerate(zip(result.texts, result.sentencepiece_ids, strict=True)):
        if ids == result.ids[at] or tokenizer.fused(ids) == tokenizer.fused(result.ids[at]):
            continue
        inherited = base and base.sentencepiece_ids and base.sentencepiece_ids[at] != base.ids[at]
        if inherited or any(mark in text for mark in marks) or _out_of_reach(tokenizer, text):
            left_out += 1
        elif tokenizer.ties(ids, result.ids[at]):
            ties += 1
        else:
            failures.append(_differing(text, "SentencePiece and tokenizers", tokenizer, ids, result.ids[at]))
    return check.found(len(result.texts) - left_out, "texts" + _with_ties(ties), failures)


def read_rightly(base: Encoded, answers: Mapping[str, Sequence[list[int] | None]]) -> Finding:
    """The other checks compare with tokgraft's reading of the base, and this compares that with the base itself.

    Where the base's encoders differ among themselves, one of them must agree.
    """
    check = Check("own_encoder", 2, "The base's own encoder gives the ids that the result is compared with")
    if not answers:
        return check.skipped("a bare list of tokens has no encoder of its own")
    tokenizer, failures, count, ties = base.tokenizer, [], 0, 0
    for text, ids, *given in zip(base.texts, base.ids, *answers.values(), strict=True):
        own = {name: each for name, each in zip(answers, given, strict=True) if each is not None}
        if ids not in own.values():
            if not own or (own.keys() == {"SentencePiece"} and _out_of_reach(tokenizer, text)):
                continue
            if "SentencePiece" in own and tokenizer.ties(own["SentencePiece"], ids):
                ties += 1
            else:
                name, theirs = own.popitem()
                failures.append(_differing(text, f"{name} and tokgraft's reading", tokenizer, theirs, ids))
        count += 1
    return check.found(count, f"texts, with {' and '.join(answers)}{_with_ties(ties)}", failures)


class Answers(Struct, frozen=True):
    """What one loader makes of the probes, with the template, and of some texts, without it."""

    probes: IdLists
    texts: IdLists
    size: int

    @classmethod
    def of_auto(cls, auto: Any, texts: Sequence[str]) -> Answers:
        plain = auto(list(texts), add_special_tokens=False, return_attention_mask=False, verbose=False)
        return cls(auto(list(PROBES), verbose=False)["input_ids"], plain["input_ids"], len(auto))

    @classmethod
    def of_files(cls, encoded: Encoded) -> Answers:
        framed = encoded.tokenizer.backend.encode_batch_fast(PROBES)
        return cls([each.ids for each in framed], encoded.ids, len(encoded.tokenizer.tokens))


def auto_differences(tokenizer: Vocab, texts: Sequence[str], auto: Answers, files: Answers) -> dict[str, str]:
    """The texts to which `AutoTokenizer` gives other ids than the files of `tokenizer` do, with accounts."""
    compared = zip([*PROBES, *texts], auto.probes + auto.texts, files.probes + files.texts, strict=True)
    found = {
        text: _differing(text, "AutoTokenizer and tokenizers", tokenizer, one, other)
        for text, one, other in compared
        if one != other
    }
    return found | (
        {"": f"AutoTokenizer has {auto.size} tokens, and the file {files.size}"} if auto.size != files.size else {}
    )


def transformers_finding(texts: Sequence[str], differences: dict[str, str], inherited: Collection[str] = ()) -> Finding:
    """Promise 5 for `AutoTokenizer`. `inherited` are the texts on which its class differs for the base too."""
    failures = [account for text, account in differences.items() if text not in inherited]
    count = sum(text not in inherited for text in texts)
    return Check("transformers", 5, "AutoTokenizer gives the same ids").found(count, "texts", failures)


def matched_controls(tokenizer: Vocab, tokens: Iterable[str]) -> list[str]:
    """The control tokens among these that tokenizer.json can't keep out of text."""
    controls = [token for token in tokens if tokenizer.is_control(token)]
    encoded = tokenizer.encode(controls)
    return [token for token, ids in zip(controls, encoded, strict=True) if tokenizer.ids[token] in ids]


def _splitting(tokenizer: Vocab) -> list[str]:
    """Tokens at which tokenizers starts the text anew, with a space where SentencePiece puts none."""
    return [token for token, added in tokenizer.added.items() if not added["normalized"]] if tokenizer.has_model else []


def _out_of_reach(tokenizer: Vocab, text: str) -> bool:
    """Whether no tokenizer.json gives SentencePiece's ids: for a user-defined piece alone, or a rare character."""
    return tokenizer.normalizes_apart(text) or text in tokenizer.added


def _with_ties(count: int) -> str:
    return f", {count:,} of which have a tie that rounding breaks differently" if count else ""


def _differing(text: str, who: str, tokenizer: Vocab, one: list[int], other: list[int]) -> str:
    return f"{text[:120]!r}: {who} {_difference(tokenizer, one, tokenizer, other)}"


def _versus(result: Encoded, base: Encoded, at: int) -> str:
    old, new = base.ids[at], result.ids[at]
    if old == new and base.sentencepiece_ids and result.sentencepiece_ids:
        old, new = base.sentencepiece_ids[at], result.sentencepiece_ids[at]
    return (
        f"{result.texts[at][:120]!r}: the base and the result {_difference(base.tokenizer, old, result.tokenizer, new)}"
    )


def _difference(one: Vocab, first: list[int], other: Vocab, second: list[int]) -> str:
    at = next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )
    shown = [
        [t.backend.id_to_token(id) if id >= 0 else None for id in ids[at : at + 4]]
        for t, ids in ((one, first), (other, second))
    ]
    return f"give {shown[0]} and {shown[1]}"

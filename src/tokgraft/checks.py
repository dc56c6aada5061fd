"""The promises, checked on a tokenizer through the real libraries."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from tokgraft.families import Family
from tokgraft.families.spm import SPACE
from tokgraft.families.unigram import Unigram
from tokgraft.reach import unreachable
from tokgraft.verdict import Finding

Ids = list[list[int]]


def finding(promise: int, claim: str, checked_on: str, failures: Iterable[str], waived: bool = False) -> Finding:
    failed = sorted(failures, key=len)
    return Finding(promise, claim, checked_on, len(failed), [example[:300] for example in failed[:5]], waived)


class Encoded:
    """Texts as one tokenizer encodes them. Each library runs once, and only if a check asks."""

    def __init__(self, tokenizer: Family, texts: Sequence[str]) -> None:
        self.tokenizer, self.texts = tokenizer, list(texts)

    @cached_property
    def ids(self) -> Ids:
        return self.tokenizer.encode(self.texts)

    @cached_property
    def sentencepiece_ids(self) -> Ids | None:
        processor = self.tokenizer.processor
        return processor.encode(self.texts, num_threads=1) if processor else None

    def changed_by_tokenizers(self, places: Sequence[int]) -> set[int]:
        """Which of these texts don't come back as they were."""
        decoded = self.tokenizer.backend.decode_batch([self.ids[at] for at in places], skip_special_tokens=False)
        return {at for at, text in zip(places, decoded, strict=True) if text != self.texts[at]}

    def changed_by_sentencepiece(self, places: Sequence[int]) -> set[int]:
        if not places or self.tokenizer.processor is None or self.sentencepiece_ids is None:
            return set(places)
        decoded = self.tokenizer.processor.decode([self.sentencepiece_ids[at] for at in places], num_threads=1)
        return {at for at, text in zip(places, decoded, strict=True) if text != self.texts[at]}


def ids_kept(result: Family, base: Family | None, respelled: bool = False) -> Finding:
    """Promise 1. With `respelled`, a token may be written in another way as long as it stands for the same text."""
    tokens, loaded = result.tokens, result.backend.get_vocab(with_added_tokens=True)
    failures = [
        f"{token!r} has id {id} in the file and {loaded.get(token)} once loaded"
        for id, token in enumerate(tokens)
        if loaded.get(token) != id
    ]
    failures += [f"{token!r} appears at id {loaded[token]} on loading" for token in loaded.keys() - result.ids.keys()]
    if result.proto:
        pieces = [piece.piece for piece in result.proto.pieces]
        failures += [
            f"id {id} is {piece!r} in tokenizer.model and {token!r} in tokenizer.json"
            for id, (piece, token) in enumerate(zip(pieces, tokens, strict=False))
            if piece != token
        ]
    if base:
        failures += _base_ids_changed(result, base, respelled)
    return finding(1, "Base ids keep their token and kind, and ids are unique", f"{len(tokens):,} ids", failures)


def _base_ids_changed(result: Family, base: Family, respelled: bool) -> Iterable[str]:
    for id, old in enumerate(base.tokens):
        new = result.tokens[id] if id < len(result.tokens) else None
        if new != old and not (respelled and new and _same_text(result, new, base, old)):
            yield f"id {id} was {old!r} and is {new!r}"
    for token in (base.added.keys() | result.added.keys() | base.unmatched) & base.ids.keys() & result.ids.keys():
        if base.kind(token) != result.kind(token):
            yield f"{token!r} was of kind {base.kind(token)} and is {result.kind(token)}"
    if base.proto and result.proto:
        for old_piece, new_piece in zip(base.proto.pieces, result.proto.pieces, strict=False):
            if old_piece.type != new_piece.type:
                yield f"{old_piece.piece!r} has another type in tokenizer.model"


def _same_text(result: Family, new: str, base: Family, old: str) -> bool:
    """A piece that SentencePiece can't use keeps its id under a name that holds its bytes or its old name."""
    text = base.text(old)
    return result.text(new) == text or new in (f"<{text.hex('_')}>", f"<unused:{old}>")


def no_drift(result: Encoded, base: Encoded, waived: bool = False) -> Finding:
    """Promise 2, in each library."""
    first, changed = len(base.tokenizer.tokens), set()
    for new, old in ((result.ids, base.ids), (result.sentencepiece_ids, base.sentencepiece_ids)):
        if new is not None and old is not None:
            changed |= {at for at, ids in enumerate(new) if ids != old[at] and max(ids, default=0) < first}
    failures = [_versus(result, base, at) for at in sorted(changed)]
    return finding(2, "Text that uses no new id has the base's ids", f"{len(result.texts):,} texts", failures, waived)


def protected(result: Encoded, base: Encoded, waived: bool = False) -> Finding:
    """Promise 2 for protected text."""
    failures = [_versus(result, base, at) for at, ids in enumerate(result.ids) if ids != base.ids[at]]
    return finding(2, "Protected text has the base's ids", f"{len(result.texts):,} texts", failures, waived)


def reachable(result: Family, learned: Sequence[str]) -> Finding:
    """Promise 3."""
    failures = ["a token is empty" for token in learned if not token]
    failures += [f"{token!r} has two ids" for id, token in enumerate(result.tokens) if result.ids[token] != id]
    failures += [f"no text produces {token!r}" for token in unreachable(result, filter(None, learned))]
    return finding(3, "Learned tokens are reachable and distinct", f"{len(learned):,} tokens", failures)


def round_trips(result: Encoded, reference: Encoded) -> Finding:
    """Promise 4. `reference` is the base or, from scratch, the empty tokenizer."""
    failed: set[int] = set()
    libraries: list[Callable[[Encoded, Sequence[int]], set[int]]] = [Encoded.changed_by_tokenizers]
    if result.tokenizer.proto:
        libraries.append(Encoded.changed_by_sentencepiece)
    for changed_by in libraries:
        changed = changed_by(result, range(len(result.texts)))
        failed |= changed - changed_by(reference, sorted(changed)) if changed else set()
    marks = [t for t in _splitting(result.tokenizer) if t not in reference.tokenizer.added]
    if result.tokenizer.proto and not reference.tokenizer.proto:
        marks.append(SPACE)
    texts = [result.texts[at] for at in sorted(failed)]
    failures = [repr(text) for text in texts if not any(mark in text for mark in marks)]
    return finding(4, "What the base round-trips, the result round-trips", f"{len(result.texts):,} texts", failures)


def libraries_agree(result: Encoded, base: Encoded | None) -> Finding:
    """Promise 5, between SentencePiece and tokenizers."""
    tokenizer, failures, ties = result.tokenizer, [], 0
    marks = _splitting(tokenizer) + matched_controls(tokenizer, tokenizer.unmatched)
    for at, ids in enumerate(result.sentencepiece_ids or ()):
        text = result.texts[at]
        if ids == result.ids[at] or _fused(ids, tokenizer) == _fused(result.ids[at], tokenizer):
            continue
        if base and base.sentencepiece_ids and base.sentencepiece_ids[at] != base.ids[at]:
            continue
        if text in tokenizer.added or any(mark in text for mark in marks) or _normalised_apart(tokenizer, text):
            continue
        # A pretrained model's scores are off the grid on which both libraries add exactly, and can't be moved.
        if isinstance(tokenizer, Unigram) and not tokenizer.on_grid and tokenizer.ties(ids, result.ids[at]):
            ties += 1
            continue
        failures.append(
            f"{text[:120]!r}: SentencePiece and tokenizers {_difference(tokenizer, ids, tokenizer, result.ids[at])}"
        )
    checked = f"{len(result.texts):,} texts" if tokenizer.proto else "nothing: there is no SentencePiece model"
    checked += f", {ties:,} of which have a tie that rounding breaks differently" if ties else ""
    return finding(5, "SentencePiece and tokenizers give the same ids", checked, failures)


def transformers_agrees(result: Encoded, auto: Any, samples: Sequence[str]) -> Finding:
    """Promise 5 for `AutoTokenizer`."""
    tokenizer, failures = result.tokenizer, []
    expected, found = outline(tokenizer, samples), auto_outline(auto, samples)
    if found.size != expected.size:
        failures.append(f"AutoTokenizer has {found.size} tokens, and the file {expected.size}")
    compared = list(zip(samples, found.ids, expected.ids, strict=True))
    if found.steps != expected.steps:
        encoded = auto(result.texts, add_special_tokens=False, verbose=False)["input_ids"]
        compared += zip(result.texts, encoded, result.ids, strict=True)
    failures += [
        f"{text[:120]!r}: AutoTokenizer and tokenizers {_difference(tokenizer, one, tokenizer, other)}"
        for text, one, other in compared
        if one != other
    ]
    return transformers_finding(result.texts, failures)


def transformers_finding(texts: Sequence[str], failures: Iterable[str]) -> Finding:
    return finding(5, "AutoTokenizer gives the same ids", f"{len(texts):,} texts", failures)


class Outline(NamedTuple):
    """Enough of a loaded tokenizer to show that another encodes alike.

    transformers' plain class loads the model as tokenizers does. If the steps before the model are the same too,
    a few calls show the rest.
    """

    size: int
    steps: list[object] | None
    """None if a model's own class has rebuilt the tokenizer."""
    ids: Ids


def outline(tokenizer: Family, samples: Sequence[str]) -> Outline:
    ids = [each.ids for each in tokenizer.backend.encode_batch_fast(samples)]
    return Outline(len(tokenizer.tokens), _encoder_state(tokenizer.backend), ids)


def auto_outline(auto: Any, samples: Sequence[str]) -> Outline:
    plain = type(auto).__name__ in ("PreTrainedTokenizerFast", "TokenizersBackend")
    steps = _encoder_state(auto.backend_tokenizer) if plain else None
    return Outline(len(auto), steps, auto(list(samples), verbose=False)["input_ids"])


def matched_controls(tokenizer: Family, tokens: Iterable[str]) -> list[str]:
    """The control tokens among these that tokenizer.json can't keep out of text."""
    controls = [token for token in tokens if tokenizer.is_control(token)]
    encoded = tokenizer.encode(controls)
    return [token for token, ids in zip(controls, encoded, strict=True) if tokenizer.ids[token] in ids]


def _encoder_state(backend: Any) -> list[object]:
    parts = (backend.normalizer, backend.pre_tokenizer)
    added = {id: token.__getstate__() for id, token in backend.get_added_tokens_decoder().items()}
    return [added, backend.encode_special_tokens, *(part and part.__getstate__() for part in parts)]


def _splitting(tokenizer: Family) -> list[str]:
    """Tokens at which tokenizers starts the text anew, with a space where SentencePiece puts none."""
    return [token for token, added in tokenizer.added.items() if not added["normalized"]] if tokenizer.proto else []


def _fused(ids: list[int], tokenizer: Family) -> list[int]:
    """SentencePiece gives one id to a run of unknown words, which no tokenizer.json can."""
    if tokenizer.spec["model"]["type"] != "WordLevel":
        return ids
    unknown = tokenizer.ids[tokenizer.unknown or ""]
    return [id for id, run in groupby(ids) for _ in ([id] if id == unknown else run)]


def _normalised_apart(tokenizer: Family, text: str) -> bool:
    """The two libraries apply the same rule differently to a few characters, such as decomposed Hangul."""
    assert tokenizer.proto is not None and tokenizer.processor is not None
    has_rule = bool(tokenizer.proto.normalizer_spec.precompiled_charsmap)
    return has_rule and tokenizer.processor.normalize(text) != "".join(tokenizer.pre_tokens(text))


def _versus(result: Encoded, base: Encoded, at: int) -> str:
    old, new = base.ids[at], result.ids[at]
    if old == new and base.sentencepiece_ids and result.sentencepiece_ids:
        old, new = base.sentencepiece_ids[at], result.sentencepiece_ids[at]
    return (
        f"{result.texts[at][:120]!r}: the base and the result {_difference(base.tokenizer, old, result.tokenizer, new)}"
    )


def _difference(one: Family, first: list[int], other: Family, second: list[int]) -> str:
    at = next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )
    shown = [[t.backend.id_to_token(id) for id in ids[at : at + 4]] for t, ids in ((one, first), (other, second))]
    return f"give {shown[0]} and {shown[1]}"

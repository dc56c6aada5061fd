"""Measure a finished model against its base, on text that it was not trained on. Needs torch."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import NEW, IdMap
from tokgraft.families.vocab import Vocab
from tokgraft.model import generation, scoring
from tokgraft.model.material import Material
from tokgraft.model.record import Quality, Reply, Writing
from tokgraft.model.running import enough_memory, load, run, stacks, states, task_of
from tokgraft.model.source import ModelFiles
from tokgraft.model.tasks import Example
from tokgraft.util.text import read_settings

PROMPTS = 16
_STEPS = 48
_LARGE = 2 << 30
"""Bytes of weights. A CPU measures a larger model on a quarter of the text."""
_OPENING = 120
"""Bytes of a passage that a model goes on from."""


@dataclass(frozen=True)
class Sample:
    passages: list[str]
    prompts: list[str]

    @classmethod
    def of(cls, documents: Sequence[str], count: int, prompts: Sequence[str] = ()) -> Sample:
        """Without `prompts`, the openings of the passages serve."""
        passages = scoring.passages(documents, count)
        openings = (passage.encode()[:_OPENING].decode(errors="ignore") for passage in passages)
        usual = [each.rpartition(" ")[0] if " " in each[len(each) // 2 :] else each for each in openings]
        return cls(passages, list(prompts or usual)[: min(count, PROMPTS)])


@dataclass(frozen=True)
class Seen:
    """What one model makes of a sample."""

    ids: list[list[int]]
    bits_per_byte: float | None
    outputs: list[Tensor]
    """For each passage, a causal model's log probabilities before each token, or any other's vector."""
    replies: list[list[int]]


def measure(
    source: ModelFiles, base: Vocab, folder: Path, built: Artifact, material: Material, threads: int
) -> tuple[dict[str, Quality], list[Reply]]:
    """Compare the checkpoint in `folder` with its base. One model is in memory at a time."""
    torch.set_num_threads(threads)
    weights, tokenizer = source.folder, built.vocab
    pooling, render = read_settings(weights / "1_Pooling/config.json"), generation.renderer(folder)
    slow = not torch.accelerator.is_available() and sum(each.size for each in source.tensors.values()) > _LARGE
    questions = {"heldout": list(map(render, material.questions[:PROMPTS])) if render else []}
    samples = {
        name: Sample.of(documents, scoring.PASSAGES // (4 if slow else 1), questions.get(name, ()))
        for name, documents in material.measured.items()
        if any(documents)
    }
    with enough_memory():
        model = load(folder)
        after = {name: see(model, tokenizer, each, _STEPS, pooling) for name, each in samples.items()}
        del model
        model, qualities, before = load(weights), {}, {}
        for name, each in samples.items():
            # The base gets as many more steps as it needs for as much text.
            steps = min(_STEPS * _tokens(base, each) // _tokens(tokenizer, each), 3 * _STEPS)
            before[name] = see(model, base, each, steps, pooling)
            qualities[name] = compare(before[name], after[name], each, model, base, built)
    replies = [
        Reply(prompt, _text(base, old).decode(errors="replace"), _text(tokenizer, new).decode(errors="replace"))
        for name, each in samples.items()
        for prompt, old, new in zip(each.prompts[:3], before[name].replies, after[name].replies, strict=False)
    ]
    return qualities, replies


@torch.no_grad()
def see(model: Any, tokenizer: Vocab, sample: Sample, steps: int = _STEPS, pooling: Mapping[str, Any] = {}) -> Seen:
    task, encoded = task_of(model, tokenizer), tokenizer.encode(sample.passages)
    nats, outputs, size = 0.0, [], len(tokenizer.tokens)
    for ids in encoded:
        if task.writes and ids:
            chances, loss = scoring.predict(model, task, ids, size)
            nats += loss
        if task.kind == "causal":
            outputs.append(chances.half().cpu() if ids else torch.empty(0, size))
        else:
            whole = Example([*task.before, *ids, *task.after], task.example(ids).target[:1], [])
            outputs.append(
                _vector(states(run(model, stacks(model, [whole]), output_hidden_states=True))[0][-1][0], pooling)
            )
    prompts = tokenizer.encode(sample.prompts) if task.kind == "causal" else []
    prompts = [ids if ids[:1] == task.before[:1] else task.before + ids for ids in prompts]
    replies = generation.continuations(model, prompts, steps, size) if prompts else []
    return Seen(encoded, scoring.per_byte(nats, sample.passages) if task.writes else None, outputs, replies)


def compare(before: Seen, after: Seen, sample: Sample, judge: Any, base: Vocab, built: Artifact) -> Quality:
    """`judge` is the base model."""
    bits = before.bits_per_byte, after.bits_per_byte
    if after.outputs[0].ndim == 1:
        return Quality(
            *bits,
            distance=1 - torch.cosine_similarity(torch.stack(before.outputs), torch.stack(after.outputs)).mean().item(),
        )
    idmap, divergences, agreements = built.idmap, [], []
    old_groups, new_groups = _groups(idmap)
    for old_ids, new_ids, old, new in zip(before.ids, after.ids, before.outputs, after.outputs, strict=True):
        old_places, new_places = _shared_ends(old_ids, new_ids, idmap)
        expected, found = (
            torch.zeros(len(each), idmap.base_size + 1).index_add_(1, groups[: each.shape[1]], each.float().exp())
            for each, groups in ((old[old_places], old_groups), (new[new_places], new_groups))
        )
        divergences += torch.xlogy(expected, expected / found.clamp_min(1e-20)).sum(1).tolist()
        agreements += (expected.argmax(1) == found.argmax(1)).tolist()
    writing = _writing(before.replies, after.replies, sample.prompts, judge, base, built)
    return Quality(*bits, kl=max(fmean(divergences or [0]), 0), agreement=fmean(agreements or [1]), writing=writing)


def _groups(idmap: IdMap) -> tuple[Tensor, Tensor]:
    """For each id of the base and of the result, the base's id that it begins with. The rest share one more id."""
    firsts = {row.id: row.base_ids[0] for row in idmap.rows if row.base_ids}
    new = torch.tensor([firsts.get(id, idmap.base_size) if old == NEW else old for id, old in enumerate(idmap.kept)])
    old = torch.arange(idmap.base_size + 1)
    spelled = [each for each in idmap.removed if each.ids]
    old[[each.id for each in spelled]] = new[[each.ids[0] for each in spelled]]
    return old, old[new]


def _shared_ends(old: list[int], new: list[int], idmap: IdMap) -> tuple[list[int], list[int]]:
    """The places in two encodings of a text at which both have read the same, and a token of each has just ended."""
    parts = {row.id: row.base_ids for row in idmap.rows}
    spelled = [parts.get(id, [base]) for id, base in zip(new, idmap.to_base(new), strict=True)]
    blocks = difflib.SequenceMatcher(
        None, [id for each in spelled for id in each], old, autojunk=False
    ).get_matching_blocks()
    places = {start + n: other + n for start, other, size in blocks for n in range(1, size + 1) if other + n < len(old)}
    ends = enumerate(itertools.accumulate(map(len, spelled[:-1])), 1)
    pairs = [(places[end], at) for at, end in ends if end in places]
    return [each for each, _ in pairs], [each for _, each in pairs]


def _writing(
    before: list[list[int]], after: list[list[int]], prompts: list[str], judge: Any, base: Vocab, built: Artifact
) -> Writing:
    tokenizer, parts = built.vocab, {row.id: len(row.base_ids) or 1 for row in built.idmap.rows}
    old, new = [_text(base, ids) for ids in before], [_text(tokenizer, ids) for ids in after]
    whole = tokenizer.encode([prompt + text.decode(errors="ignore") for prompt, text in zip(prompts, new, strict=True)])
    fewest = sum(map(len, whole)) - sum(map(len, tokenizer.encode(prompts)))
    written = sum(parts.get(id, 1) for ids in after for id in ids)
    return Writing(
        replies=len(new),
        per_step=written / max(sum(map(len, after)), 1),
        best_per_step=written / max(fewest, 1),
        base_surprise=_surprise(judge, base, prompts, old),
        surprise=_surprise(judge, base, prompts, new),
        base_looping=sum(map(generation.loops, old)),
        looping=sum(map(generation.loops, new)),
        base_broken=sum(map(generation.is_broken, old)),
        broken=sum(map(generation.is_broken, new)),
    )


def _surprise(model: Any, tokenizer: Vocab, prompts: list[str], replies: list[bytes]) -> float:
    """The model's bits per byte on the replies."""
    task, nats, texts = task_of(model, tokenizer), 0.0, [reply.decode(errors="ignore") for reply in replies]
    for prompt, text in zip(prompts, texts, strict=True):
        opening, ids = tokenizer.encode([prompt, prompt + text])
        if text and ids:
            chances = scoring.predict(model, task, ids, len(tokenizer.tokens))[0]
            nats -= chances[range(len(ids)), ids][len(opening) :].sum().item()
    return scoring.per_byte(nats, texts) if any(texts) else 0


def _vector(last: Tensor, pooling: Mapping[str, Any]) -> Tensor:
    """As the settings of a sentence-transformers model pool the states. Without any, their mean."""
    for mode, key, place in (("cls", "cls_token", 0), ("lasttoken", "lasttoken", -1)):
        if pooling.get("pooling_mode") == mode or pooling.get(f"pooling_mode_{key}"):
            return last[place].float().cpu()
    return last.float().mean(0).cpu()


def _text(tokenizer: Vocab, ids: list[int]) -> bytes:
    return b"".join(tokenizer.text(tokenizer.tokens[id]) for id in ids)


def _tokens(tokenizer: Vocab, sample: Sample) -> int:
    return 1 + sum(map(len, tokenizer.encode(sample.passages)))

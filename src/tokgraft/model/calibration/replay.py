"""The base's own writing on other subjects. Calibration reads some of it, so that the model keeps what it could do."""

from typing import Any

from tokgraft.artifact.folder import Artifact
from tokgraft.model.calibration.learned import LearnedTokens
from tokgraft.model.generation import continuations
from tokgraft.model.material import Render
from tokgraft.model.running import task_of

_STEPS = 56
_QUESTIONS = (
    "Why is the sky blue?",
    "Write a Python function that merges two sorted lists.",
    "What is 17 times 23? Show the steps.",
    "Tell me a short story about a lighthouse.",
    "How do I cook rice?",
    "Give me a JSON object that describes a book.",
    "What caused the French Revolution?",
    "Write an email that asks for a day off.",
    "Explain what an SQL join does.",
    "Hello! How are you today?",
    "List five things to see in Japan.",
    "Solve 3x + 5 = 20.",
    "¿Cuál es la capital de Perú?",
    "What is the difference between a stock and a bond?",
    "Write a poem about autumn.",
    "How do I find large files in a Linux shell?",
)
"""Model-written."""


def own_writing(
    model: Any, built: Artifact, learned: LearnedTokens, render: Render | None, count: int, writes: bool
) -> list[list[int]]:
    """Questions with the start of a reply. A model that `writes` new tokens gets the reply in those."""
    tokenizer, before = built.vocab, task_of(model, built.vocab).before
    questions = [_QUESTIONS[n % len(_QUESTIONS)] for n in range(count)]
    asked = tokenizer.encode(
        [render([{"role": "user", "content": each}]) if render else f"{each}\n" for each in questions]
    )
    asked = [ids[len(before) :] if ids[: len(before)] == before else ids for ids in asked]
    prompts = [before + learned.expand(ids) for ids in asked]
    replies = continuations(model, prompts, _STEPS, len(tokenizer.tokens), barred=built.idmap.new_ids)
    if writes:
        replies = tokenizer.encode(tokenizer.backend.decode_batch(replies, skip_special_tokens=False))
    return [question + reply for question, reply in zip(asked, replies, strict=True)]

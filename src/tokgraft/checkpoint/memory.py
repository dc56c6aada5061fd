"""Extend a transformers model that is already loaded."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from tokgraft import families
from tokgraft.checkpoint import settings, source
from tokgraft.checkpoint.calibration import calibrate
from tokgraft.checkpoint.folder import read_rows
from tokgraft.checkpoint.options import CheckpointOptions, Rule
from tokgraft.checkpoint.record import Calibration
from tokgraft.checkpoint.rows import Growth, rules
from tokgraft.checkpoint.tasks import Task, kind_of
from tokgraft.errors import TokgraftError


def extend(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    texts: Iterable[str] = (),
    heldout: Iterable[str] = (),
    protect: Iterable[str] = (),
    **options: Any,
) -> Calibration | None:
    """Fit the base model, in place, to the tokenizer that was built in `folder`.

    `options` are those of `checkpoint` in the config. `texts` are documents of the corpus: they refine the new
    rows, and `calibrate=True` trains on them and returns the bits per byte on `heldout` and `protect`.
    """
    try:
        chosen = CheckpointOptions(**options)
    except ValueError as error:
        raise TokgraftError(f"{error}.") from None
    if any(isinstance(each, str | Path) for each in (texts, heldout, protect)):
        raise TokgraftError("`texts`, `heldout` and `protect` each take a list of documents, not one string or path.")
    rows, tokenizer, corpus = read_rows(Path(folder)), families.load(Path(folder)), list(texts)
    config, name = model.config, type(model).__name__
    source.check_config(config.to_dict(), name)
    embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
    ends = [end for end in (embedding, head) if end is not None]
    if any(end.weight.is_meta or not end.weight.is_floating_point() for end in ends):
        raise TokgraftError(f"The embeddings or the head of this {name} are offloaded or quantised. Load them whole.")
    growth = Growth.of(tokenizer, rows, len(embedding.weight), chosen.multiple, corpus)
    settings.check_unextended(config.to_dict(), growth.first, name)
    tied = head is None or head.weight is embedding.weight
    if chosen.untie and not tied:
        raise TokgraftError(f"The head of this {name} is not tied to its embeddings. Remove `untie`.")
    if chosen.untie:
        source.check_untiable(config.to_dict(), name)
    if chosen.calibrate:
        Task.of(kind_of(config.to_dict(), name), tokenizer)
        if not corpus:
            raise TokgraftError("`calibrate` needs `texts`: pass some thousands of the corpus's documents.")
    input_rule, output_rule = rules(chosen, tied and not chosen.untie, source.is_causal(config.to_dict(), name))
    generation = getattr(model, "generation_config", None)
    parts = [(config.get_text_config(), False), *([(generation, True)] if generation else [])]
    changes = [settings.token_ids(part.to_dict(), tokenizer, rows, generation=flag) for part, flag in parts]

    # Nothing has changed so far, so a refusal leaves the model whole.
    if chosen.untie:
        head.weight = torch.nn.Parameter(head.weight.detach().clone(), head.weight.requires_grad)
        config.tie_word_embeddings = False
        getattr(model, "all_tied_weights_keys", {}).clear()  # transformers 5 would tie them again from this.
    _grow(model, growth, input_rule, output_rule)
    for (part, _), changed in zip(parts, changes, strict=True):
        for key, value in changed.items():
            setattr(part, key, value)
    setattr(config, settings.STAMP, len(tokenizer.tokens))
    if not chosen.calibrate:
        return None
    return calibrate(model, tokenizer, growth, chosen, corpus, {"heldout": list(heldout), "protected": list(protect)})


def _grow(model: Any, growth: Growth, input_rule: Rule, output_rule: Rule) -> None:
    model.resize_token_embeddings(growth.size, mean_resizing=False)
    embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
    filled = [(embedding.weight, input_rule)]
    if head is not None and head.weight is not embedding.weight:
        filled.append((head.weight, output_rule))
    for name, tensor in model.state_dict().items():
        if source.BIAS.search(name) and tensor.numel() == growth.size:
            filled.append((tensor.view(-1), output_rule))
    for tensor, rule in filled:
        tensor.data[growth.first :] = torch.from_numpy(growth.tail(tensor.detach().cpu().float().numpy(), rule))

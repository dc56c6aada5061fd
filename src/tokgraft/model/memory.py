"""Extend a transformers model that is already loaded."""

import copy
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import NEW
from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.model import trial
from tokgraft.model.architecture import SIZE_KEYS, Layout, Shape, check_config, is_main
from tokgraft.model.calibration.calibrate import calibrate
from tokgraft.model.config_ids import is_id_key
from tokgraft.model.edit import Edit, Model
from tokgraft.model.generation import renderer
from tokgraft.model.judgement import dropped
from tokgraft.model.material import Material
from tokgraft.model.record import Calibration


def extend(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    texts: Iterable[str] = (),
    heldout: Iterable[str] = (),
    protect: Iterable[str] = (),
    **options: Any,
) -> Calibration | None:
    """Fit the base model, in place, to the tokenizer that was built in `folder`. A refusal leaves it as it was.

    `options` are those of `checkpoint` in the config. `texts` are documents of the corpus: they refine the new
    rows, and `calibrate=True` trains on them and returns the bits per byte on `heldout` and `protect`.
    """
    try:
        chosen = CheckpointOptions(**options)
    except ValueError as error:
        raise TokgraftError(f"{error}.") from None
    if any(isinstance(each, str | Path) for each in (texts, heldout, protect)):
        raise TokgraftError("`texts`, `heldout` and `protect` each take a list of documents, not one string or path.")
    built, corpus = Artifact.load(Path(folder)), list(texts)
    if chosen.calibrate and not corpus:
        raise TokgraftError("`calibrate` needs `texts`: pass some thousands of the corpus's documents.")
    model = _unwrapped(model)
    with ExitStack() as undo:
        edit = fit(model, built, chosen, corpus, undo=undo)
        if chosen.calibrate:
            material = Material(corpus, {"heldout": list(heldout), "protected": list(protect)})
            result = calibrate(model, built, edit.growth, chosen, material, renderer(Path(folder)))[0]
        undo.pop_all()
    if chosen.calibrate and not result.kept:
        warnings.warn(dropped(result), stacklevel=2)
    return result if chosen.calibrate else None


def fit(
    model: Any,
    built: Artifact,
    options: CheckpointOptions,
    texts: Sequence[str],
    tokens: Sequence[str] = (),
    undo: ExitStack | None = None,
) -> Edit:
    """Edit a model whose own `tokens` may be known, and check it. `undo` gets the reversal of each change."""
    base, undo = replace(_describe(model), tokens=tokens), undo or ExitStack()
    edit = Edit.of(base, built, options, texts)
    _check_reloading(model, base, edit)
    if trial.compare(lambda: model, lambda: _apply(model, base, edit, undo), edit.growth, base.place).not_run:
        _apply(model, base, edit, undo)
    return edit


def _unwrapped(model: Any) -> Any:
    """Adapters and compilers put a module of their own around the model."""
    for module in model.modules() if isinstance(model, torch.nn.Module) else ():
        if isinstance(module, PreTrainedModel):
            return module
    raise TokgraftError(f"`extend` needs a transformers model, and got a {type(model).__name__}.")


def _describe(model: Any) -> Model:
    name, config, tensors = type(model).__name__, model.config.to_dict(), model.state_dict(keep_vars=True)
    place = f"The loaded {name}"
    check_config(config, place)
    try:
        ends = [getattr(end, "weight", None) for end in (model.get_input_embeddings(), model.get_output_embeddings())]
    except NotImplementedError:
        ends = [None, None]
    embeddings, heads = ([key for key, tensor in tensors.items() if tensor is end] for end in ends)
    if ends[0] is ends[1]:
        heads = [key for key in heads if model.get_submodule(key.rpartition(".")[0]) is model.get_output_embeddings()]
    layout = Layout.of(config, _shapes(model), place, embeddings, heads)
    if any(
        tensors[key].is_meta or not tensors[key].is_floating_point() or tensors[key].itemsize < 2
        for key in layout.names
    ):
        raise TokgraftError(f"The embeddings or the head of this {name} are offloaded or quantised. Load them whole.")
    tied = bool(layout.inputs) and all(tensors[k] is tensors[layout.inputs[0]] for k in layout.outputs if is_main(k))
    generation = getattr(model, "generation_config", None)
    return Model(place, name, config, generation.to_dict() if generation else None, layout, tied)


def _shapes(model: Any) -> dict[str, Shape]:
    return {name: tuple(each.shape) for name, each in model.state_dict().items() if isinstance(each, torch.Tensor)}


def _check_reloading(model: Any, base: Model, edit: Edit) -> None:
    """The tensors that the class resizes for the new config must be those that are resized here."""
    config = copy.deepcopy(model.config)
    config.dtype = model.dtype  # Saving a model leaves a string here.
    with torch.device("meta"):
        try:
            before = _shapes(type(model)(copy.deepcopy(config)))
        except TypeError:  # A class that needs more than its config is not loaded from that alone.
            return
        _configure(config, base.config, edit.config, ExitStack())
        after = _shapes(type(model)(config))
    held = _shapes(model)
    for name in held.keys() & before.keys():
        grows = name in edit.tensors and edit.growth.size != base.layout.rows
        if grows != (before[name] != after[name]):
            raise trial.refusal(base.place, f"{name} would not have the shape that its class gives it, {after[name]}")


def _apply(model: Any, base: Model, edit: Edit, undo: ExitStack) -> Any:
    """Tensors change in place, so that those that are tied stay so. Each change leaves its reversal with `undo`."""
    growth = edit.growth
    if edit.untie:
        head = model.get_output_embeddings()
        _set(head, "weight", torch.nn.Parameter(head.weight.detach().clone(), head.weight.requires_grad), undo)
        _set(model, "all_tied_weights_keys", {}, undo)  # transformers 5 would tie them again from this.
    tensors = model.state_dict(keep_vars=True)
    for tensor, rule in {id(tensors[name]): (tensors[name], rule) for name, rule in edit.tensors.items()}.values():
        old, shape = tensor.detach().squeeze(0), tensor.shape
        sources = torch.from_numpy(growth.sources(len(old))).to(old.device)
        rows = old[sources]
        rows[sources == NEW] = torch.from_numpy(growth.made(old.cpu().float().numpy(), rule)).to(old)
        undo.callback(setattr, tensor, "grad", tensor.grad)
        tensor.grad = None
        # Outputs that the caller still holds tie the gradient to the old shape. A change of dtype cuts that tie.
        _set(tensor, "data", old.new_empty(0, dtype=torch.half if old.dtype != torch.half else torch.float), undo)
        _set(tensor, "data", rows if shape == old.shape else rows[None], undo)
    lengths = {name.rpartition(".")[0]: len(tensors[name].squeeze(0)) for name in edit.tensors}
    places = {id: growth.place(id) for id in base.used_ids}
    for name, module in model.named_modules():
        # Modules keep copies of the config's sizes and ids. The ids of another table, as of positions, are its own.
        of_tokens = name in lengths or not isinstance(module, torch.nn.Embedding)
        for key, value in [(key, value) for key, value in vars(module).items() if type(value) is int]:
            if key in ("num_embeddings", "out_features") and name in lengths and value >= growth.held:
                _set(module, key, lengths[name], undo)
            elif key in SIZE_KEYS and value == growth.held:
                _set(module, key, growth.size, undo)
            elif of_tokens and is_id_key(key) and places.get(value) is not None:
                _set(module, key, places[value], undo)
    _configure(model.config, base.config, edit.config, undo)
    if base.generation and edit.generation:
        _configure(model.generation_config, base.generation, edit.generation, undo)
    return model


def _configure(config: Any, old: Json, new: Json, undo: ExitStack) -> None:
    for key, value in new.items():
        if value != old.get(key) and hasattr(getattr(config, key, None), "to_dict"):
            _configure(getattr(config, key), old[key], value, undo)
        elif value != old.get(key):
            _set(config, key, value, undo)


def _set(owner: Any, key: str, value: Any, undo: ExitStack) -> None:
    if hasattr(owner, key):
        undo.callback(setattr, owner, key, getattr(owner, key))
    else:
        undo.callback(delattr, owner, key)
    setattr(owner, key, value)

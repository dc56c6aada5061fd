"""Run the base and the extended model in their own class, and compare them. Needs torch."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from tokgraft.errors import TokgraftError, first_line
from tokgraft.model.architecture import TRAITS, Traits, is_quantised
from tokgraft.model.init_rows import Growth
from tokgraft.model.record import RUNNING, Checks
from tokgraft.model.safetensors_io import Array
from tokgraft.model.source import ModelFiles

log = logging.getLogger("tokgraft")

_TOLERANCE = 8
"""In units of the last place. A matrix of another size may be summed in another order."""


def load(folder: Path, class_name: str, fallback: str = "AutoModel", dtype: Any = "auto") -> Any:
    """Tensors that the files lack are drawn with one seed."""
    transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    loader = getattr(transformers, class_name, None) or getattr(transformers, fallback)
    torch.manual_seed(0)
    return loader.from_pretrained(folder, dtype=dtype, use_safetensors=True, trust_remote_code=False)


def load_base(source: ModelFiles) -> Any:
    """A config that describes far more than the files hold would fill the memory with random tensors."""
    name, config = (
        source.model.class_name,
        transformers.AutoConfig.from_pretrained(source.folder, trust_remote_code=False),
    )
    with torch.device("meta"):
        described = getattr(transformers, name, transformers.AutoModel.from_config)(config).num_parameters()
    if not is_quantised(source.model.config) and described > 2 * sum(
        math.prod(tensor.shape) for tensor in source.tensors.values()
    ):
        raise LookupError("Most of the model's tensors are missing.")
    return load(source.folder, name)


def compare(base: Callable[[], Any], extended: Callable[[], Any], growth: Growth, place: str) -> Checks:
    """Whatever the base can do, the result must.

    They are made one after the other, so one may become the other. If the base does not run, no result is made.
    """
    kept, sources = growth.kept_ids(), growth.sources(growth.held)
    new = [row.id for row in (*growth.rows[:1], *growth.rows[-1:])]
    parts = kept[np.isin(sources[kept], [id for row in growth.rows[:2] for id in row.base_ids])][:4]
    shown = np.concatenate([parts, kept[np.arange(1, 5) * len(kept) // 5]])
    try:
        before = _outputs(base(), sources[shown].tolist(), growth.held, sources[kept])
    except Exception as error:  # transformers raises every kind.
        log.debug("The base does not run: %s", error)
        return Checks([], dict.fromkeys(RUNNING, f"the base does not run on ids alone here ({type(error).__name__})"))
    try:
        model = extended()
        after = _outputs(model, shown.tolist(), growth.size, kept)
        with_new = _outputs(model, shown.tolist() + new, growth.size, np.arange(growth.size))
    except Exception as error:
        reason = first_line(error)
        raise refusal(place, f"it fails to load or to run ({type(error).__name__}: {reason})") from None
    if not with_new.isfinite().all() and before.isfinite().all():
        raise refusal(place, "its outputs for a new token are not finite")
    expected, found = (each.float().nan_to_num(0, 0, 0) for each in (before, after))
    slack = max(_TOLERANCE * torch.finfo(model.dtype).eps, 1e-3) * expected.abs().max().item()
    if expected.shape != found.shape or not torch.allclose(found, expected, rtol=0, atol=slack):
        raise refusal(place, "its outputs for text without new tokens differ from the base's")
    return Checks(list(RUNNING), {})


def refusal(place: str, reason: str) -> TokgraftError:
    return TokgraftError(
        f"{place} has a layout that tokgraft can't extend: with the new rows, {reason}. Nothing was changed. "
        "Extend it yourself with mapping.json."
    )


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Switch dropout off, and leave each module afterwards in the mode that it had."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


def _outputs(model: Any, ids: list[int], rows: int, tokens: Array) -> torch.Tensor:
    """The logits of `tokens`, among the model's `rows`. A model without such a head gives all of its first output."""
    shown = torch.tensor([ids], device=model.device)
    decoder = {"decoder_input_ids": shown} if getattr(model.config, "is_encoder_decoder", False) else {}
    sound = _sound(model)
    inputs = {"input_ids": shown} if sound is None else {"input_features": sound}
    with evaluating(model), torch.no_grad():
        outputs = model(**inputs, **decoder, return_dict=True)
    name, output = next(iter(outputs.items())) if sound is None else ("logits", outputs.logits)
    found: torch.Tensor = output.cpu()
    if sound is not None:  # TDT's durations follow the tokens.
        return torch.cat([found[..., tokens], found[..., rows:]], -1)
    return found[..., tokens] if name.endswith("logits") and found.shape[-1] == rows else found


def _sound(model: Any) -> torch.Tensor | None:
    """Seeded noise in place of a spectrogram, for Whisper and Parakeet."""
    config = model.config
    known = TRAITS.get(config.model_type, Traits())
    if known.has_timestamps:
        shape = config.num_mel_bins, 2 * config.max_source_positions
    elif known.has_blank:
        shape = 64, config.encoder_config.num_mel_bins
    else:
        return None
    return torch.randn(1, *shape, generator=torch.Generator().manual_seed(0)).to(model.device, model.dtype)

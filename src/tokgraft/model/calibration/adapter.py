"""A low-rank change to the model's layers. No embedding alone can do all that its parts did together."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D

_RANK = 8
_DOWN_RATE, _UP_RATE = 1.7, 6.7e-4
"""The first is divided by the model's width, and the second is relative to a layer's gain."""


class Adapter(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any, chance: torch.Generator) -> None:
        super().__init__()
        self._transposed = isinstance(layer, Conv1D)
        weight = layer.weight.detach()
        outputs, inputs = weight.T.shape if self._transposed else weight.shape
        self._gain = weight.float().norm().item() / outputs**0.5
        self.down = torch.nn.Parameter((torch.randn(inputs, _RANK, generator=chance) / inputs**0.5).to(weight.device))
        self.up = torch.nn.Parameter(self.down.new_zeros(_RANK, outputs))

    def rates(self, width: int) -> list[tuple[Tensor, float]]:
        return [(self.down, _DOWN_RATE / width), (self.up, _UP_RATE)]

    def hook(self, _: Any, given: tuple[Tensor, ...], output: Tensor) -> Tensor:
        return output + given[0] @ self.down.to(given[0].dtype) @ (self._gain * self.up).to(given[0].dtype)

    def factors(self) -> dict[str, Tensor]:
        """Their product is the change of the layer's weight."""
        left, right = self.down, self._gain * self.up
        return {"left": left, "right": right} if self._transposed else {"left": right.T, "right": left.T}


def layers_of(model: Any) -> Any:
    """The layers that read text: of a language model, or of an encoder that has no decoder."""
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    owner = model.get_decoder() if model.can_generate() else model
    return next((each for each in owner.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == count), [])


def adaptable(model: Any, editable: Callable[[Tensor], bool]) -> list[Any]:
    found = (each for layer in layers_of(model) for each in layer.modules())
    return [each for each in found if type(each) in (torch.nn.Linear, Conv1D) and editable(each.weight)]

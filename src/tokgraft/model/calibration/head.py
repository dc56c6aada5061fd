"""The head's rows of the learned tokens and their first parts, while they are trained."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from tokgraft.model.calibration.choices import Choices

_OWN_RATE, _BIAS_RATE, _MAP_RATE = 1.0, 0.3, 0.0005


class TiedHead(torch.nn.Module):  # type: ignore[misc]
    """It has the rows of the embeddings, and nothing of its own to train."""

    def __init__(self, layer: torch.nn.Linear, scale: float, choices: Choices) -> None:
        """The model multiplies the logits of `layer` by `scale`."""
        super().__init__()
        self.scale, self.choices, self.old = (
            scale,
            choices,
            layer.weight.data[choices.candidates].to(choices.uses.device),
        )
        bias = self.old.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias.data.to(self.old.device)
        self.old_bias, self.new_bias = (
            bias[choices.candidates].float(),
            bias[choices.members[: choices.learned]].float(),
        )

    def logits(self, states: Tensor) -> Tensor:
        """Of the candidates."""
        return self.scale * ((states.to(self.old) @ self.old.T).float() + self.old_bias)

    def offsets(self, states: Tensor, logits: Tensor, rows: Tensor) -> Tensor:
        """Of the members, each from the logit that its first part had."""
        groups = self.choices.groups
        new = self.scale * (states.float() @ rows.T + self.new_bias) - logits[:, groups[: len(rows)]]
        return pad(new, (0, len(groups) - len(rows)))


class OwnHead(TiedHead):
    """A member's row is its first part's, plus an offset that starts from its share of its group in the corpus.

    The offsets are trained on whitened states, in which all directions learn alike.
    """

    def __init__(self, layer: torch.nn.Linear, scale: float, choices: Choices, sample: Tensor, frozen: bool) -> None:
        """`sample` holds some of the teacher's states. A `frozen` head keeps the rows of the first parts."""
        super().__init__(layer, scale, choices)
        sample, width, uses = sample.float(), sample.shape[1], choices.uses
        values, vectors = torch.linalg.eigh(sample.T @ sample / len(sample))
        values = values.clamp_min(0) + 0.1 * values.median().clamp_min(1e-3 * values.mean())
        self.whitening = vectors * (values * width).rsqrt()
        # Few heads have a bias. This direction stands in for one, since its product with any state is about 1.
        self.constant = vectors / values @ (sample.mean(0) @ vectors)
        learned = torch.arange(len(uses), device=uses.device) < choices.learned
        self.trained = learned | (not frozen)
        self.seconds = (
            normalize(self.old[choices.seconds].float() - self.old.float().mean(0)) * learned[:, None] * width**0.5
        )
        totals = torch.zeros_like(uses).index_add(0, choices.groups, uses)[choices.groups]
        self.bias = torch.nn.Parameter((uses / totals).log() * self.trained)
        self.own = torch.nn.Parameter(sample.new_zeros(len(uses), width))
        self.map = torch.nn.Parameter(sample.new_zeros(width, width))
        """Shared by all rows: what a state says about the second part to come."""
        self.squares = torch.nn.Buffer(sample.new_ones(2, len(uses)))

    def rates(self) -> list[tuple[Tensor, float]]:
        return [(self.map, _MAP_RATE)]

    def offsets(self, states: Tensor, logits: Tensor, rows: Tensor) -> Tensor:
        white, constant = states.float() @ self.whitening, states.float() @ self.constant
        return white @ self.own.T + white @ self.map @ self.seconds.T + constant[:, None] * self.bias

    @torch.no_grad()
    def learn(self, examples: float, rate: float) -> None:
        """AdaGrad with one rate for each row. The gradients are means over so many `examples`."""
        for squares, values, size in zip(self.squares, (self.own, self.bias), (_OWN_RATE, _BIAS_RATE), strict=True):
            gradient = examples * values.grad.reshape(len(values), -1)
            squares += gradient.square().sum(1)
            values -= (size * rate * gradient * (self.trained * squares.rsqrt())[:, None]).view_as(values)

    def changes(self, layer: torch.nn.Linear, kept: list[int]) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
        """A barred token gets the mean row and the lowest bias, with which it never wins."""
        choices, ids = self.choices, torch.tensor(self.choices.members, device=self.old.device)
        offsets = (self.own + self.seconds @ self.map.T) @ self.whitening.T + self.bias[:, None] * self.constant
        rows = self.old[choices.groups].float() + offsets / self.scale
        rows[choices.barred] = layer.weight[kept].mean(0, dtype=torch.float32).to(rows)
        yield layer.weight, {"ids": ids[self.trained].cpu(), "rows": rows[self.trained]}
        if layer.bias is not None:
            biases = torch.where(choices.barred, layer.bias[kept].min().item(), self.old_bias[choices.groups])
            yield layer.bias, {"ids": ids[: choices.learned].cpu(), "rows": biases[: choices.learned]}

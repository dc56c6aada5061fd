"""The embeddings of the learned tokens, while they are trained."""

import torch
from torch import Tensor

from tokgraft.model.calibration.learned import LearnedTokens

_OWN_RATE = 0.15
"""A row's first step, as a share of an old row's length. So the rates suit any model."""
_MAP_RATE, _GAIN_RATE = 0.15, 0.02
_MEMORY = 0.9
"""What is left of a row's past gradients each time that its token comes up."""
_REFRESH = 8
"""Steps between two updates of the preconditioner."""


class InputRows(torch.nn.Module):  # type: ignore[misc]
    """Most tokens come up only a few times, so a row's change is its own plus a function of its parts that all share.

    A row moves only when it has a gradient, and all rows share one preconditioner: the model answers far more to
    some directions than to others.
    """

    def __init__(self, weight: Tensor, learned: LearnedTokens, kept: list[int]) -> None:
        super().__init__()
        old, width = weight.detach(), weight.shape[1]
        sample = old[kept[:: 1 + len(kept) // 8192]].float()
        centre = sample.mean(0)
        self.length = (sample - centre).norm(dim=1).mean()
        self.start = old[learned.ids].float()
        picks = [[parts[at % len(parts)] for parts in learned.parts.values()] for at in (0, -2, -1)]
        self.parts = torch.stack([old[ids].float() - centre for ids in picks], 1)
        self.maps = torch.nn.Parameter(self.start.new_zeros(3 * width + 1, width))
        self.gains = torch.nn.Parameter(self.start.new_zeros(3))
        self.own = torch.nn.Buffer(torch.zeros_like(self.start))
        self.squares = torch.nn.Buffer(self.start.new_zeros(len(self.start)))
        self.spread = torch.nn.Buffer(self.start.new_zeros(width, width))
        self.preconditioner = torch.nn.Buffer(torch.eye(width, device=old.device))

    def rates(self) -> list[tuple[Tensor, float]]:
        return [(self.maps, _MAP_RATE / self.maps.shape[1]), (self.gains, _GAIN_RATE)]

    @torch.no_grad()
    def forward(self, which: Tensor) -> Tensor:
        shared = self._features(which) @ self.maps + self.gains @ self.parts[which]
        return self.start[which] + self.own[which] + shared

    def forget(self) -> None:
        """Another loss has gradients of another size."""
        self.squares.zero_()
        self.spread.zero_()

    @torch.no_grad()
    def learn(self, which: Tensor, gradient: Tensor, read: Tensor, rate: float, step: int) -> None:
        """Move the rows `which`, and leave the shared parameters their gradients. Some of the tokens were `read`."""
        directions = torch.nn.functional.normalize(gradient[read], eps=1e-20)
        self.spread.mul_(0.98).addmm_(directions.T, directions)
        if step % _REFRESH == _REFRESH // 2 and self.spread.any():
            values, vectors = torch.linalg.eigh(self.spread)
            self.preconditioner.copy_(vectors * (values / values.mean() + 0.1).rsqrt() @ vectors.T)
        self.gains.grad = torch.einsum("npd,nd->p", self.parts[which], gradient)
        gradient = gradient @ self.preconditioner
        squares = gradient.square().sum(1)
        self.squares[which] = self.squares[which] * torch.where(read, _MEMORY, 1) + squares
        # A tied head gives every row a faint gradient, which must not make a full step.
        floor = 1e-30 + ~read * squares.sum() / max(int(read.sum()), 1) / 4
        steps = gradient * (self.squares[which] + floor).rsqrt()[:, None]
        self.own[which] -= _OWN_RATE * rate * self.length * steps
        self.maps.grad = self._features(which).T @ steps

    def _features(self, which: Tensor) -> Tensor:
        return torch.cat([self.parts[which].flatten(1), self.length.expand(len(which), 1) / 2], 1)

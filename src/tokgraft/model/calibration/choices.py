"""What a model that writes learned tokens has to choose, and the loss of its choices.

It chooses in three stages: the first part; then a second part, or none; then one of the tokens that begin with both.
The teacher knows how likely the first two are. Only the text tells the third.
"""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import kl_div, normalize, pad

from tokgraft.model.calibration.learned import LearnedTokens
from tokgraft.model.calibration.lessons import Lessons

_CANDIDATES = 6000
"""Old tokens beside the first parts. The whole vocabulary would cost as much as the layers, and teach little more."""
_EAGERNESS = 3
"""By so much, the odds of going on to a second part exceed the teacher's. A model that stops after the first part
often writes the second anyway, in a step of its own."""
_NEVER = -1e4


class Choices(torch.nn.Module):  # type: ignore[misc]
    """The *members* are the learned tokens, then their first parts. A *group* is all that have one first part."""

    def __init__(self, learned: LearnedTokens, lessons: Lessons, kept: list[int], device: torch.device) -> None:
        super().__init__()
        firsts = sorted({parts[0] for parts in learned.parts.values()})
        self.learned, self.members = len(learned.ids), [*learned.ids, *firsts]
        openings = [tuple(parts[:2]) for parts in learned.spell(self.members)]
        needed = dict.fromkeys([*firsts, *(opening[-1] for opening in openings)])
        others = sorted(set(kept) - needed.keys(), key=lambda id: (-lessons.counts[id], id))
        self.candidates = [*needed, *others[:_CANDIDATES]]
        """The old tokens whose logits are computed, first parts first."""
        places = {id: at for at, id in enumerate(self.candidates)}
        pairs = {opening: at for at, opening in enumerate(dict.fromkeys([*((id,) for id in firsts), *openings]))}
        self.groups = torch.tensor([places[opening[0]] for opening in openings], device=device)
        self.seconds = torch.tensor([places[opening[-1]] for opening in openings], device=device)
        self.uses = torch.tensor(lessons.counts[self.members] + 0.5, dtype=torch.float, device=device)
        self.barred = torch.nn.Buffer(torch.zeros_like(self.groups, dtype=torch.bool))
        self._firsts = len(firsts)
        self._places = torch.full((len(lessons.counts),), -1, device=device)
        self._places[self.members] = torch.arange(len(self.members), device=device)
        self._pairs = torch.tensor([pairs[opening] for opening in openings], device=device)
        self._pair_groups = torch.tensor([places[opening[0]] for opening in pairs], device=device)
        self._pair_seconds = torch.tensor([places[opening[-1]] for opening in pairs], device=device)
        apart = _apart(lessons.stream, learned)
        self._apart = self.uses.new_tensor([apart[opening] for opening in pairs])

    def loss(self, logits: Tensor, offsets: Tensor, ids: Tensor, expected: Tensor, following: Tensor | None) -> Tensor:
        """Nats, summed over some places at which the text has `ids`.

        `logits` are the student's of the candidates, and `offsets` each member's distance from its first part's.
        `expected` are the teacher's logits, and `following` its logits after the first part of each id.
        """
        offsets = offsets.masked_fill(self.barred, _NEVER)
        pairs = _merged(offsets, self._pairs, len(self._apart))
        groups = _merged(pairs, self._pair_groups, self._firsts)
        grouped = logits + pad(groups, (0, logits.shape[1] - self._firsts))
        loss = kl_div(grouped.log_softmax(1), expected.log_softmax(1), reduction="sum", log_target=True)

        members = self._places[ids]
        at, members = (members >= 0).nonzero()[:, 0], members[members >= 0]
        members = torch.where(self.barred[members], self.learned + self.groups[members], members)
        group, chosen = self.groups[members], offsets[at, members]
        if following is None:
            return loss - (chosen - groups[at, group]).sum()
        inside = self._pair_groups == group[:, None]
        shares = (pairs[at] - groups[at, group][:, None]).masked_fill(~inside, _NEVER)
        taught = self._taught_pairs(following[at], inside, group)
        # The second term is the divergence the other way round, in which a guess that the teacher rejects is dear.
        second = -taught * shares.clamp_min(-30) + shares.exp() * (shares - (taught + 1e-3).log())
        return loss + second.sum() - (chosen - pairs[at, self._pairs[members]]).sum()

    def _taught_pairs(self, following: Tensor, inside: Tensor, group: Tensor) -> Tensor:
        """How likely the teacher finds each second part, and how often the tokenizer then joins it to the first."""
        joined = torch.zeros_like(self._apart).index_add(0, self._pairs, self.uses * ~self.barred)
        taught = following.softmax(1)[:, self._pair_seconds] * (joined / (joined + self._apart + 1e-9)) * inside
        taught[:, : self._firsts] = 0
        alone = (1 - taught.sum(1, keepdim=True)).clamp_min(1e-6) / _EAGERNESS
        return normalize(taught.scatter(1, group[:, None], alone), p=1)


def _merged(logits: Tensor, sets: Tensor, count: int) -> Tensor:
    """The logit of each of `count` sets. `sets` says to which each column belongs."""
    sets, empty = sets.expand_as(logits), logits.new_zeros(len(logits), count)
    highest = empty.scatter_reduce(1, sets, logits.detach(), "amax", include_self=False)
    return highest + empty.scatter_add(1, sets, (logits - highest.gather(1, sets)).exp()).log()


def _apart(stream: np.typing.NDArray[np.int64], learned: LearnedTokens) -> Counter[tuple[int, ...]]:
    """How often an old token is followed by another, alone or as the first part of a learned one."""
    parts = learned.spell(ids := stream.tolist())
    return Counter((id, after[0]) for id, after in zip(ids, parts[1:], strict=False))

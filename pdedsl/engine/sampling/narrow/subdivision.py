"""A density on nested boxes of a region's unit cube, which puts points on narrow features at every scale."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.runtime.random_numbers import Random


@dataclass(frozen=True)
class Subdivision:
    """Binary trees of boxes, some of which are drawn from. In double precision, whatever the solve's dtype."""

    roots: list[int]
    axes: Tensor  # (node,) along which it is cut
    cuts: Tensor
    children: Tensor  # (node, 2), and -1 where there is none
    log_densities: Tensor  # what each node adds to the density
    log_shared_densities: Tensor  # the same, over the number of boxes that it stands for

    # Of the nodes that are drawn from.
    low: Tensor
    high: Tensor
    shares: Tensor

    def in_full(self) -> "Subdivision":
        """Its points also count for the boxes that were left out, and so a few times over where others see those."""
        return replace(self, log_densities=self.log_shared_densities)

    def sample(self, count: int, random: Random) -> Tensor:
        boxes = random.choice(self.shares, count)
        return (
            self.low[boxes].lerp(self.high[boxes], random.uniform(count, self.low.shape[1]).double()).to(random.dtype)
        )

    def log_density(self, cube: Tensor) -> Tensor:
        total = self.cuts.new_full((len(cube),), -torch.inf)
        for root in self.roots:
            rows = torch.arange(len(cube), device=cube.device)
            nodes = torch.full_like(rows, root)
            while len(rows):
                total[rows] = total[rows].logaddexp(self.log_densities[nodes])
                nodes = self.children[nodes, (cube[rows, self.axes[nodes]] > self.cuts[nodes]).long()]
                deeper = (nodes >= 0).nonzero().flatten()
                rows, nodes = rows[deeper], nodes[deeper]
        return total.to(cube.dtype)

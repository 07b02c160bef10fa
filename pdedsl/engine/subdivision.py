"""A density on nested boxes of a region's unit cube, which puts points on narrow features at every scale."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.randomness import Random


@dataclass(frozen=True)
class Subdivision:
    """Binary trees of boxes, some of which are drawn from. In double precision, whatever the solve's dtype."""

    roots: list[int]
    axes: Tensor  # (node,) along which it is cut
    cuts: Tensor
    children: Tensor  # (node, 2), and -1 where there is none
    # What each node adds to the density. One that stands for many like it adds less, so that its points count for all.
    log_densities: Tensor
    # Of the nodes that are drawn from.
    low: Tensor
    high: Tensor
    shares: Tensor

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

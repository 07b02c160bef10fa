"""The density that candidate points are drawn from: uniform, mixed with KRnet flows, on a region's unit cube."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.krnet import Flow, normal_log_density
from pdedsl.engine.randomness import Random
from pdedsl.geometry import Region
from pdedsl.geometry.region import concatenate

_UNIFORM_SHARE = 0.3
# Each flow's Gaussian is a ladder of narrower and wider ones, with these shares. The narrow rungs reach the top of a
# peak, which in high dimension a flow's own shell of samples misses; the wide ones bridge the gap to uniform points.
_SHARES = {-3: 0.03, -2: 0.05, -1: 0.1, 0: 0.4, 1: 0.2, 2: 0.1, 3: 0.07, 4: 0.05}

_MOST_DRAWS = 4_000_000
_MOST_ENTRIES_A_ROUND = 4_000_000


def _deviations(dimension: int) -> dict[float, float]:
    """Spaced so that neighbouring rungs overlap."""
    return {math.exp(1.3 * rung / math.sqrt(max(dimension, 1))): share for rung, share in _SHARES.items()}


@dataclass(frozen=True)
class Draw:
    """Points of a region, with the importance weights that turn sums over them into means over the region."""

    cube: Tensor
    points: Tensor
    normals: Tensor | None
    log_weights: Tensor
    is_uniform: Tensor  # whether the point came from the mixture's uniform part
    acceptance: float


@dataclass(frozen=True)
class Proposal:
    region: Region
    flows: tuple[Flow, ...] = ()

    def draw(self, count: int, random: Random) -> Draw:
        """About `count` points; fewer, or none, from a region that rejects nearly all."""
        dimension = self.region.cube_dimension
        count = count if dimension else 1
        cubes, placements, flags = [], [], []
        drawn = accepted = 0
        while accepted < 0.7 * count and drawn < (_MOST_DRAWS + count if dimension else 1):
            wanted = math.ceil((count - accepted) * (drawn + 1) / (accepted + 1))
            cube, is_uniform = self._sample(min(wanted, _MOST_ENTRIES_A_ROUND // max(dimension, 4)), random)
            # A flow's support is a little wider than the cube.
            within = ((cube > 0) & (cube < 1)).all(-1)
            placed = self.region.place(cube[within])
            cubes.append(cube[within][placed.accepted])
            flags.append(is_uniform[within][placed.accepted])
            placements.append(placed.rows(placed.accepted))
            drawn, accepted = drawn + len(cube), accepted + len(cubes[-1])
        cube, placed = torch.cat(cubes), concatenate(placements)
        log_weights = torch.log_softmax(placed.log_measure - self._log_density(cube), 0)
        return Draw(cube, placed.points, placed.normals, log_weights, torch.cat(flags), accepted / drawn)

    def _sample(self, count: int, random: Random) -> tuple[Tensor, Tensor]:
        dimension = self.region.cube_dimension
        each = int(count * (1 - _UNIFORM_SHARE) / len(self.flows)) if self.flows else 0
        parts = [random.uniform(count - each * len(self.flows), dimension)]
        deviations, shares = parts[0].new_tensor([list(_deviations(dimension)), list(_SHARES.values())])
        for flow in self.flows if each else ():
            parts.append(flow.inverse(random.normal(each, dimension) * deviations[random.choice(shares, each), None]))
        return torch.cat(parts), torch.arange(count, device=random.device) < len(parts[0])

    def _log_density(self, cube: Tensor) -> Tensor:
        components = [cube.new_full((len(cube),), math.log(_UNIFORM_SHARE))]
        for flow in self.flows:
            z, log_determinant = flow.forward(cube)
            squared_norm = z.square().sum(-1)
            for deviation, share in _deviations(flow.dimension).items():
                log_share = math.log(share * (1 - _UNIFORM_SHARE) / len(self.flows))
                components.append(
                    normal_log_density(squared_norm, flow.dimension, deviation) + log_determinant + log_share
                )
        return torch.stack(components).logsumexp(0)

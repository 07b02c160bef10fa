"""The density that candidate points are drawn from, on a region's unit cube: uniform, mixed with others.

Those are KRnet flows, boxes on the narrow features of the data, and points about the centres that volume hides.
"""

import math
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import Flow, normal_log_density
from pdedsl.engine.sampling.middle import Middle
from pdedsl.engine.sampling.narrow.subdivision import Subdivision
from pdedsl.problem.geometry import Region
from pdedsl.problem.geometry.region import concatenate

_SUBDIVISION_SHARE, _MIDDLE_SHARE = 0.15, 0.2
_MOST_FOR_BOXES = 4  # dimensions; beyond, boxes fit a peak far worse than a flow does, and get a third of that share
_UNIFORM_SHARE = 0.3  # of the rest, if there are flows
# Each flow's Gaussian is a ladder of narrower and wider ones, with these shares. The narrow rungs reach the top of a
# peak, which in high dimension a flow's own shell of samples misses; the wide ones bridge the gap to uniform points.
_SHARES = {-3: 0.03, -2: 0.05, -1: 0.1, 0: 0.4, 1: 0.2, 2: 0.1, 3: 0.07, 4: 0.05}

_FACE_SHARE = 0.15  # of the uniform points
_CROWDING = 6

_MOST_DRAWS = 4_000_000
_MOST_ENTRIES_A_ROUND = 4_000_000


@cache
def _ladder(dimension: int, device: torch.device, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """The rungs' deviations, spaced so that neighbours overlap, and their shares."""
    deviations = [math.exp(1.3 * rung / math.sqrt(dimension)) for rung in _SHARES]
    return torch.tensor([deviations, list(_SHARES.values())], device=device, dtype=dtype).unbind()


@dataclass(frozen=True)
class Draw:
    """Points of a region, with the importance weights that turn sums over them into means over the region."""

    cube: Tensor
    points: Tensor
    normals: Tensor | None
    log_weights: Tensor
    acceptance: float
    # Log-weights for the region's own measure, and then for any under which its middle or its small parts count.
    log_measures: tuple[Tensor, ...]
    measured: Tensor | None = None  # the values of a table

    def blended(self, log_factor: float) -> "Draw":
        """Weighted by the first measure plus a factor times the second."""
        if len(self.log_measures) == 1:
            return self
        return replace(
            self, log_weights=self.log_measures[0].logaddexp(self.log_measures[1] + log_factor).log_softmax(0)
        )


@dataclass(frozen=True)
class Proposal:
    region: Region
    flows: tuple[Flow, ...] = ()
    # Faces of the cube, as (axis, 0 or 1), that some of the uniform points crowd towards. Where no condition holds, as
    # at the last time, a unit that switches on just beyond the outermost points would otherwise go unnoticed.
    open_faces: tuple[tuple[int, int], ...] = ()
    subdivisions: tuple[Subdivision, ...] = ()
    middle: Middle | None = None

    def draw(self, count: int, random: Random) -> Draw:
        """About `count` points; fewer, or none, from a region that rejects nearly all."""
        dimension = self.region.cube_dimension
        count = count if dimension else self.region.fixed_count
        cubes, placements = [], []
        drawn = accepted = 0
        while accepted < 0.7 * count and drawn < (_MOST_DRAWS + count if dimension else 1):
            wanted = math.ceil((count - accepted) * (drawn + 1) / (accepted + 1))
            cube = self._sample(min(wanted, _MOST_ENTRIES_A_ROUND // max(dimension, 4)), random)
            # A flow's support is a little wider than the cube.
            within = cube[((cube > 0) & (cube < 1)).all(-1)]
            placed = self.region.place(within)
            kept = placed.accepted.nonzero().flatten()
            cubes.append(within[kept])
            placements.append(placed.rows(kept))
            drawn, accepted = drawn + len(cube), accepted + len(cubes[-1])
        cube, placed = torch.cat(cubes), concatenate(placements)
        measures, log_density = [placed.log_measure], self._log_density(cube)
        for subdivision in self.subdivisions:
            log_density = log_density.logaddexp(subdivision.log_density(cube) + math.log(self._subdivision_share))
        if self.middle:
            from_the_middle, drawn_there = self.middle.log_densities(cube)
            measures.append(from_the_middle)
            log_density = log_density.logaddexp(drawn_there + math.log(_MIDDLE_SHARE))
        elif (placed.log_measure != placed.log_measure[:1]).any():
            measures.append(torch.zeros_like(log_density))  # the cube's, of which each part of a boundary has its share
        log_measures = tuple((measure - log_density).log_softmax(0) for measure in measures)
        return Draw(
            cube, placed.points, placed.normals, log_measures[0], accepted / drawn, log_measures, placed.measured
        )

    @property
    def _subdivision_share(self) -> float:
        return _SUBDIVISION_SHARE / (1 if self.region.cube_dimension <= _MOST_FOR_BOXES else 3)

    @property
    def _others(self) -> list[tuple[Subdivision | Middle, float]]:
        parts = *((each, self._subdivision_share) for each in self.subdivisions), (self.middle, _MIDDLE_SHARE)
        return [(part, share) for part, share in parts if part]

    def _sample(self, count: int, random: Random) -> Tensor:
        dimension = self.region.cube_dimension
        others = [part.sample(math.ceil(share * count), random) for part, share in self._others]
        count = max(0, count - sum(map(len, others)))
        each = int(count * (1 - _UNIFORM_SHARE) / len(self.flows)) if self.flows else 0
        parts = [random.uniform(count - each * len(self.flows), dimension), *others]
        crowded = int(_FACE_SHARE * len(parts[0]) / len(self.open_faces)) if self.open_faces else 0
        for index, (axis, side) in enumerate(self.open_faces):
            along = parts[0][index * crowded : (index + 1) * crowded, axis]
            along.copy_((side - along**_CROWDING).abs())
        for flow in self.flows if each else ():
            deviations, shares = _ladder(dimension, random.device, random.dtype)
            parts.append(flow.inverse(random.normal(each, dimension) * deviations[random.choice(shares, each), None]))
        return torch.cat(parts)

    def _log_density(self, cube: Tensor) -> Tensor:
        """Of the uniform points and the flows."""
        components = [cube.new_full((len(cube),), math.log(_UNIFORM_SHARE) if self.flows else 0.0)]
        if self.open_faces:
            distances = torch.stack([(side - cube[:, axis]).abs() for axis, side in self.open_faces])
            crowding = (distances ** (1 / _CROWDING - 1)).mean(0) / _CROWDING
            components[0] += (1 - _FACE_SHARE + _FACE_SHARE * crowding).log()
        for flow in self.flows:
            z, log_determinant = flow.forward(cube)
            deviations, shares = _ladder(flow.dimension, cube.device, cube.dtype)
            rungs = normal_log_density(z.square().sum(-1) / deviations[:, None] ** 2, flow.dimension)
            rungs += (shares * (1 - _UNIFORM_SHARE) / len(self.flows)).log()[:, None]
            rungs -= flow.dimension * deviations.log()[:, None]
            components.append(rungs.logsumexp(0) + log_determinant)
        return torch.stack(components).logsumexp(0) + math.log1p(-sum(share for _, share in self._others))


class FlowProposal(Proposal):
    """The first flow alone."""

    def _sample(self, count: int, random: Random) -> Tensor:
        return self.flows[0].inverse(random.normal(count, self.region.cube_dimension))

    def _log_density(self, cube: Tensor) -> Tensor:
        return self.flows[0].log_density(cube)


class SobolProposal(Proposal):
    """Uniform, and more evenly spread than by chance."""

    def _sample(self, count: int, random: Random) -> Tensor:
        if not self.region.cube_dimension:
            return super()._sample(count, random)
        return sobol_points(count, self.region.cube_dimension, random.fresh_seed()).to(random.device, random.dtype)


class ChebyshevProposal(SobolProposal):
    """Crowded towards the cube's faces, as a fit by polynomials needs."""

    def _sample(self, count: int, random: Random) -> Tensor:
        return (math.pi / 2 * super()._sample(count, random)).sin().square()

    def _log_density(self, cube: Tensor) -> Tensor:
        return -(math.pi * (cube * (1 - cube)).sqrt()).log().sum(-1)


def sobol_points(count: int, dimension: int, seed: int) -> Tensor:
    """On the CPU. They are scrambled, for the plain sequence starts where peaks and singularities tend to sit."""
    with torch.device("cpu"):
        return (
            SobolEngine(dimension, scramble=True, seed=seed).draw(count, dtype=torch.float64).clamp(2**-31, 1 - 2**-31)
        )

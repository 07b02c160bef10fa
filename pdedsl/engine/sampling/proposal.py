"""Importance sampling from a defensive mixture, on a region's unit cube.

The density is p = Σ a_k p_k over uniform points, KRnet flows, boxes on the narrow features of the data, and points
about the centres that volume hides. Whichever part it came from, a point has the self-normalised weight w ∝ 1/p.

Hesterberg, Weighted average importance sampling and defensive mixture distributions, 1995.
"""

import math
from collections.abc import Sequence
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

_MOST_DRAWS = 4_000_000
_MOST_ENTRIES_A_ROUND = 4_000_000


@dataclass(frozen=True)
class _Mixture:
    """The shares of the parts."""

    subdivision_share: float = 0.15
    # Dimensions. Beyond, boxes fit a peak far worse than a flow does, and get a third of that share.
    most_for_boxes: int = 4
    middle_share: float = 0.2
    uniform_share: float = 0.3  # of the rest, if there are flows
    face_share: float = 0.15  # of the uniform points, that crowd towards open faces
    crowding: int = 6  # the power of a uniform number that is their distance from the face
    # Each flow's Gaussian is a ladder of narrower and wider ones, with these shares. The narrow rungs reach the top of
    # a peak, which in high dimension a flow's own shell of samples misses; the wide ones bridge the gap to uniform
    # points.
    rungs: Sequence[int] = range(-3, 5)
    rung_shares: Sequence[float] = (0.03, 0.05, 0.1, 0.4, 0.2, 0.1, 0.07, 0.05)
    rung_spacing: float = 1.3  # of the deviations' logarithms, times the root of the dimension
    least_yield: float = 0.7  # of the points that were asked for


_MIXTURE = _Mixture()


@cache
def _ladder(dimension: int, device: torch.device, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """The rungs' deviations, spaced so that neighbours overlap, and their shares."""
    deviations = [math.exp(_MIXTURE.rung_spacing * rung / math.sqrt(dimension)) for rung in _MIXTURE.rungs]
    return torch.tensor([deviations, _MIXTURE.rung_shares], device=device, dtype=dtype).unbind()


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
        while accepted < _MIXTURE.least_yield * count and drawn < (_MOST_DRAWS + count if dimension else 1):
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
            log_density = log_density.logaddexp(drawn_there + math.log(_MIXTURE.middle_share))
        elif (placed.log_measure != placed.log_measure[:1]).any():
            measures.append(torch.zeros_like(log_density))  # the cube's, of which each part of a boundary has its share
        log_measures = tuple((measure - log_density).log_softmax(0) for measure in measures)
        return Draw(
            cube, placed.points, placed.normals, log_measures[0], accepted / drawn, log_measures, placed.measured
        )

    @property
    def _subdivision_share(self) -> float:
        return _MIXTURE.subdivision_share / (1 if self.region.cube_dimension <= _MIXTURE.most_for_boxes else 3)

    @property
    def _others(self) -> list[tuple[Subdivision | Middle, float]]:
        parts = *((each, self._subdivision_share) for each in self.subdivisions), (self.middle, _MIXTURE.middle_share)
        return [(part, share) for part, share in parts if part]

    def _sample(self, count: int, random: Random) -> Tensor:
        dimension = self.region.cube_dimension
        others = [part.sample(math.ceil(share * count), random) for part, share in self._others]
        count = max(0, count - sum(map(len, others)))
        each = int(count * (1 - _MIXTURE.uniform_share) / len(self.flows)) if self.flows else 0
        parts = [random.uniform(count - each * len(self.flows), dimension), *others]
        crowded = int(_MIXTURE.face_share * len(parts[0]) / len(self.open_faces)) if self.open_faces else 0
        for index, (axis, side) in enumerate(self.open_faces):
            along = parts[0][index * crowded : (index + 1) * crowded, axis]
            along.copy_((side - along**_MIXTURE.crowding).abs())
        for flow in self.flows if each else ():
            deviations, shares = _ladder(dimension, random.device, random.dtype)
            parts.append(flow.inverse(random.normal(each, dimension) * deviations[random.choice(shares, each), None]))
        return torch.cat(parts)

    def _log_density(self, cube: Tensor) -> Tensor:
        """Of the uniform points and the flows."""
        components = [cube.new_full((len(cube),), math.log(_MIXTURE.uniform_share) if self.flows else 0.0)]
        if self.open_faces:
            distances = torch.stack([(side - cube[:, axis]).abs() for axis, side in self.open_faces])
            crowding = (distances ** (1 / _MIXTURE.crowding - 1)).mean(0) / _MIXTURE.crowding
            components[0] += (1 - _MIXTURE.face_share + _MIXTURE.face_share * crowding).log()
        for flow in self.flows:
            z, log_determinant = flow.forward(cube)
            deviations, shares = _ladder(flow.dimension, cube.device, cube.dtype)
            rungs = normal_log_density(z.square().sum(-1) / deviations[:, None] ** 2, flow.dimension)
            rungs += (shares * (1 - _MIXTURE.uniform_share) / len(self.flows)).log()[:, None]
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
    """Randomised quasi-Monte Carlo: uniform, and more evenly spread than by chance."""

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

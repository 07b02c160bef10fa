"""Quadrature rules for the mean over a shape: Σ w_i f(x_i), with Σ w_i = 1.

They are products of Gauss-Legendre rules in low dimension, and randomised quasi-Monte Carlo beyond. Where the rule
is cut off or is not Gauss's, moment fitting moves the shares as little as makes low powers come out right. That is
the calibration of Deville and Särndal, Calibration estimators in survey sampling, 1992.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pdedsl.engine import Rule, sobol_points
from pdedsl.errors import InputError
from pdedsl.problem.geometry import Interior, Placement, Region, Shape


@dataclass(frozen=True)
class _Rules:
    """Which rule is taken, and how closely its moments are fitted."""

    most_for_gauss: int = 3  # dimensions
    most_along_an_axis: int = 256  # nodes, in one dimension
    more_for_checking: int = 64  # nodes, so that the second rule differs even then
    sample_entries: int = 2**21  # coordinates of the points that give the true moments
    most_moments: int = 70
    most_degree: int = 10


_RULES = _Rules()


class Quadrature(NamedTuple):
    rule: Rule
    volume: float


def quadrature(shape: Shape, nodes: int, seed: int) -> Quadrature:
    """Gauss's rule on the shape's unit cube in low dimension, and Sobol points beyond, with about that many nodes."""
    region = Interior(shape)
    dimension = region.cube_dimension
    if dimension <= _RULES.most_for_gauss:
        most = _RULES.most_along_an_axis + seed * _RULES.more_for_checking
        cube, weights = _gauss(dimension, round(min(nodes, most) if dimension == 1 else nodes ** (1 / dimension)))
    else:
        cube, weights = sobol_points(nodes, dimension, seed).numpy(), np.full(nodes, 1 / nodes)
    placed = region.place(cube)
    points, shares = placed.points[placed.accepted], weights[placed.accepted]
    if len(points) < 2 * _RULES.most_moments and not placed.accepted.all():
        raise InputError("the domain is too thin to integrate over; use a constraint at a point")
    if dimension <= _RULES.most_for_gauss and placed.accepted.all():
        return Quadrature(Rule(region, points, shares), math.exp(region.log_cover))
    # A rule that is cut off by a curved edge, or is not Gauss's, gets two more digits from known moments.
    sample = _dense_sample(region, seed)
    shares = _matching_moments(points, shares / shares.sum(), sample.points[sample.accepted])
    return Quadrature(Rule(region, points, shares), math.exp(region.log_cover) * float(sample.accepted.mean()))


def _gauss(dimension: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    index = np.indices([count] * dimension).reshape(dimension, -1).T
    return (nodes[index] + 1) / 2, (weights[index] / 2).prod(1)


def _dense_sample(region: Region, seed: int) -> Placement:
    count = 2 ** int(math.log2(_RULES.sample_entries / region.cube_dimension))
    return region.place(sobol_points(count, region.cube_dimension, seed + 2).numpy())


def _matching_moments(points: np.ndarray, shares: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The nearest shares under which low powers of the coordinates have the means that they have over the sample."""
    dimension, low, high = points.shape[1], sample.min(0), sample.max(0)
    most = max(_RULES.most_moments, dimension + 1)
    degree = max(degree for degree in range(_RULES.most_degree + 1) if math.comb(dimension + degree, degree) <= most)
    powers = [axes for order in range(degree + 1) for axes in combinations_with_replacement(range(dimension), order)]

    def monomials(at: np.ndarray) -> np.ndarray:
        columns, found = (2 * (at - low) / (high - low) - 1).T.copy(), {(): np.ones(len(at))}
        for axes in powers[1:]:
            found[axes] = found[axes[:-1]] * columns[axes[-1]]  # type: ignore[index]
        return np.stack(list(found.values()))

    means = sum(monomials(part).sum(1) for part in np.array_split(sample, 256)) / len(sample)
    basis, root = monomials(points), np.sqrt(shares)
    return shares + root * np.linalg.lstsq(basis * root, means - basis @ shares, rcond=1e-8)[0]

"""Measures how far two sides of a relation are apart, in a way that does not depend on units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.numeric import Values, largest_finite, spread
from pdedsl.language.symbolic.probes import Probes
from pdedsl.problem import AtTime, Inside, OnBoundary, Place, Problem, Selection
from pdedsl.problem.geometry import Plane

# A rounded constant or a truncated tail is well under the first; a slip in a formula is well over it.
DISAGREES = 1e-3
NOTICEABLE = 1e-6
_NAMED_COORDINATES = 6


class Gap(NamedTuple):
    """The worst point. `size` is relative."""

    size: float
    where: str
    left: str
    right: str


def gap_between(
    left: Sequence[sympy.Expr], right: Sequence[sympy.Expr], place: Place, probes: Probes, *, balance: bool
) -> Gap | None:
    """Each side is a list of summands in the inputs.

    A `balance` is judged against the size of its summands at the same point. A condition is judged against how
    much they vary over the domain, since `u = 0` has no size of its own.
    """
    summands, sides = [*left, *right], (sympy.Add(*left), sympy.Add(*right))
    if sides[0] - sides[1] == 0:
        return None
    gap = _widest_gap(summands, sides, place, probes, balance)
    if gap is None or gap.size <= NOTICEABLE:
        probes.require_all_revealed(*summands)
    return gap


def _widest_gap(
    summands: Sequence[sympy.Expr], sides: tuple[sympy.Expr, sympy.Expr], place: Place, probes: Probes, balance: bool
) -> Gap | None:
    difference = sides[0] - sides[1]
    points, normals = probes.revealing_on(place, *summands)
    if not len(points):
        return None
    values = probes.at(points, normals)
    with np.errstate(all="ignore"):
        excess = _beyond_noise(values, difference)
        if not isinstance(place, Inside):  # a branch cut may run along the boundary, where only the limit counts
            excess = np.minimum(
                excess, _beyond_noise(probes.at(probes.nudged(place, points, normals), normals), difference)
            )
        if not np.any(excess > 0):
            return None
        if balance:
            size = sum(abs(values(summand)) for summand in summands) + np.zeros(len(points))
            scale = size + np.median(size[np.isfinite(size)]) + 1e-4 * largest_finite(size)
        else:
            scale = np.full(len(points), _variation(summands, place, normals, probes))
        relative = np.nan_to_num(excess / np.maximum(scale, excess), nan=0.0)
        # Among the points that clearly disagree, show the one where the sides are furthest apart.
        worst = int(np.argmax(np.where(relative >= relative.max() / 2, np.nan_to_num(excess), 0)))
    return Gap(
        float(relative.max()),
        point_name(probes.frame, points[worst]),
        *_told_apart(*(values(side)[worst] for side in sides)),
    )


def gap_across_period(expression: sympy.Expr, axis: int, probes: Probes) -> Gap | None:
    """Between the values on two faces that `periodic` joins."""
    assert probes.frame.shape is not None
    coordinate, (low, high) = probes.frame.space[axis], (corner[axis] for corner in probes.frame.shape.bounds)
    # Mirrored rather than shifted, so that the second side can be evaluated all over the domain too.
    mirror = algebra.from_float(low) + algebra.from_float(high) - coordinate
    sides = [expression], [algebra.substitute(expression, {coordinate: mirror})]
    return gap_between(*sides, OnBoundary(Selection((Plane(axis, low),))), probes, balance=False)


def _beyond_noise(values: Values, difference: sympy.Expr) -> np.ndarray:
    gap = abs(values(difference))
    return np.where(np.isfinite(gap) & (gap > values.noise(difference)), gap, 0)


def _variation(summands: Sequence[sympy.Expr], place: Place, normals: np.ndarray | None, probes: Probes) -> float:
    points = probes.revealing(*summands)
    if isinstance(place, AtTime):
        points = np.concatenate([points, probes.revealing(*summands, time=place.time)])
    values = probes.at(points, None if normals is None else np.resize(normals, (len(points), normals.shape[1])))
    return max(spread(values(summand)) for summand in summands)


def _told_apart(left: float, right: float) -> tuple[str, str]:
    digits = next((count for count in range(4, 17) if f"{left:.{count - 1}g}" != f"{right:.{count - 1}g}"), 17)
    return f"{left + 0.0:.{digits}g}", f"{right + 0.0:.{digits}g}"


def point_name(problem: Problem, point: np.ndarray, digits: int = 4) -> str:
    named = [f"{symbol} = {value + 0.0:.{digits}g}" for symbol, value in zip(problem.inputs, point, strict=True)]
    return ", ".join(named if len(named) <= _NAMED_COORDINATES else [*named[:3], "...", named[-1]])

"""Compares two means over space, and speaks only where its points can be trusted to."""

import numpy as np
import sympy

from pdedsl.language.symbolic.agreement import DISAGREES, Gap
from pdedsl.language.symbolic.numeric import Values, columns_of
from pdedsl.language.symbolic.probes import Probes
from pdedsl.language.syntax.diagnostics import PastLimit
from pdedsl.problem import VOLUME
from pdedsl.problem.geometry import Interior
from pdedsl.problem.geometry.region import inside_unit

_SHIFTS, _POINTS = 8, 2048
_MOST_DIMENSIONS = 4  # beyond this, the mass of an integrand easily lies where no point falls
_INSTANCES = 3  # values of time and the parameters
_STANDARD_ERRORS = 10


def gap_of_means(left: sympy.Expr, right: sympy.Expr, probes: Probes) -> Gap | None:
    """A gap that is well beyond the error of the integration, if there is one."""
    frame, dimension = probes.frame, len(probes.frame.space)
    if frame.shape is None or left == right:
        return None
    if dimension > _MOST_DIMENSIONS:
        raise PastLimit(f"integrals are compared in at most {_MOST_DIMENSIONS} dimensions")
    region = Interior(frame.shape)
    placed = region.place(_shifted_lattices(region.cube_dimension))
    inside = placed.accepted.reshape(_SHIFTS, _POINTS)
    if inside.sum(axis=1).min() < _POINTS / 20:
        raise PastLimit("the domain fills too little of its bounding box to integrate over")
    volumes = np.exp(region.log_cover) * inside.mean(axis=1)
    peaks = probes.revealing(left, right)[:, :dimension]

    def sides(space: np.ndarray, others: np.ndarray, volume: np.ndarray) -> np.ndarray:
        points = np.hstack([space, np.tile(others, (len(space), 1))])
        values = Values(columns_of(frame, points) | {VOLUME: volume})
        return np.array([values(left), values(right)])

    missed_a_peak = False
    for others in probes.uniform[: _INSTANCES if len(frame.inputs) > dimension else 1, dimension:]:
        with np.errstate(all="ignore"):
            values = np.where(placed.accepted, sides(placed.points, others, volumes.repeat(_POINTS)), 0)
            highest = abs(sides(peaks, others, volumes.mean())).max(axis=1)
            if not np.all(highest <= 2 * abs(values).max(axis=1)):
                missed_a_peak = True
                continue
            means = values.reshape(2, _SHIFTS, _POINTS).sum(axis=2) / inside.sum(axis=1)
            gaps, scale = means[0] - means[1], abs(values).sum() / inside.sum()
            excess = (abs(gaps.mean()) - _STANDARD_ERRORS * gaps.std() / np.sqrt(_SHIFTS - 1)) / scale
        if excess > DISAGREES:
            where = ", ".join(
                f"{name} = {value:.4g}" for name, value in zip(frame.inputs[dimension:], others, strict=True)
            )
            return Gap(float(excess), where, *(f"{mean:.3g}" for mean in means.mean(axis=1)))
    if missed_a_peak:
        raise PastLimit("the integrand has a peak too narrow to integrate")
    probes.require_all_revealed(left, right)
    return None


def _shifted_lattices(dimension: int) -> np.ndarray:
    """Each is far more even than random points, and their differences show its error."""
    steps = np.sqrt([2, 3, 5, 7][:dimension])
    shifts = np.random.default_rng(0).random((_SHIFTS, 1, dimension))
    return inside_unit((shifts + np.arange(_POINTS)[:, None] * steps) % 1).reshape(-1, dimension)

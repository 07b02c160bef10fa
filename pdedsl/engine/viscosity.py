"""Tells the viscosity solution of a Hamilton-Jacobi equation from the others that hold almost everywhere.

It is the limit of H = εΔu (Crandall and Lions, 1983). A network rounds each kink off and leaves a residual there, which
must then have the sign of Δu. By the comparison principle, one of the other sign is the measure of the error.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdedsl.engine.batches import evaluate, field_gradients, prepared, residual_at
from pdedsl.engine.extrema import Summit, highest
from pdedsl.engine.jets import partial_channel
from pdedsl.engine.network import Network
from pdedsl.engine.randomness import Random
from pdedsl.engine.scales import Scales
from pdedsl.engine.survey import Survey, points_at
from pdedsl.engine.terms import System

_KINK = 30  # times a typical curvature
_STEP = 1e-4  # of a typical length


def inadmissible_kink(
    system: System, network: Network, surveys: Sequence[Survey], scales: Scales, random: Random
) -> Summit | None:
    """The largest scaled residual of the wrong sign at a kink. None but for one nonlinear equation of first order."""
    survey = next(survey for survey in surveys if survey.term.interior)
    term, channels = survey.term, survey.term.expression.channels
    reads_a_slope = any(axis < system.space for axis in channels.slope_axes)
    if system.unknowns > 1 or term.is_linear or channels.order != 1 or not reads_a_slope:
        return None
    orientation, wide = _orientation(system, survey, network, scales), network.to(torch.float64)

    def height(points: Tensor, _normals: Tensor | None) -> Tensor:
        at = points_at(system, term, points, None)
        residual = residual_at(term, at, scales.row_weights(term, at), network)[:, 0]
        curvature = _curvature(system, wide, points.double(), scales)
        return (-orientation * residual * curvature.sign().to(residual)).clamp(min=0) * (curvature.abs() > _KINK)

    return highest(term.region, height, survey.draw, random)


def _orientation(system: System, survey: Survey, network: Network, scales: Scales) -> float:
    """The sign that makes the equation rise with the rate in time; or else with the field; or else with the slope."""
    expression, points = survey.term.expression, survey.points[:500]
    jet = network.forward(expression.channels, prepared(network, expression, points.sites[:, 0])).fields
    gradient = field_gradients(expression, jet, points.data[:, 0])[1][0][..., 0]
    rate = expression.channels.index.get(partial_channel((system.space,))) if system.arrow else None
    if rate is not None:
        return system.arrow * float(gradient[rate].sum().sign())
    return float(gradient[0].sum().sign()) or float((gradient * jet[..., 0]).sum().sign())


def _curvature(system: System, network: Network, points: Tensor, scales: Scales) -> Tensor:
    """The Laplacian by differences, in units of the field's size and the domain's lengths."""
    here, total = evaluate(system.values, network, points)[:, 0], torch.zeros_like(points[:, 0])
    for step in points.new_tensor(scales.lengths).diag()[: system.space] * _STEP:
        total += sum(evaluate(system.values, network, points + side * step)[:, 0] - here for side in (-1, 1))
    return total / (_STEP**2 * scales.size[0])

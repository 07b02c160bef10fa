"""Tells the viscosity solution of a Hamilton-Jacobi equation from the others that hold almost everywhere.

It is the limit of H = εΔu (Crandall and Lions, 1983). So with slopes that are averaged across a kink, the residual must
have the sign of Δu. By the comparison principle, a residual of the other sign is a measure of the error.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdedsl.engine.batches import evaluate, field_gradients, prepared
from pdedsl.engine.extrema import Summit, highest
from pdedsl.engine.jets import partial_channel
from pdedsl.engine.network import Network
from pdedsl.engine.randomness import Random
from pdedsl.engine.scales import Scales
from pdedsl.engine.survey import Survey, points_at
from pdedsl.engine.terms import System

_STEP = 0.01  # of half the domain: wider than the ripples that a network has beside a kink
_SHARPENING = 1.4  # of the curvature when the step is halved: 2 at a kink, and 1 where all is smooth
_LEAST_CURVATURE = 5
_MARGIN = 8  # steps from the boundary, where the data may have any kink


def inadmissible_kink(
    system: System, network: Network, surveys: Sequence[Survey], scales: Scales, random: Random
) -> Summit | None:
    """The largest scaled residual of the wrong sign at a kink. None but for one nonlinear equation of first order."""
    survey = next(survey for survey in surveys if survey.term.interior)
    term, channels = survey.term, survey.term.expression.channels
    reads_a_slope = any(axis < system.space for axis in channels.slope_axes)
    if system.unknowns > 1 or term.is_linear or channels.order != 1 or not reads_a_slope:
        return None
    orientation = _orientation(system, survey, network)
    steps = _STEP * scales.size.new_tensor(scales.lengths).diag()[channels.slope_axes]
    in_space = [row for row, axis in enumerate(channels.slope_axes) if axis < system.space]

    def height(points: Tensor, _normals: Tensor | None) -> Tensor:
        here, at = evaluate(system.values, network, points), points_at(system, term, points, None)
        # (step, side, axis, point, input)
        around = points + points.new_tensor([[-1, 1], [-0.5, 0.5]])[..., None, None, None] * steps[:, None]
        values = evaluate(system.values, network, around.flatten(0, 3)).unflatten(0, around.shape[:4])
        slopes = (values[0, 1] - values[0, 0]) / (2 * steps.sum(1))[:, None, None]
        residual = (
            term.expression.evaluate(torch.cat([here[None], slopes]), at.data[:, 0]) * scales.row_weights(term, at)
        )[:, 0]
        wide, close = (values - here)[:, :, in_space, :, 0].sum((1, 2)) / (_STEP**2 * scales.size[0])
        is_kink = (wide.abs() > _LEAST_CURVATURE) & (4 * close / wide > _SHARPENING)
        reach = points + _MARGIN * (around[0] - points)
        is_clear = (system.domain.shape.level(reach.flatten(0, 2)) < 0).view(-1, len(points)).all(0)
        return (-orientation * residual * wide.sign()).clamp(min=0) * (is_kink & is_clear)

    return highest(term.region, height, survey.draw, random)


def _orientation(system: System, survey: Survey, network: Network) -> float:
    """The sign that makes the equation rise with the rate in time; or else with the field; or else with the slope."""
    expression, points = survey.term.expression, survey.points[:500]
    jet = network.forward(expression.channels, prepared(network, expression, points.sites[:, 0])).fields
    gradient = field_gradients(expression, jet, points.data[:, 0])[1][0][..., 0]
    rate = expression.channels.index.get(partial_channel((system.space,))) if system.arrow else None
    if rate is not None:
        return system.arrow * float(gradient[rate].sum().sign())
    return float(gradient[0].sum().sign()) or float((gradient * jet[..., 0]).sum().sign())

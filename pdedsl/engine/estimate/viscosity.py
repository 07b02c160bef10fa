"""Tells the viscosity solution of a Hamilton-Jacobi equation from the others that hold almost everywhere.

It is the limit of H = εΔu (Crandall and Lions, 1983). So with slopes that are averaged across a kink, the residual must
have the sign of Δu. By the comparison principle, a residual of the other sign is a measure of the error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.extrema import Summit, highest
from pdedsl.engine.sampling.validation import Validation, points_at
from pdedsl.engine.taylor.jets import partial_channel
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Kinks:
    """How a kink is told from a smooth bend. Lengths are against half the domain."""

    steps: tuple[float, float] = 0.01, 0.02  # a network has ripples beside a kink, but they cannot fool both at once
    least_jump: float = 0.05  # of a typical slope
    smooth: float = (
        1.4  # the ratio of the changes of slope over the two steps is 1 at a kink, and 2 where all is smooth
    )
    margin: float = 0.08  # from the boundary, where the data may have any kink
    orientation_points: int = 500


_KINKS = _Kinks()


def inadmissible_kink(
    system: System, ansatz: Ansatz, validations: Sequence[Validation], scales: Scales, random: Random
) -> Summit | None:
    """The largest scaled residual of the wrong sign at a kink. None but for one nonlinear equation of first order."""
    validation = next(validation for validation in validations if validation.term.interior)
    term, channels = validation.term, validation.term.expression.channels
    reads_a_slope = any(axis < system.space for axis in channels.slope_axes)
    if system.unknowns > 1 or term.is_linear or channels.order != 1 or not reads_a_slope:
        return None
    orientation = _orientation(system, validation, ansatz)
    lengths = scales.size.new_tensor(scales.lengths).diag()
    signs = lengths.new_tensor([-1, 1])[:, None, None]

    def across(axis: int, points: Tensor, data: Tensor) -> Tensor:
        ends = points + signs * lengths.new_tensor(_KINKS.steps)[:, None, None, None] * lengths[axis]
        jets = ansatz.jet(term.expression, ends.flatten(0, 2))
        jets = jets.unflatten(1, ends.shape[:3])  # (channel, step, side, point, field)
        residuals = term.expression.evaluate(jets.mean(2).flatten(1, 2), data.repeat(2, 1)).view(2, -1)
        slopes = jets[channels.index[partial_channel((axis,))], ..., 0] * scales.lengths[axis] / scales.size[0]
        near, far = slopes[:, 1] - slopes[:, 0]
        is_kink = (far.abs() > _KINKS.least_jump) & (near / far > 1 / _KINKS.smooth)
        return (-orientation * far.sign() * residuals).amin(0).clamp(min=0) * is_kink

    def height(points: Tensor, _normals: Tensor | None) -> Tensor:
        at = points_at(system, term, points, None)
        reach = points + _KINKS.margin * signs[:, None] * lengths[:, None]
        is_clear = (system.domain.shape.level(reach.flatten(0, 2)) < 0).view(-1, len(points)).all(0)
        by_axis = [across(axis, points, at.data[:, 0]) for axis in channels.slope_axes if axis < system.space]
        return torch.stack(by_axis).amax(0) * scales.row_weights(term, at)[:, 0] * is_clear

    return highest(term.region, height, validation.draw, random)


def _orientation(system: System, validation: Validation, ansatz: Ansatz) -> float:
    """The sign that makes the equation rise with the rate in time; or else with the field; or else with the slope."""
    expression, points = validation.term.expression, validation.points[: _KINKS.orientation_points]
    jet = ansatz.jet(expression, points.sites[:, 0])
    gradient = field_gradients(expression, jet, points.data[:, 0])[1][0][..., 0]
    rate = expression.channels.index.get(partial_channel((system.space,))) if system.arrow else None
    if rate is not None:
        return system.arrow * float(gradient[rate].sum().sign())
    return float(gradient[0].sum().sign()) or float((gradient * jet[..., 0]).sum().sign())

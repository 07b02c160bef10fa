"""Petrowsky's condition: an evolution is ill-posed if short waves grow at rates that have no bound.

With its coefficients frozen at a point, the linearised system has solutions exp(ik·x + λt). Backward diffusion has
Re λ ~ k², and an elliptic equation marched in time has Re λ ~ k. This holds in any dimension.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System

_POINTS, _DIRECTIONS = 48, 6
_WAVENUMBERS = 1e4, 1e5  # in half the domain
_LEAST_EXPONENT = 50  # of the growth over the span
_LEAST_SHARE = 0.75  # of the points, if nonlinear: a diffusivity such as u may be a little under zero wherever u is nil
_ROUNDING = 1e-3  # of the largest rate, which a repeated root makes far more than one digit


def is_ill_posed(
    system: System, ansatz: Ansatz, validations: Sequence[Validation], scales: Scales, random: Random
) -> bool:
    """False also where this cannot tell: with measurements, or with an equation that has no rate to solve for."""
    inside = [validation for validation in validations if validation.term.interior]
    is_square = sum(validation.term.expression.components for validation in inside) == system.unknowns
    if not (system.arrow and system.space and is_square) or any(term.measured for term in system.terms):
        return False
    along = torch.cat(
        [torch.eye(system.space, device=random.device), random.normal(_DIRECTIONS, system.space)]
    ).double()
    along = normalize(along[-2 * _DIRECTIONS :], dim=1) / along.new_tensor(scales.lengths[: system.space])
    directions = along.repeat(_POINTS, 1)
    points = inside[0].draw.points[random.choice(inside[0].weights, _POINTS)].double().repeat_interleave(len(along), 0)
    growths = []
    for wavenumber in _WAVENUMBERS:
        *lower, leading = _symbol(system, ansatz.to(torch.float64), points, wavenumber * directions)
        solved, is_singular = torch.linalg.solve_ex(leading, -torch.cat([leading[..., :0], *lower], -1))
        if not lower or is_singular.any() or not solved.isfinite().all():
            return False
        companion = torch.diag_embed(solved.new_ones(len(points), solved.shape[2] - system.unknowns), system.unknowns)
        companion[:, -system.unknowns :] = solved
        rates = system.arrow * 2 * scales.lengths[system.space] * torch.linalg.eigvals(companion)
        growths.append(rates.real.amax(1) - _ROUNDING * rates.abs().amax(1))
    is_unbounded = (growths[0] > _LEAST_EXPONENT) & (growths[1] > 5 * growths[0])
    share = float(is_unbounded.view(_POINTS, -1).any(1).double().mean())
    return share > (0 if all(validation.term.is_linear for validation in inside) else _LEAST_SHARE)


def _symbol(system: System, ansatz: Ansatz, points: Tensor, wavevectors: Tensor) -> list[Tensor]:
    """The coefficient of each power of λ, (point, equation, unknown)."""
    expressions = [term.expression for term in system.terms if term.interior]
    order = max(
        axes.count(system.space) for each in expressions for channel in each.channels.all for _, axes in channel
    )
    rows = []
    for expression in expressions:
        jet = ansatz.jet(expression, points)
        for gradient in field_gradients(expression, jet, expression.data(points, None))[1]:
            rows.append(points.new_zeros(order + 1, len(points), system.unknowns, dtype=torch.complex128))
            for channel, slope in zip(expression.channels.all, gradient[..., : system.unknowns], strict=True):
                for weight, axes in channel:
                    factor = math.prod(1j * wavevectors[:, axis, None] for axis in axes if axis != system.space)
                    rows[-1][axes.count(system.space)] += weight * factor * slope
    return list(torch.stack(rows, 2))

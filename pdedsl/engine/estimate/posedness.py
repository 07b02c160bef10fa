"""Petrowsky's condition: an evolution is ill-posed if short waves grow at rates that have no bound.

With its coefficients frozen at a point, the linearised system has solutions exp(ik·x + λt). Backward diffusion has
Re λ ~ k², and an elliptic equation marched in time has Re λ ~ k. This holds in any dimension.

Kreiss and Lorenz, Initial-Boundary Value Problems and the Navier-Stokes Equations, 1989.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Waves:
    """Which waves are tried, and what growth counts as having no bound."""

    points: int = 48
    directions: int = 6  # random ones, besides up to as many along the axes
    wavenumbers: tuple[float, float] = 1e4, 1e5  # in half the domain
    least_exponent: float = 50  # of the longer wave's growth over the span
    least_rise: float = 5  # of the exponent, from that wave to the shorter
    # Of the points, if nonlinear: a diffusivity such as u may be a little under zero wherever u is nil.
    least_share: float = 0.75
    rounding: float = 1e-3  # of the largest rate, which a repeated root makes far more than one digit


_WAVES = _Waves()


def is_ill_posed(
    system: System, ansatz: Ansatz, validations: Sequence[Validation], scales: Scales, random: Random
) -> bool:
    """False also where this cannot tell: with measurements, or with an equation that has no rate to solve for."""
    inside = [validation for validation in validations if validation.term.interior]
    if not (system.space and is_evolution(system)):
        return False
    along = torch.cat(
        [torch.eye(system.space, device=random.device), random.normal(_WAVES.directions, system.space)]
    ).double()
    along = normalize(along[-2 * _WAVES.directions :], dim=1) / along.new_tensor(scales.lengths[: system.space])
    directions = along.repeat(_WAVES.points, 1)
    chosen = random.choice(inside[0].weights, _WAVES.points)
    points = inside[0].draw.points[chosen].double().repeat_interleave(len(along), 0)
    growths = []
    for wavenumber in _WAVES.wavenumbers:
        if (companion := companion_of(system, ansatz, points, wavenumber * directions)) is None:
            return False
        rates = system.arrow * 2 * scales.lengths[system.space] * torch.linalg.eigvals(companion)
        growths.append(rates.real.amax(1) - _WAVES.rounding * rates.abs().amax(1))
    is_unbounded = (growths[0] > _WAVES.least_exponent) & (growths[1] > _WAVES.least_rise * growths[0])
    share = float(is_unbounded.view(_WAVES.points, -1).any(1).double().mean())
    return share > (0 if all(validation.term.is_linear for validation in inside) else _WAVES.least_share)


def is_evolution(system: System) -> bool:
    """From initial or final data alone, with an equation for each unknown."""
    is_square = sum(term.expression.components for term in system.terms if term.interior) == system.unknowns
    return bool(system.arrow) and is_square and not any(term.measured for term in system.terms)


def companion_of(system: System, ansatz: Ansatz, points: Tensor, wavevectors: Tensor) -> Tensor | None:
    """At each point, the matrix that gives the rate of a wave's state. None if the highest rates are not given."""
    *lower, leading = _symbol(system, ansatz.to(torch.float64), points, wavevectors)
    solved, is_singular = torch.linalg.solve_ex(leading, -torch.cat([leading[..., :0], *lower], -1))
    if not lower or is_singular.any() or not solved.isfinite().all():
        return None
    companion = torch.diag_embed(solved.new_ones(len(points), solved.shape[2] - system.unknowns), system.unknowns)
    companion[:, -system.unknowns :] = solved
    return companion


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

"""Reduced Gauss-Newton: the misfit as a function of the constants alone, lowered in a trust region.

Steps are taken in asinh(c/floor). That is log c for a constant that matters, so that its units and its guess do not,
and linear where it hardly does, so that it can come to zero or pass through it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.optimisers.trust_region import Spectrum, next_radius
from pdedsl.engine.patches.inverse.forward import Prediction


@dataclass(frozen=True)
class _Tuning:
    floor: float = 0.1  # of the size at which a constant matters, to the equations and to the measurements
    unnoticed: float = 1e-6  # the effect of a change of the constants by their own size, against the values' spread
    radii: tuple[float, float, float] = (1e-4, 1.0, 4.0)  # the least, the first and the most
    most_trials: int = 40
    significant: float = 0.1  # a fall of the loss, in variances of one row
    most_growth: float = 6.0  # of the work, from one solve to the next
    least_work: float = 3e10  # that any solve may take


_TUNING = _Tuning()


@dataclass(frozen=True)
class Iterate:
    """The weighted rows up to a horizon, and their linearisation."""

    prediction: Prediction
    horizon: float
    deviations: Tensor  # of each table

    @cached_property
    def residual(self) -> Tensor:
        return (self.prediction.misfit * self._weights)[self._is_in]

    @cached_property
    def loss(self) -> float:
        loss = float(self.residual.square().sum())
        return loss if self.prediction.reach >= self.horizon and math.isfinite(loss) else math.inf

    @cached_property
    def sizes(self) -> Tensor:
        """Of the constants: what a step of one does to each."""
        return torch.hypot(self.prediction.constants, self._floors)

    @cached_property
    def jacobian(self) -> Tensor:
        return self._slopes * self.sizes

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.jacobian)

    @cached_property
    def signal(self) -> float:
        """The norm of a residual that is as large as the values' spread."""
        tables = self.prediction.forward.tables
        return float((tables.spreads[tables.owners] * self._weights)[self._is_in].norm())

    @property
    def unnoticed(self) -> float:
        """A singular value under which a mode is lost in the errors of the sensitivities."""
        return _TUNING.unnoticed * self.signal

    @property
    def doubt(self) -> Tensor:
        """(constant, mode): changes that these rows cannot rule out, and that are no larger than the constants."""
        deviation, spectrum = math.sqrt(self.loss / len(self.residual)), self.spectrum
        return self.sizes[:, None] * spectrum.right * (deviation / spectrum.values).nan_to_num(1).clamp(max=1)

    def tried(self, constants: Tensor, with_slopes: bool = True) -> "Iterate":
        """The same rows at other constants. A solve that proves far harder there is given up."""
        near, most_work = self.prediction, max(_TUNING.least_work, _TUNING.most_growth * self.prediction.work)
        return replace(
            self, prediction=near.forward.at(constants, near.tolerance, self.horizon, near, most_work, with_slopes)
        )

    def step(self, radius: float = _TUNING.radii[1], damping: float = 0) -> Tensor:
        return self.spectrum.step(self.residual, radius, max(damping, self.unnoticed**2))

    def moved(self, step: Tensor) -> Tensor:
        constants = self.prediction.constants
        # The addition theorem of sinh, which keeps the digits of a short step.
        return constants * step.cosh() + self.sizes * step.sinh()

    @cached_property
    def _is_in(self) -> Tensor:
        return self.prediction.forward.tables.progress <= self.horizon

    @cached_property
    def _weights(self) -> Tensor:
        return 1 / self.deviations[self.prediction.forward.tables.owners]

    @cached_property
    def _slopes(self) -> Tensor:
        return (self.prediction.slopes * self._weights[:, None])[self._is_in]

    @property
    def _floors(self) -> Tensor:
        natural, constants = self.prediction.natural_sizes, self.prediction.constants
        floors = natural.where(natural > 0, math.inf).minimum(self.signal / self._slopes.norm(dim=0))
        return (_TUNING.floor * floors).where(floors.isfinite(), (constants == 0).to(floors))


def descended(at: Iterate, enough: float, is_partial: bool = False) -> Iterator[Iterate]:
    """The best so far, at first and after each solve.

    It ends when a step would change the prediction by less than its noise, or than `enough` of the values' spread.
    While further rows are to come, a constant that the present ones leave loose stays near where it is.
    """
    budget, (least, radius, most) = at.prediction.forward.setting.budget, _TUNING.radii
    yield at
    for _ in range(_TUNING.most_trials):
        if at.loss == math.inf or radius < least or budget.reason_to_stop():
            break
        variance = at.loss / len(at.residual)
        step = at.step(radius, variance * is_partial)
        predicted = at.loss - float((at.residual + at.jacobian @ step).square().sum())
        if predicted <= max(_TUNING.significant * variance, (enough * at.signal) ** 2):
            break
        trial = at.tried(at.moved(step))
        radius = min(most, next_radius(radius, float(step.norm()), (at.loss - trial.loss) / predicted))
        yield (at := trial if trial.loss < at.loss else at)

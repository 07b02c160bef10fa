"""Iteratively reweighted least squares: how much each collocation point counts, given where the residual is now.

Huber weights, min(1, c/|r|), make a spike count by its size and not by its square (Huber, 1964).
Causal weights, (1 + R(t)/R₀)^-2p where R(t) is the integral of |r| up to t, make later times wait for earlier ones.
They are an algebraic form of those of Wang, Sankaran and Perdikaris, Respecting causality, arXiv 2203.07404.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.residuals import Points, TrainingSet, residual_at
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.samplers import Selection
from pdedsl.engine.sampling.validation import Validation

_QUANTUM = 2.0**-40


@dataclass(frozen=True)
class _Weights:
    """For peaked data, for spikes and for causality."""

    early_measure_power: float = 0.5  # to which peaked data raises each point's measure at first
    early_until: float = 0.03  # a relative residual
    measure_power: float = 0.8  # and from then on
    spike: float = 4  # c, against the term's mean residual
    tolerated_past: float = 2e-3  # R₀
    causal_power: float = 1.5  # p


_WEIGHTS = _Weights()


class Weighting:
    def __init__(
        self, validations: Sequence[Validation], relative_residual: float, peaked: bool, arrow: int, time_axis: int
    ) -> None:
        self._validations, self._peaked, self._arrow = validations, peaked, arrow
        self._time_axis = time_axis
        # By measure alone a peak counts for next to nothing, and at first the cheapest way down is to ignore it.
        early = relative_residual > _WEIGHTS.early_until
        self._power = (_WEIGHTS.early_measure_power if early else _WEIGHTS.measure_power) if peaked else 1
        if arrow:
            inside = [validation for validation in validations if validation.term.interior]
            times = torch.cat([arrow * each.draw.points[:, time_axis] for each in inside])
            self._times, order = times.sort(stable=True)
            sizes = torch.cat([validation.weights * _sizes(validation.residual) for validation in inside])[order]
            # A GPU adds in an order that changes from run to run, so the sums are made exact.
            self._past = ((sizes.double() / _QUANTUM).round().cumsum(0) * _QUANTUM).to(sizes)

    def training_set(
        self, validation: Validation, selection: Selection, scales: Scales, network: Network
    ) -> TrainingSet:
        """The weighted rows of the validation's term, at the selected collocation points."""
        term, points, measure = validation.term, selection.points, selection.measure**self._power
        row_weights = scales.row_weights(term, points)
        emphasis = self._emphasis(validation, points, lambda: residual_at(term, points, row_weights, network))
        return TrainingSet(term, points, row_weights * (measure / measure.sum() * emphasis).sqrt()[:, None])

    def fresh_loss(self) -> float:
        """The loss, weighted as in training, over all the validation points."""
        return float(sum(map(self._loss, self._validations))) or torch.finfo(self._validations[0].weights.dtype).tiny

    def _loss(self, validation: Validation) -> Tensor:
        emphasis = self._emphasis(validation, validation.points, lambda: validation.residual)
        return validation.weights * emphasis @ _sizes(validation.residual).square()

    def _emphasis(self, validation: Validation, points: Points, residual: Callable[[], Tensor]) -> Tensor:
        """`residual` may cost a forward pass, which peaked data does without."""
        emphasis = validation.weights.new_ones(len(points))
        if not self._peaked:
            # A spike at a singular corner cannot be fitted, and squared it would spoil the rest: Huber's loss.
            emphasis = (_WEIGHTS.spike * validation.mean_size / _sizes(residual())).nan_to_num(1).clamp(max=1)
        if self._arrow:
            # Later times count only as far as earlier ones are right. Least squares would otherwise let the
            # solution die away early, since nothing is cheaper to fit afterwards.
            now = torch.searchsorted(self._times, self._arrow * points.sites[:, 0, self._time_axis])
            past = self._past[now.clamp(max=len(self._past) - 1)]
            emphasis /= (1 + past / _WEIGHTS.tolerated_past) ** (2 * _WEIGHTS.causal_power)
        return emphasis


def _sizes(residual: Tensor) -> Tensor:
    return residual.norm(dim=-1).nan_to_num(0, 0, 0)

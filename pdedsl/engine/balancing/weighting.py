"""How much each training point counts, given where the residual is now."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.residuals import Points, TrainingSet, residual_at
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.samplers import Selection
from pdedsl.engine.sampling.validation import Validation

_EARLY_MEASURE_POWER, _MEASURE_POWER = 0.5, 0.8
_EARLY_UNTIL = 0.03  # relative residual
_SPIKE = 4  # times the term's mean residual
_TOLERATED_PAST = 2e-3
_CAUSAL_POWER = 1.5
_QUANTUM = 2.0**-40


class Weighting:
    def __init__(
        self, validations: Sequence[Validation], relative_residual: float, peaked: bool, arrow: int, time_axis: int
    ) -> None:
        self._validations, self._peaked, self._arrow = validations, peaked, arrow
        self._time_axis = time_axis
        # By measure alone a peak counts for next to nothing, and at first the cheapest way down is to ignore it.
        early = relative_residual > _EARLY_UNTIL
        self._power = (_EARLY_MEASURE_POWER if early else _MEASURE_POWER) if peaked else 1
        if arrow:
            inside = [validation for validation in validations if validation.term.interior]
            self._times, order = torch.cat(
                [arrow * validation.draw.points[:, time_axis] for validation in inside]
            ).sort(stable=True)
            sizes = torch.cat([validation.weights * _sizes(validation.residual) for validation in inside])[order]
            # A GPU adds in an order that changes from run to run, so the sums are made exact.
            self._past = ((sizes.double() / _QUANTUM).round().cumsum(0) * _QUANTUM).to(sizes)

    def training_set(
        self, validation: Validation, selection: Selection, scales: Scales, network: Network
    ) -> TrainingSet:
        """The training rows of the validated term."""
        term, points, measure = validation.term, selection.points, selection.measure**self._power
        row_weights = scales.row_weights(term, points)
        emphasis = self._emphasis(validation, points, lambda: residual_at(term, points, row_weights, network))
        return TrainingSet(term, points, row_weights * (measure / measure.sum() * emphasis).sqrt()[:, None])

    def fresh_loss(self) -> float:
        """The loss, weighted as in training, over all the validated points."""
        return float(sum(map(self._loss, self._validations))) or torch.finfo(self._validations[0].weights.dtype).tiny

    def _loss(self, validation: Validation) -> Tensor:
        emphasis = self._emphasis(validation, validation.points, lambda: validation.residual)
        return validation.weights * emphasis @ _sizes(validation.residual).square()

    def _emphasis(self, validation: Validation, points: Points, residual: Callable[[], Tensor]) -> Tensor:
        """`residual` may cost a forward pass, which peaked data does without."""
        emphasis = validation.weights.new_ones(len(points))
        if not self._peaked:
            # A spike at a singular corner cannot be fitted, and squared it would spoil the rest: Huber's loss.
            emphasis = (_SPIKE * validation.mean_size / _sizes(residual())).nan_to_num(1).clamp(max=1)
        if self._arrow:
            # Later times count only as far as earlier ones are right. Least squares would otherwise let the
            # solution die away early, since nothing is cheaper to fit afterwards.
            now = torch.searchsorted(self._times, self._arrow * points.sites[:, 0, self._time_axis])
            emphasis /= (1 + self._past[now.clamp(max=len(self._past) - 1)] / _TOLERATED_PAST) ** (2 * _CAUSAL_POWER)
        return emphasis


def _sizes(residual: Tensor) -> Tensor:
    return residual.norm(dim=-1).nan_to_num(0, 0, 0)

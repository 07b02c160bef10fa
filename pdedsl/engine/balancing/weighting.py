"""Iteratively reweighted least squares: how much each collocation point counts, given where the residual is now.

Huber weights, min(1, c/|r|), make a spike count by its size and not by its square (Huber, 1964).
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


@dataclass(frozen=True)
class _Weights:
    """For peaked data and for spikes."""

    early_measure_power: float = 0.5  # to which peaked data raises each point's measure at first
    early_until: float = 0.03  # a relative residual
    measure_power: float = 0.8  # and from then on
    spike: float = 4  # c, against the term's mean residual


_WEIGHTS = _Weights()


class Weighting:
    def __init__(self, validations: Sequence[Validation], relative_residual: float, peaked: bool) -> None:
        self._validations, self._peaked = validations, peaked
        # By measure alone a peak counts for next to nothing, and at first the cheapest way down is to ignore it.
        early = relative_residual > _WEIGHTS.early_until
        self._power = (_WEIGHTS.early_measure_power if early else _WEIGHTS.measure_power) if peaked else 1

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
        if self._peaked:
            return validation.weights.new_ones(len(points))
        # A spike at a singular corner cannot be fitted, and squared it would spoil the rest: Huber's loss.
        return (_WEIGHTS.spike * validation.mean_size / _sizes(residual())).nan_to_num(1).clamp(max=1)


def _sizes(residual: Tensor) -> Tensor:
    return residual.norm(dim=-1).nan_to_num(0, 0, 0)

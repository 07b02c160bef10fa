"""Levenberg-Marquardt steps of a given length, for a few variables whose residual is too costly to try many dampings.

With J = UΣVᵀ the step is δ = -V·Σ/(Σ² + λ)·Uᵀr, so the λ at which it just fits a trust region takes no new residual.

Moré, "The Levenberg-Marquardt algorithm: implementation and theory", Lecture Notes in Mathematics 630 (1978).
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class _Tuning:
    """A ratio is the fall of the loss over that which the linearisation predicts."""

    good_ratio: float = 0.6
    poor_ratio: float = 0.2
    after_good: float = 2.0  # the next radius, against the last step
    after_poor: float = 0.35
    damping_growth: float = 1.3  # in the search for a step that fits


_TUNING = _Tuning()


@dataclass(frozen=True)
class Spectrum:
    """The singular value decomposition of a Jacobian."""

    left: Tensor  # (row, mode)
    values: Tensor
    right: Tensor  # (variable, mode)

    @staticmethod
    def of(jacobian: Tensor) -> "Spectrum":
        rows, variables = jacobian.shape
        left, values, right = torch.linalg.svd(pad(jacobian, (0, 0, 0, max(0, variables - rows))), full_matrices=False)
        return Spectrum(left[:rows], values, right.T)

    def step(self, residual: Tensor, radius: float, least_damping: float) -> Tensor:
        """`least_damping` must be positive."""
        pulls, damping = self.values * (residual @ self.left), least_damping
        while (step := pulls / (self.values**2 + damping)).norm() > radius:
            damping = _TUNING.damping_growth * max(damping, float(self.values[-1]) ** 2 / 10)
        return -self.right @ step


def next_radius(radius: float, length: float, ratio: float) -> float:
    """After a step of that length."""
    if ratio > _TUNING.good_ratio:
        return max(radius, _TUNING.after_good * length)
    return radius if ratio > _TUNING.poor_ratio else _TUNING.after_poor * length

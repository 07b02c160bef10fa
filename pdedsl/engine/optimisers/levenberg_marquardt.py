"""The Levenberg-Marquardt method, with geodesic acceleration and Anderson mixing.

A step solves (JᵀJ + λM)δ = -Jᵀr(θ). It is then corrected with the same factor for the residual that it really left,
δ ← δ - (JᵀJ + λM)⁻¹(Jᵀr(θ + δ) + λMδ), which bends it along the valley for the price of one residual. The first
correction is geodesic acceleration, and Anderson mixing speeds up the later ones.

Marquardt, "An algorithm for least-squares estimation of nonlinear parameters", J. SIAM 11 (1963).
Transtrum and Sethna, "Improvements to the Levenberg-Marquardt algorithm for nonlinear least-squares minimization",
arXiv:1201.5885 (2012).
Anderson, "Iterative procedures for nonlinear integral equations", J. ACM 12 (1965).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.optimisers.least_squares import Factorisation, LeastSquares, LinearSolver
from pdedsl.engine.runtime.ranks import ALONE, Ranks

# The work of a step beyond the linearisation. Preconditioning precedes its first precise factorisation.
Operation = Literal["preconditioning", "factorisation", "residual", "correction"]


@dataclass
class Damping:
    """What one step hands on to the next."""

    value: float = 0.0  # λ, which must be positive before the first step
    precise_below: float = 0.0  # a λ under this is lost in the rounding of JᵀJ


class _Linearisation(NamedTuple):
    """Sums over all ranks' rows."""

    vector: Tensor
    loss: Tensor
    gradient: Tensor
    solver: LinearSolver


class _Attempt(NamedTuple):
    vector: Tensor
    loss: float  # before it
    gain: float
    predicted: float
    indefinite: bool


@dataclass(frozen=True)
class Tuning:
    """A ratio is the fall of the loss over that which the linearisation predicts."""

    good_ratio: float = 0.5
    poor_ratio: float = 0.2
    after_good: float = 0.5  # factors on the damping
    after_poor: float = 1.5
    after_rejection: float = 4.0
    most_attempts: int = 8  # from one linearisation
    most_damping: float = 1e12  # times the loss; a run of failed steps must not push it to infinity
    most_corrections: int = 5
    sufficient_ratio: float = 0.8  # a step that reaches it is not corrected further
    rounding_margin: float = 2.0  # precise factors are used up to this many times a damping that was lost
    anderson_ridge: float = 1e5  # in roundings, on the diagonal of the corrections' Gram matrix


@dataclass(frozen=True)
class LevenbergMarquardt:
    problem: LeastSquares
    solver: Callable[[float], LinearSolver]  # for the problem's present Jacobian, given the first damping to be tried
    damping: Damping
    tuning: Tuning = Tuning()
    ranks: Ranks = ALONE
    charge: Callable[[Operation], None] = lambda operation: None

    def step(self, vector: Tensor) -> Tensor | None:
        """A θ with a lower loss, or None if no damping gives one."""
        damping, tuning, first_damping = self.damping, self.tuning, self.damping.value
        residual = self.problem.linearise(vector)
        loss, gradient = map(self.ranks.sum, (residual @ residual, self.problem.pulled_back(residual)))
        at, preconditioned = _Linearisation(vector, loss, gradient, self.solver(first_damping)), False
        for _ in range(tuning.most_attempts):
            precise = damping.value <= damping.precise_below
            if precise and not preconditioned:
                preconditioned = True
                self.charge("preconditioning")
            self.charge("factorisation")
            attempt = self._attempt(at, *at.solver.factor(damping.value, precise))
            if attempt.indefinite and not precise:
                damping.precise_below = tuning.rounding_margin * damping.value
            elif attempt.gain > 0:
                ratio = attempt.gain / attempt.predicted
                if ratio > tuning.good_ratio:
                    damping.value *= tuning.after_good
                elif ratio <= tuning.poor_ratio:
                    damping.value *= tuning.after_poor
                return attempt.vector
            else:
                damping.value *= tuning.after_rejection
        damping.value = min(damping.value, max(first_damping, tuning.most_damping * attempt.loss))
        return None

    def _attempt(self, at: _Linearisation, factor: Factorisation, indefinite: Tensor) -> _Attempt:
        """The step and its corrections. The host waits for the device once for each."""
        damping, tuning, ranks = self.damping.value, self.tuning, self.ranks
        step = -factor.backward(factor.forward(at.gradient))
        pull = at.solver.metric_times(step) * damping
        outlook = torch.stack([at.loss, step @ (pull - at.gradient), indefinite.to(step)]) * ranks.leads
        best, least = at.vector, math.inf
        targets, effects = [], []
        for correction in range(tuning.most_corrections + 1):
            trial = ranks.leading(at.vector + step)
            residual = self.problem.residual(trial)
            self.charge("residual")
            reached, loss, predicted, broken = ranks.sum(torch.cat([(residual @ residual)[None], outlook])).tolist()
            if broken or not (reached < least and predicted > 0):
                break
            best, least = trial, reached
            if reached < loss - tuning.sufficient_ratio * predicted or correction == tuning.most_corrections:
                break
            effects.append(factor.forward(ranks.sum(self.problem.pulled_back(residual)) + pull))
            targets.append(step - factor.backward(effects[-1]))
            self.charge("correction")
            step = self._anderson_weights(torch.stack(effects)) @ torch.stack(targets) if correction else targets[0]
            pull = at.solver.metric_times(step) * damping
        return _Attempt(best, loss, loss - least, predicted, bool(broken))

    def _anderson_weights(self, rows: Tensor) -> Tensor:
        """The weights, summing to one, of the shortest combination of the rows."""
        products = rows @ rows.T
        products.diagonal().mul_(1 + self.tuning.anderson_ridge * torch.finfo(rows.dtype).eps)
        weights = torch.linalg.solve_ex(products, rows.new_ones(len(rows))).result
        return weights / weights.sum()

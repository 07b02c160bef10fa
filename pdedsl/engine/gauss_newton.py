"""Gauss-Newton with Levenberg-Marquardt damping, and cheap corrections that bend each step along the valley."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.batches import Batch, stacked_residual
from pdedsl.engine.damping import step_metric
from pdedsl.engine.network import Network
from pdedsl.engine.work import Work, factorisation_cost, jacobian_cost, pass_cost, qr_cost

_MOST_CORRECTIONS = 5
_MOST_ATTEMPTS = 8
_LEAST_DAMPING = 0.3  # times the loss on fresh points
_GRAM_BLOCK = 160


def lower_gram(jacobian: Tensor) -> Tensor:
    """The lower triangle of JᵀJ, by block rows, for little more than half the operations of the whole product."""
    size = jacobian.shape[1]
    gram = jacobian.new_zeros(size, size)
    block = _GRAM_BLOCK if jacobian.is_cpu else size
    for start in range(0, size, block):
        stop = start + block
        torch.mm(jacobian[:, start:stop].T, jacobian[:, :stop], out=gram[start:stop, :stop])
    return gram


@dataclass(frozen=True)
class _Linearisation:
    network: Network
    batches: Sequence[Batch]
    residual: Tensor
    jacobian: Tensor
    metric: Tensor

    @cached_property
    def gram(self) -> Tensor:
        return lower_gram(self.jacobian)

    @cached_property
    def metric_root(self) -> Tensor:
        return torch.linalg.cholesky_ex(self.metric, upper=True).L


class GaussNewton:
    steps_a_stage = 20

    def __init__(self, work: Work) -> None:
        self.steps = 0
        self._work = work
        self._damping = self._lost_in_rounding = 0.0

    def improve(self, network: Network, batches: Sequence[Batch], fresh_loss: float, steps: int) -> Network:
        """A few steps on one set of points; more would fit the points and not the problem."""
        # While the loss on fresh points is high, a small loss on these does not justify long steps.
        self._damping = max(self._damping, _LEAST_DAMPING * fresh_loss)
        self._lost_in_rounding /= 1.5  # it changes with the network, so Cholesky gets another try
        metric = step_metric(network, torch.cat([batch.jet[0] for batch in batches]))
        jacobian = metric.new_empty(sum(batch.rows for batch in batches), network.size)
        parts = jacobian.split([batch.rows for batch in batches])
        for _ in range(steps):
            if self._work.reason_to_stop():
                break
            residual = torch.cat([b.linearise(network, part).flatten() for b, part in zip(batches, parts, strict=True)])
            self._work.spent += sum(
                jacobian_cost(batch.term, len(batch.weights), network, network.size) for batch in batches
            )
            self.steps += 1
            better = self._step(_Linearisation(network, batches, residual, jacobian, metric))
            if better is None:
                break
            network = better
        return network

    def _step(self, at: _Linearisation) -> Network | None:
        gradient = at.residual @ at.jacobian
        loss, first_damping = float(at.residual @ at.residual), self._damping
        for _ in range(_MOST_ATTEMPTS):
            factor = self._factor(at)
            step = -solve_factored(factor, gradient)
            predicted = loss - float((at.residual + at.jacobian @ step).square().sum())
            network, reached = self._corrected(at, factor, step, good_enough=loss - 0.8 * predicted)
            if (gain := loss - reached) > 0:
                self._damping *= 0.5 if gain > 0.5 * predicted else 1 if gain > 0.2 * predicted else 1.5
                return network
            self._damping *= 4
        self._damping = min(self._damping, max(first_damping, 1e12 * loss))
        return None

    def _factor(self, at: _Linearisation) -> Tensor:
        """A lower triangular root of JᵀJ + damping·metric.

        JᵀJ squares the condition number. Once the damping is lost in its rounding, QR takes over: slower, but exact.
        """
        rows, size = at.jacobian.shape
        if self._damping > self._lost_in_rounding:
            factor, indefinite = torch.linalg.cholesky_ex(torch.add(at.gram, at.metric, alpha=self._damping))
            self._work.spent += factorisation_cost(size)
            if not indefinite:
                return factor
            self._lost_in_rounding = 2 * self._damping
        self._work.spent += qr_cost(rows + size, size)
        return torch.linalg.qr(torch.cat([at.jacobian, math.sqrt(self._damping) * at.metric_root]), mode="r").R.T

    def _corrected(self, at: _Linearisation, factor: Tensor, step: Tensor, good_enough: float) -> tuple[Network, float]:
        """Solves again, with the same factor, for the residual that the step really left.

        The first correction is geodesic acceleration, and Anderson mixing speeds up the later ones. Each costs a
        forward pass, which is far less than a new Gram matrix.
        """
        best, least = at.network, math.inf
        targets, effects = [], []
        for correction in range(_MOST_CORRECTIONS + 1):
            trial = at.network.holding(at.network.blocks.vector + step)
            residual = stacked_residual(at.batches, trial)
            self._work.spent += sum(pass_cost(batch.term, len(batch.weights), trial) for batch in at.batches)
            if not (loss := float(residual @ residual)) < least:
                break
            best, least = trial, loss
            if loss < good_enough or correction == _MOST_CORRECTIONS:
                break
            move = -solve_factored(factor, residual @ at.jacobian + self._damping * (at.metric @ step))
            targets.append(step + move)
            effects.append(move @ factor)
            self._work.spent += 20 * (at.jacobian.numel() + 3 * factor.numel())
            step = _anderson_weights(torch.stack(effects)) @ torch.stack(targets)
        return best, least


def solve_factored(factor: Tensor, right: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(factor, right[:, None], upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True)[:, 0]


def _anderson_weights(rows: Tensor) -> Tensor:
    """The weights, summing to one, of the shortest combination of the rows."""
    products = rows @ rows.T
    products.diagonal().mul_(1 + 1e5 * torch.finfo(rows.dtype).eps)
    weights = torch.linalg.solve_ex(products, rows.new_ones(len(rows))).result
    return weights / weights.sum()

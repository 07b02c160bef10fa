"""Gauss-Newton with Levenberg-Marquardt damping, and cheap corrections that bend each step along the valley."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.cost_model import correction_cost, factorisation_cost, gram_cost, jacobian_cost, pass_cost
from pdedsl.engine.loss.jacobian import Rows
from pdedsl.engine.loss.metric import Metric, step_metric
from pdedsl.engine.loss.residuals import TrainingSet
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.factors import Factor, lower_gram, ridged_root, whitened
from pdedsl.engine.optimisers.state import OptimizerMemory
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.ranks import Ranks

_STEPS_A_STAGE = 20
_MOST_CORRECTIONS = 5
_MOST_ATTEMPTS = 8
_LEAST_DAMPING = 0.3  # times the loss on fresh points


@dataclass(frozen=True)
class _Linearisation:
    """Sums over all ranks' rows."""

    network: Network
    rows: Rows
    metric: Metric
    ranks: Ranks
    loss: Tensor
    gradient: Tensor
    gram: Tensor
    first_damping: float

    @staticmethod
    def at(network: Network, rows: Rows, metric: Metric, ranks: Ranks, damping: float) -> "_Linearisation":
        residual = rows.linearise(network.blocks.vector)
        sums = residual @ residual, rows.pulled_back(residual), lower_gram(rows.jacobian(), network.size, residual)
        loss, gradient, gram = map(ranks.sum, sums)
        return _Linearisation(network, rows, metric, ranks, loss, gradient, gram, damping)

    def rough_factor(self, damping: float) -> tuple[Factor, Tensor]:
        """Of JᵀJ + damping·metric, and whether rounding left that indefinite."""
        root, indefinite = torch.linalg.cholesky_ex(self.metric.added_to(self.gram, damping))
        return Factor((root,)), indefinite

    def fine_factor(self, damping: float) -> tuple[Factor, Tensor]:
        """The same without squaring the condition number: Cholesky QR, which unlike Householder's sums over rows."""
        first, gram, metric = self._whitened
        second, indefinite = torch.linalg.cholesky_ex(torch.add(gram, metric, alpha=damping))
        return Factor((first, second)), indefinite

    @cached_property
    def _whitened(self) -> tuple[Tensor, Tensor, Tensor]:
        root = self.ranks.leading(ridged_root(self.metric.added_to(self.gram, self.first_damping)))
        gram = self.ranks.sum(lower_gram((whitened(block, root) for block in self.rows.jacobian()), len(root), root))
        return root, gram, lower_gram([whitened(self.metric.root, root)], len(root), root)


class _Attempt(NamedTuple):
    network: Network
    loss: float  # before it
    gain: float
    predicted: float
    indefinite: bool


class GaussNewton:
    def __init__(self, memory: OptimizerMemory, sizes: Sizes, work: Budget) -> None:
        self._memory, self._sizes, self._work = memory, sizes, work
        self._rows: Rows | None = None

    def improve(self, network: Network, sets: Sequence[TrainingSet], fresh_loss: float) -> Network:
        """A few steps on one set of points; more would fit the points and not the problem."""
        memory, ranks = self._memory, self._work.ranks
        # While the loss on fresh points is high, a small loss on these does not justify long steps.
        memory.damping = max(memory.damping, _LEAST_DAMPING * fresh_loss)
        memory.lost_in_rounding /= 1.5  # it changes with the network, so plain Cholesky gets another try
        metric = step_metric(network, self._sizes.system.values, sets, memory.caution)
        rows = self._rows_of(network, sets)
        cost = sum(jacobian_cost(s.term, len(s), network, network.size) for s in sets)
        for _ in range(math.ceil(_STEPS_A_STAGE / self._sizes.selections)):
            if self._work.reason_to_stop(cost):
                break
            memory.steps += 1
            self._work.spent += cost
            better = self._step(_Linearisation.at(network, rows, metric, ranks, memory.damping), sets)
            if better is None:
                break
            network = better
        return network

    def _rows_of(self, network: Network, sets: Sequence[TrainingSet]) -> Rows:
        batches = [batch for whole in sets for batch in whole[self._work.ranks.share(len(whole))].batches(network)]
        if self._rows and self._rows.takes(network, batches):
            self._rows.refill(batches)
        else:
            self._rows = None  # frees the old Jacobian first
            self._rows = Rows(network, batches)
        return self._rows

    def _step(self, at: _Linearisation, sets: Sequence[TrainingSet]) -> Network | None:
        memory, size = self._memory, at.network.size
        refined = False
        for _ in range(_MOST_ATTEMPTS):
            fine = memory.damping <= memory.lost_in_rounding
            if fine and not refined:
                rows, refined = sum(s.rows for s in sets) + size, True
                self._work.spent += 2.3 * gram_cost(rows, size, at.network) + 4 * factorisation_cost(size, at.network)
            self._work.spent += factorisation_cost(size, at.network)
            attempt = self._attempt(at, sets, *(at.fine_factor if fine else at.rough_factor)(memory.damping))
            if attempt.indefinite and not fine:
                memory.lost_in_rounding = 2 * memory.damping
            elif attempt.gain > 0:
                ratio = attempt.gain / attempt.predicted
                memory.damping *= 0.5 if ratio > 0.5 else 1 if ratio > 0.2 else 1.5
                return attempt.network
            else:
                memory.damping *= 4
        memory.damping = min(memory.damping, max(at.first_damping, 1e12 * attempt.loss))
        return None

    def _attempt(self, at: _Linearisation, sets: Sequence[TrainingSet], factor: Factor, indefinite: Tensor) -> _Attempt:
        """Takes the step, and then solves again with the same factor for the residual that it really left.

        The first correction is geodesic acceleration, and Anderson mixing speeds up the later ones. Each costs a
        forward pass, which is far less than a new Gram matrix. The host waits for the device once for each.
        """
        damping, ranks, network = self._memory.damping, at.ranks, at.network
        step = -factor.solve(at.gradient)
        pull = at.metric.times(step) * damping
        outlook = torch.stack([at.loss, step @ (pull - at.gradient), indefinite.to(step)]) * ranks.leads
        best, least = network, math.inf
        targets, effects = [], []
        for correction in range(_MOST_CORRECTIONS + 1):
            trial = ranks.leading(network.blocks.vector + step)
            residual = at.rows.residual(trial)
            self._work.spent += sum(pass_cost(s.term, len(s), network) for s in sets)
            reached, loss, predicted, broken = ranks.sum(torch.cat([(residual @ residual)[None], outlook])).tolist()
            if broken or not (reached < least and predicted > 0):
                break
            best, least = network.holding(trial), reached
            if reached < loss - 0.8 * predicted or correction == _MOST_CORRECTIONS:
                break
            effects.append(factor.forward(ranks.sum(at.rows.pulled_back(residual)) + pull))
            targets.append(step - factor.backward(effects[-1]))
            self._work.spent += correction_cost(sum(s.rows for s in sets), network)
            step = _anderson_weights(torch.stack(effects)) @ torch.stack(targets) if correction else targets[0]
            pull = at.metric.times(step) * damping
        return _Attempt(best, loss, loss - least, predicted, bool(broken))


def _anderson_weights(rows: Tensor) -> Tensor:
    """The weights, summing to one, of the shortest combination of the rows."""
    products = rows @ rows.T
    products.diagonal().mul_(1 + 1e5 * torch.finfo(rows.dtype).eps)
    weights = torch.linalg.solve_ex(products, rows.new_ones(len(rows))).result
    return weights / weights.sum()

"""Hands a network's residual rows to the Levenberg-Marquardt method, and counts its work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.cost_model import (
    correction_cost,
    factorisation_cost,
    jacobian_cost,
    pass_cost,
    preconditioning_cost,
)
from pdedsl.engine.loss.jacobian import Rows
from pdedsl.engine.loss.metric import step_metric
from pdedsl.engine.loss.residuals import TrainingSet
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.dense import DenseSolver
from pdedsl.engine.optimisers.levenberg_marquardt import LevenbergMarquardt, Operation
from pdedsl.engine.optimisers.state import OptimizerState
from pdedsl.engine.runtime.budget import Budget


@dataclass(frozen=True)
class _Tuning:
    steps_a_stage: int = 20  # more would fit the points and not the problem
    # Times the loss on validation points. While that is high, a small training loss does not justify long steps.
    least_damping: float = 0.3
    # The rounding changes with the network, so with each set of points the normal equations get this much more room.
    rounding_relief: float = 1.5


_TUNING = _Tuning()


class GaussNewton:
    def __init__(self, state: OptimizerState, sizes: Sizes, budget: Budget) -> None:
        self._state, self._sizes, self._budget = state, sizes, budget
        self._rows: Rows | None = None

    def improve(self, network: Network, sets: Sequence[TrainingSet], fresh_loss: float) -> Network:
        """A few steps on one set of points."""
        state, budget, vector = self._state, self._budget, network.blocks.vector
        state.damping.value = max(state.damping.value, _TUNING.least_damping * fresh_loss)
        state.damping.precise_below /= _TUNING.rounding_relief
        metric = step_metric(network, self._sizes.system.values, sets, state.bias_damping)
        rows, costs = self._rows_of(network, sets), _costs(network, sets)

        def charge(operation: Operation) -> None:
            budget.spent += costs[operation]

        solver = partial(DenseSolver, rows.jacobian, metric, ranks=budget.ranks)
        method = LevenbergMarquardt(rows, solver, state.damping, ranks=budget.ranks, charge=charge)
        linearisation_cost = sum(jacobian_cost(whole.term, len(whole), network, network.size) for whole in sets)
        for _ in range(math.ceil(_TUNING.steps_a_stage / self._sizes.selections)):
            if budget.reason_to_stop(linearisation_cost):
                break
            state.steps += 1
            budget.spent += linearisation_cost
            if (better := method.step(vector)) is None:
                break
            vector = better
        return network.holding(vector)

    def _rows_of(self, network: Network, sets: Sequence[TrainingSet]) -> Rows:
        batches = [batch for whole in sets for batch in whole[self._budget.ranks.share(len(whole))].batches(network)]
        if self._rows and self._rows.takes(network, batches):
            self._rows.refill(batches)
        else:
            self._rows = None  # frees the old Jacobian first
            self._rows = Rows(network, batches)
        return self._rows


def _costs(network: Network, sets: Sequence[TrainingSet]) -> dict[Operation, float]:
    rows = sum(whole.rows for whole in sets)
    return {
        "preconditioning": preconditioning_cost(rows, network),
        "factorisation": factorisation_cost(network.size, network),
        "residual": sum(pass_cost(whole.term, len(whole), network) for whole in sets),
        "correction": correction_cost(rows, network),
    }

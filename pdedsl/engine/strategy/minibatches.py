"""Adam on shuffled minibatches, each with the same share of every term's points."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.cost_model import pass_cost
from pdedsl.engine.loss.residuals import TrainingSet
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.adam import AdamMoments
from pdedsl.engine.optimisers.state import OptimizerState
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.cuda_graphs import Replayed
from pdedsl.engine.runtime.random_numbers import Random


@dataclass(frozen=True)
class _Tuning:
    """The learning rate rises linearly, and then falls geometrically."""

    first_rate: float = 2e-2
    last_rate: float = 2e-4
    rising_steps: int = 50


_TUNING = _Tuning()


class Adam:
    """Its rate falls as the stages or the allowance of work run out."""

    def __init__(self, state: OptimizerState, sizes: Sizes, budget: Budget, random: Random) -> None:
        self._state, self._sizes, self._budget, self._random = state, sizes, budget, random

    def rate(self, steps_an_epoch: int) -> float:
        steps, sizes = self._state.steps, self._sizes
        done = max(self._budget.spent / self._budget.allowance, steps / (steps_an_epoch * sizes.epochs * sizes.stages))
        first, last = _TUNING.first_rate, _TUNING.last_rate
        return min(1, steps / _TUNING.rising_steps) * first * (last / first) ** min(1, done)

    def improve(self, network: Network, sets: Sequence[TrainingSet], fresh_loss: float) -> Network:
        state, ranks, vector = self._state, self._budget.ranks, network.blocks.vector
        state.moments = state.moments or AdamMoments.like(vector)
        pieces = math.ceil(max(map(len, sets)) / self._sizes.batch)
        lengths = [len(whole) // pieces or len(whole) for whole in sets]
        unbiased = [
            replace(whole, weights=whole.weights * math.sqrt(len(whole) / length / fresh_loss))
            for whole, length in zip(sets, lengths, strict=True)
        ]
        gradient = Replayed(partial(_gradient, network, unbiased))
        cost = 3 * sum(pass_cost(whole.term, length, network) for whole, length in zip(sets, lengths, strict=True))
        for chosen in self._minibatches(sets, lengths, pieces):
            if self._budget.reason_to_stop():
                break
            self._budget.spent += cost
            state.steps += 1
            mine = [indices[ranks.share(len(indices))] for indices in chosen]
            vector = vector.add(state.moments.direction(ranks.sum(gradient(vector, *mine))), alpha=self.rate(pieces))
        return network.holding(vector)

    def _minibatches(self, sets: Sequence[TrainingSet], lengths: Sequence[int], pieces: int) -> Iterator[list[Tensor]]:
        for _ in range(math.ceil(self._sizes.epochs / self._sizes.selections)):
            orders = [
                self._random.permutation(len(whole)).split(length) for whole, length in zip(sets, lengths, strict=True)
            ]
            for piece in range(pieces):
                yield [order[piece % len(order)] for order in orders]


def _gradient(network: Network, sets: Sequence[TrainingSet], vector: Tensor, *chosen: Tensor) -> Tensor:
    network = network.holding(vector)
    batches = (batch for whole, indices in zip(sets, chosen, strict=True) for batch in whole[indices].batches(network))
    return sum((batch.gradient(network) for batch in batches), torch.zeros_like(vector))

"""Adam on the whole set of training points, with a rate that falls as the allowance of work is spent."""

from collections.abc import Sequence

import torch

from pdedsl.engine.adam import AdamMoments
from pdedsl.engine.batches import Batch
from pdedsl.engine.network import Network
from pdedsl.engine.work import Work, pass_cost

_FIRST_RATE, _LAST_RATE = 1e-2, 1e-4


class Adam:
    steps_a_stage = 500

    def __init__(self, work: Work) -> None:
        self.steps = 0
        self._work = work
        self._moments: AdamMoments | None = None

    def improve(self, network: Network, batches: Sequence[Batch], fresh_loss: float, steps: int) -> Network:
        self._moments = self._moments or AdamMoments(network.blocks.vector)
        for _ in range(steps):
            if self._work.reason_to_stop():
                break
            # Dividing by the loss keeps the gradient clear of Adam's epsilon, whatever the problem's size.
            gradient = torch.stack([batch.gradient(network) for batch in batches]).sum(0) / fresh_loss
            self._work.spent += 3 * sum(pass_cost(batch.term, len(batch.weights), network) for batch in batches)
            self.steps += 1
            rate = _FIRST_RATE * (_LAST_RATE / _FIRST_RATE) ** (self._work.spent / self._work.allowance)
            step = min(1, self.steps / 50) * rate * self._moments.direction(gradient.nan_to_num(0, 0, 0))
            network = network.holding(network.blocks.vector + step)
        return network

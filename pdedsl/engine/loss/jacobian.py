"""One rank's residual rows and their Jacobian, in buffers that stay in place so that passes can be replayed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.residuals import Batch
from pdedsl.engine.runtime.cuda_graphs import Replayed
from pdedsl.engine.runtime.hardware import hardware_of

KEPT_SHARE = 1 / 16  # of the memory, for the Jacobian; the rows past it are computed again at every use


class Rows:
    def __init__(self, network: Network, batches: Sequence[Batch]) -> None:
        self._network = network
        self._batches = [replace(batch, data=batch.data.clone()) for batch in batches]
        room = KEPT_SHARE * hardware_of(network.scale).memory / (network.size * network.scale.element_size())
        kept = sum(end <= room for end in accumulate(batch.rows for batch in batches))
        first, self._others = self._batches[:kept], self._batches[kept:]
        self._kept = network.scale.new_empty(sum(batch.rows for batch in first), network.size)
        self._residual = Replayed(partial(_residual, network, self._batches))
        self._linearise = Replayed(partial(_linearise, network, first, self._kept, self._others))

    def takes(self, network: Network, batches: Sequence[Batch]) -> bool:
        """Whether `refill` will do for these."""

        def layout(batches: Sequence[Batch]) -> list[tuple[int, torch.Size]]:
            return [(id(batch.term), batch.weights.shape) for batch in batches]

        same_network = network.scale is self._network.scale and network.blocks.shapes == self._network.blocks.shapes
        return same_network and layout(batches) == layout(self._batches)

    def refill(self, batches: Sequence[Batch]) -> None:
        for held, batch in zip(self._batches, batches, strict=True):
            held.jet.copy_(batch.jet)
            held.data.copy_(batch.data)
            held.weights.copy_(batch.weights)

    def residual(self, vector: Tensor) -> Tensor:
        return self._residual(vector)

    def linearise(self, vector: Tensor) -> Tensor:
        """Moves the Jacobian to these weights, and returns the residual there."""
        self._network = self._network.holding(vector)
        return self._linearise(vector)

    def jacobian(self) -> Iterator[Tensor]:
        """In blocks of rows."""
        yield self._kept
        for batch in self._others:
            block = self._kept.new_empty(batch.rows, self._network.size)
            batch.linearise(self._network, block)
            yield block

    def pulled_back(self, residual: Tensor) -> Tensor:
        """Jᵀ times a residual."""
        parts = residual.split([len(self._kept), *(batch.rows for batch in self._others)])
        first, *others = (part @ block for part, block in zip(parts, self.jacobian(), strict=True))
        return sum(others, first)


def _residual(network: Network, batches: Sequence[Batch], vector: Tensor) -> Tensor:
    network = network.holding(vector)
    return torch.cat([vector[:0], *(batch.residual(network).flatten() for batch in batches)])


def _linearise(
    network: Network, kept: Sequence[Batch], jacobian: Tensor, others: Sequence[Batch], vector: Tensor
) -> Tensor:
    network, blocks = network.holding(vector), jacobian.split([batch.rows for batch in kept])
    residuals = [batch.linearise(network, block).flatten() for batch, block in zip(kept, blocks, strict=True)]
    return torch.cat([*residuals, _residual(network, others, vector)])

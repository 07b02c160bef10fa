"""The layers stacked by KRnet's squeezing schedule, and the fit of the stack to samples."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.adam import AdamMoments
from pdedsl.engine.blocks import Blocks
from pdedsl.engine.krnet.layers import AffineCoupling, BoundedMap, Layer, Nonlinear, Rotation, ScaleAndBias, Weights
from pdedsl.engine.randomness import Random

_BATCH = 512
_LEARNING_RATE = 0.015


def normal_log_density(squared_norm: Tensor, dimension: int, deviation: float = 1.0) -> Tensor:
    return -squared_norm / (2 * deviation**2) - dimension * math.log(deviation * math.sqrt(2 * math.pi))


def _schedule(dimension: int, step: int, couplings: int, width: int) -> list[tuple[int, Layer]]:
    """Each layer with the number of leading coordinates that it acts on; the others are frozen."""
    # The leading scale-and-bias centres a narrow peak, which the first rotation would otherwise throw about.
    layers: list[tuple[int, Layer]] = [(dimension, BoundedMap()), (dimension, ScaleAndBias(dimension, limit=14))]
    size = dimension
    while size > step:
        layers.append((size, Rotation(size)))
        for index in range(couplings):
            kept = step if index % 2 else size - step
            layers += [(size, ScaleAndBias(size)), (size, AffineCoupling(size, kept, width))]
        size -= step
    return [*layers, (size, Rotation(size)), (size, ScaleAndBias(size)), (size, Nonlinear(size))]


@dataclass(frozen=True)
class Flow:
    dimension: int
    layers: tuple[tuple[int, Layer], ...]
    blocks: Blocks

    @staticmethod
    def initial(dimension: int, step: int, couplings: int, width: int, random: Random) -> "Flow":
        """`step` coordinates are frozen after each block of `couplings` coupling layers, an even number."""
        layers = _schedule(dimension, step, couplings, width)
        tensors = {
            f"{index}.{name}": tensor
            for index, (_, layer) in enumerate(layers)
            for name, tensor in layer.initial(random).items()
        }
        return Flow(dimension, tuple(layers), Blocks.of(tensors))

    def holding(self, vector: Tensor) -> "Flow":
        return replace(self, blocks=self.blocks.holding(vector))

    def _weights(self) -> dict[int, Weights]:
        weights: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in self.blocks.views().items():
            index, name = key.split(".")
            weights[int(index)][name] = tensor
        return {index: weights[index] for index in range(len(self.layers))}

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The Gaussian image of points in the cube, and the map's log-determinant."""
        weights = self._weights()
        frozen: list[Tensor] = []
        total = x.new_zeros(len(x))
        for index, (size, layer) in enumerate(self.layers):
            if size < x.shape[1]:
                x, leaving = x.split([size, x.shape[1] - size], -1)
                frozen.insert(0, leaving)
            x, log_determinant = layer.forward(weights[index], x)
            total = total + log_determinant
        return torch.cat([x, *frozen], -1), total

    def inverse(self, z: Tensor) -> Tensor:
        weights = self._weights()
        x = z[:, :0]
        for index, (size, layer) in reversed(list(enumerate(self.layers))):
            if size > x.shape[1]:
                x = torch.cat([x, z[:, x.shape[1] : size]], -1)
            x = layer.inverse(weights[index], x)
        return x

    def log_density(self, x: Tensor) -> Tensor:
        z, log_determinant = self.forward(x)
        return normal_log_density(z.square().sum(-1), self.dimension) + log_determinant

    def _standardised(self, samples: Tensor) -> "Flow":
        """Jumps to the samples' centre and spread, which gradient steps would take hundreds of steps to reach."""
        unbounded, _ = self.layers[0][1].forward({}, samples)
        tensors = self.blocks.views()
        for name, tensor in ScaleAndBias(self.dimension).standardising(unbounded).items():
            tensors[f"1.{name}"] = tensor
        return replace(self, blocks=Blocks.of(tensors))

    def fitted(self, points: Tensor, weights: Tensor, steps: int, random: Random) -> "Flow":
        """Minimises the cross-entropy from weighted points to the flow, starting from this one."""
        samples = points[random.choice(weights, steps * _BATCH)]
        vector = self._standardised(samples).blocks.vector
        moments = AdamMoments(vector)
        # The leading scale-and-bias is set already, and its bias is too stiff for a shared learning rate.
        rates = torch.full_like(vector, _LEARNING_RATE)
        self.blocks.views(rates)["1.b"].zero_()
        for step, batch in enumerate(samples.split(_BATCH)):
            with torch.enable_grad():
                trial = vector.detach().requires_grad_()
                (gradient,) = torch.autograd.grad(-self.holding(trial).log_density(batch).mean(), trial)
            pace = min((step + 1) / 5, 1 - step / steps)
            vector = vector + pace * rates * moments.direction(gradient.nan_to_num(0, 0, 0))
        return self.holding(vector)

"""KRnet: a normalising flow z = f(x) with the block-triangular structure of the Knothe-Rosenblatt rearrangement.

Its density is p(x) = N(f(x))·|det ∇f(x)|, and it is fitted to weighted points by the cross-entropy -Σ w_i log p(x_i).
Tang, Wan and Liao, Deep density estimation via invertible block-triangular mapping, 2020.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from pdedsl.engine.ansatz.blocks import Blocks
from pdedsl.engine.optimisers.adam import AdamMoments
from pdedsl.engine.runtime.cuda_graphs import Replayed
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet.layers import (
    AffineCoupling,
    BoundedMap,
    Layer,
    Nonlinear,
    Rotation,
    ScaleAndBias,
    Weights,
)

QUICK_BATCH = 512


@dataclass(frozen=True)
class _QuickFit:
    """Adam's learning rate rises to this, and then falls linearly to zero."""

    rate: float = 0.015
    rising_steps: int = 5


_QUICK_FIT = _QuickFit()


def normal_log_density(squared_norm: Tensor, dimension: int) -> Tensor:
    return -(squared_norm + dimension * math.log(2 * math.pi)) / 2


@dataclass(frozen=True)
class Layout:
    """A third of the coordinates is frozen after each block of `couplings` coupling layers, an even number."""

    dimension: int
    couplings: int
    width: int

    @cached_property
    def layers(self) -> list[tuple[int, Layer]]:
        """Each layer with the number of leading coordinates that it acts on; the others are frozen."""
        size, step = self.dimension, math.ceil(self.dimension / 3)
        # The leading scale-and-bias centres a narrow peak, which the first rotation would otherwise throw about.
        layers: list[tuple[int, Layer]] = [(size, BoundedMap()), (size, ScaleAndBias(size, limit=14))]
        while size > step:
            layers.append((size, Rotation(size)))
            for index in range(self.couplings):
                kept = step if index % 2 else size - step
                layers += [(size, ScaleAndBias(size)), (size, AffineCoupling(size, kept, self.width))]
            size -= step
        return [*layers, (size, Rotation(size)), (size, ScaleAndBias(size)), (size, Nonlinear(size))]

    def initial(self, random: Random) -> Blocks:
        weights = [layer.initial(random) for _, layer in self.layers]
        return Blocks.of({f"{index}.{name}": each[name] for index, each in enumerate(weights) for name in each})

    @cached_property
    def shapes(self) -> Mapping[str, torch.Size]:
        return self.initial(Random(0, torch.device("cpu"), torch.float32)).shapes

    @cached_property
    def gradient(self) -> Replayed:
        """Recorded once for all the flows that descend from one. It holds a copy, so that it is freed with this."""
        return Replayed(partial(_gradient, replace(self)))


@dataclass(frozen=True)
class Flow:
    layout: Layout
    blocks: Blocks

    @staticmethod
    def initial(dimension: int, couplings: int, width: int, random: Random) -> "Flow":
        layout = Layout(dimension, couplings, width)
        return Flow(layout, layout.initial(random))

    @property
    def dimension(self) -> int:
        return self.layout.dimension

    def holding(self, vector: Tensor) -> "Flow":
        return replace(self, blocks=self.blocks.holding(vector))

    def _weights(self) -> dict[int, Weights]:
        weights: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in self.blocks.views().items():
            index, name = key.split(".")
            weights[int(index)][name] = tensor
        return {index: weights[index] for index in range(len(self.layout.layers))}

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The Gaussian image of points in the cube, and the map's log-determinant."""
        weights = self._weights()
        frozen: list[Tensor] = []
        total = x.new_zeros(len(x))
        for index, (size, layer) in enumerate(self.layout.layers):
            if size < x.shape[1]:
                x, leaving = x.split([size, x.shape[1] - size], -1)
                frozen.insert(0, leaving)
            x, log_determinant = layer.forward(weights[index], x)
            total = total + log_determinant
        return torch.cat([x, *frozen], -1), total

    def inverse(self, z: Tensor) -> Tensor:
        weights = self._weights()
        x = z[:, :0]
        for index, (size, layer) in reversed(list(enumerate(self.layout.layers))):
            if size > x.shape[1]:
                x = torch.cat([x, z[:, x.shape[1] : size]], -1)
            x = layer.inverse(weights[index], x)
        return x

    def log_density(self, x: Tensor) -> Tensor:
        z, log_determinant = self.forward(x)
        return normal_log_density(z.square().sum(-1), self.dimension) + log_determinant

    def standardised(self, samples: Tensor) -> "Flow":
        """Jumps to the samples' centre and spread, which gradient steps would take hundreds of steps to reach."""
        unbounded, _ = BoundedMap().forward({}, samples)
        tensors = self.blocks.views()
        for name, tensor in ScaleAndBias(self.dimension).standardising(unbounded).items():
            tensors[f"1.{name}"] = tensor
        return replace(self, blocks=Blocks.of(tensors))

    def gradient(self, points: Tensor, weights: Tensor) -> Tensor:
        """Of the cross-entropy from weighted points to the flow."""
        return self.layout.gradient(self.blocks.vector, points, weights)

    def fitted(self, points: Tensor, weights: Tensor, steps: int, random: Random) -> "Flow":
        """A quick fit to weighted points, starting from this flow."""
        samples = points[random.choice(weights, steps * QUICK_BATCH)]
        flow, alike = self.standardised(samples), samples.new_ones(QUICK_BATCH)
        moments = AdamMoments.like(flow.blocks.vector)
        # The leading scale-and-bias is set already, and its bias is too stiff for a shared learning rate.
        rates = torch.full_like(flow.blocks.vector, _QUICK_FIT.rate)
        self.blocks.views(rates)["1.b"].zero_()
        for step, batch in enumerate(samples.split(QUICK_BATCH)):
            direction = moments.direction(flow.gradient(batch, alike))
            pace = min((step + 1) / _QUICK_FIT.rising_steps, 1 - step / steps)
            flow = flow.holding(flow.blocks.vector.addcmul(rates, direction, value=pace))
        return flow


def _gradient(layout: Layout, vector: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    with torch.enable_grad():
        trial = vector.detach().requires_grad_()
        return torch.autograd.grad(
            -(weights * Flow(layout, Blocks(layout.shapes, trial)).log_density(points)).mean(), trial
        )[0]


def flow_cost(flow: Flow, points: int, replayed: bool) -> float:
    """One pass through a flow, in either direction."""
    hardware = hardware_of(flow.blocks.vector)
    delay = hardware.replay_delay if replayed else hardware.call_delay
    return len(flow.layout.layers) * (12 * delay + points * (2500 + 300 * flow.dimension) / hardware.pointwise_speed)

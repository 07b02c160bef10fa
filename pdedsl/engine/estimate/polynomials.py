"""A spectral basis on the box round the domain: products of T_n(x) = cos(n·acos x), or of Fourier modes if periodic.

Trefethen, Spectral Methods in MATLAB, 2000.
"""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.taylor.jets import Channels
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class Polynomials:
    """The `count` of lowest total degree, in rising order."""

    system: System
    count: int

    @cached_property
    def _degrees(self) -> np.ndarray:
        """(axis, polynomial)"""
        inputs = len(self.system.low)
        costs = np.full(inputs, inputs)
        if self.system.arrow:
            costs[self.system.space] = 1  # growth by many orders takes a high degree in time
        top = math.ceil(inputs * (math.factorial(inputs) * self.count) ** (1 / inputs))
        degrees = np.indices(top // costs + 1).reshape(inputs, -1)
        return degrees[:, (costs @ degrees).argsort(kind="stable")[: self.count]]

    @property
    def constant_in_space(self) -> int:
        """How many are."""
        return int((self._degrees[: self.system.space] == 0).all(0).sum())

    def jet(self, channels: Channels, points: Tensor) -> Tensor:
        """(channel, point, polynomial)"""
        inputs = range(len(self._degrees))
        needed = {(axis, axes.count(axis)) for channel in channels.all for _, axes in channel for axis in inputs}
        tables = {(axis, order): self._derivative(axis, order, points[:, axis]) for axis, order in needed}
        jet = points.new_zeros(len(channels), len(points), self.count)
        for row, channel in zip(jet, channels.all, strict=True):
            for weight, axes in channel:
                row.add_(reduce(torch.mul, (tables[axis, axes.count(axis)] for axis in inputs)), alpha=weight)
        return jet

    def _derivative(self, axis: int, order: int, coordinate: Tensor) -> Tensor:
        low, high, count = self.system.low[axis], self.system.high[axis], self._degrees[axis].max() + 1
        x = ((2 * coordinate - low - high) / (high - low)).clamp(-1, 1)[:, None]
        degrees = torch.arange(count, device=x.device, dtype=x.dtype)
        if axis in self.system.periodic:
            rates = math.pi * (degrees / 2).ceil()
            table = (rates * x + math.pi / 2 * (order + degrees % 2)).cos() * rates**order
        else:
            lowered = x.new_tensor(np.polynomial.chebyshev.chebder(np.eye(count), order))
            table = (degrees[: len(lowered)] * x.acos()).cos() @ lowered
        return (table * (2 / (high - low)) ** order)[:, self._degrees[axis].tolist()]

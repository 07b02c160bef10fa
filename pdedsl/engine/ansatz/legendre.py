"""Products of Legendre polynomials on [-1, 1]^d, scaled so that each has a mean square of one.

With degree p_i along axis i, the exponents a are those with Σ (a_i/p_i)^1.5 ≤ 1. That lies between the total degree
and the Euclidean degree, which resolves alike in all directions (Trefethen, SIAM Review 59, 2017).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor

from pdedsl.engine.taylor.jets import Channels

Orders = tuple[int, ...]  # of a partial derivative, along each axis

_NORM = 1.5
DEGREES_IN_TAIL = 2  # so that neither an even nor an odd function has an empty tail


@dataclass(frozen=True)
class Basis:
    """Ordered so that the first `head` polynomials are the basis of lower degrees. The others are the tail."""

    degrees: tuple[int, ...]

    @cached_property
    def exponents(self) -> np.ndarray:
        """(axis, polynomial)"""
        every = np.indices(np.array(self.degrees) + 1).reshape(len(self.degrees), -1)
        every = every[:, self._reach(every, 0) <= 1]
        return every[:, self._reach(every, DEGREES_IN_TAIL).argsort(kind="stable")]

    @cached_property
    def head(self) -> int:
        return int((self._reach(self.exponents, DEGREES_IN_TAIL) <= 1).sum())

    def __len__(self) -> int:
        return self.exponents.shape[1]

    def _reach(self, exponents: np.ndarray, lowered: int) -> np.ndarray:
        return ((exponents.T / np.maximum(np.array(self.degrees) - lowered, 1e-9)) ** _NORM).sum(1) - 1e-9


@cache
def gauss_rule(counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Tensor-product Gauss nodes in the unit cube, (node, axis), and weights that sum to one."""
    rules, grid = [legendre.leggauss(count) for count in counts], np.indices(counts).reshape(len(counts), -1)
    nodes = np.array([(nodes[index] + 1) / 2 for (nodes, _), index in zip(rules, grid, strict=True)])
    return nodes.T, np.prod([weights[index] / 2 for (_, weights), index in zip(rules, grid, strict=True)], 0)


def partials_of(channels: Channels, inputs: int) -> tuple[list[Orders], list[list[float]]]:
    """The partial derivatives in the channels, and the weight of each in each. Those that nothing reads get none."""
    return _partials_of(channels.all, channels.read, inputs)


@cache
def _partials_of(channels: tuple, read: frozenset, inputs: int) -> tuple[list[Orders], list[list[float]]]:
    weights = [
        {tuple(map(axes.count, range(inputs))): weight for weight, axes in channel if channel in read}
        for channel in channels
    ]
    partials = sorted(set().union(*weights))
    return partials, [[channel.get(partial, 0.0) for partial in partials] for channel in weights]


def mixing(channels: Channels, like: Tensor, inputs: int) -> tuple[list[Orders], Tensor]:
    partials, weights = partials_of(channels, inputs)
    return partials, like.new_tensor(weights)


def tabulated(exponents: Tensor, top: int, points: Tensor, partials: Sequence[Orders]) -> list[Tensor]:
    """For each partial derivative, (point, polynomial). `top` is the highest exponent."""
    along = points.T
    values = [torch.ones_like(along), along]
    for degree in range(1, top):
        values.append(
            torch.addcmul(values[-2] * (-degree / (degree + 1)), along, values[-1], value=2 - 1 / (degree + 1))
        )
    plain = torch.stack(values[: top + 1], 1).mT
    needed = {pair for partial in partials for pair in enumerate(partial)}
    factors = {
        (axis, order): plain[axis] @ points.new_tensor(_derivatives(top, order))[:, exponents[axis]]
        for axis, order in needed
    }
    return [reduce(torch.mul, (factors[pair] for pair in enumerate(partial))) for partial in partials]


@cache
def _derivatives(top: int, order: int) -> np.ndarray:
    """Column k holds that derivative of the k-th scaled polynomial, as a series of plain ones."""
    series = legendre.legder(np.diag(np.sqrt(2.0 * np.arange(top + 1) + 1)), order)
    return np.pad(series, ((0, top + 1 - len(series)), (0, 0)))

"""Gauss-Newton, damped by the natural monotonicity test (Deuflhard, Newton Methods for Nonlinear Problems, 2004).

A step t·Δ is taken if the next one with the same Jacobian, -J⁺r(x + t·Δ), is shorter than Δ. That test does not depend
on the weights of the rows, and its by-product is a chord step, which saves a factorisation while it contracts well.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from torch import Tensor


class Linearised(Protocol):
    def residual(self, vector: Tensor) -> Tensor: ...

    def step(self, residual: Tensor) -> Tensor:
        """-J⁺ times it."""


_Linearised = TypeVar("_Linearised", bound=Linearised)


class Root(NamedTuple, Generic[_Linearised]):
    vector: Tensor
    linearised: _Linearised  # near it
    left: float  # the length of the step that would come next
    linearisations: int


@dataclass(frozen=True)
class Newton:
    tolerance: float  # on the length of a step
    most_linearisations: int = 12
    least_damping: float = 0.05
    chord_contraction: float = 0.3  # a Jacobian is kept while each step is this much shorter than the last
    staleness: float = 0.03  # how far from the root the last Jacobian may have been taken

    def root(
        self,
        linearise: Callable[[Tensor], _Linearised],
        vector: Tensor,
        length: Callable[[Tensor, Tensor], float],
        must_stop: Callable[[], object] = lambda: False,
    ) -> Root[_Linearised]:
        """`length` measures a step from a vector."""
        count = 0
        while count < self.most_linearisations:
            at, start, damping, count = linearise(vector), vector, 1.0, count + 1
            step = at.step(at.residual(vector))
            size = length(step, vector + step)
            while size > self.tolerance and damping >= self.least_damping:
                trial = vector + damping * step
                following = at.step(residual) if (residual := at.residual(trial)).isfinite().all() else step * math.inf
                contraction = length(following, vector + step) / length(step, vector + step)
                if not contraction < 1 - damping / 4:
                    if vector is not start:
                        break
                    damping /= 2 if contraction < 4 else 4
                    continue
                vector, step, size = trial, following, length(following, trial)
                if damping < 1 or contraction > self.chord_contraction:
                    break
                if length(vector - start, vector) > self.staleness > size:
                    break
            if size <= self.tolerance:
                vector = vector + step
            is_fresh = length(vector - start, vector) <= self.staleness
            if vector is start or (size <= self.tolerance and is_fresh) or must_stop():
                break
        return Root(vector, at, size if math.isfinite(size) else math.inf, count)

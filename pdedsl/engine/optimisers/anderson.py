"""Anderson's acceleration of a fixed-point iteration x ← x + f(x) (Walker and Ni, SIAM J. Numer. Anal. 49, 2011).

Of the last few iterates it takes the affine combination whose steps combine to the shortest, and steps from there.
On a linear problem that is GMRES.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class FixedPoint(NamedTuple):
    vector: Tensor
    left: float  # the length of the last step
    steps: int


@dataclass(frozen=True)
class Anderson:
    tolerance: float  # on the length of a step
    most_steps: int = 80
    memory: int = 4
    patience: int = 20  # steps that do not halve the length
    most_growth: float = 30
    ridge: float = 1e-10

    def fixed_point(
        self,
        step: Callable[[Tensor], Tensor],
        vector: Tensor,
        dual: Callable[[Tensor], Tensor],
        weights: Callable[[Tensor], Tensor],
    ) -> FixedPoint:
        """The square of a step's length is the sum of its entries times its `dual`, times the `weights` at a vector."""
        vectors, steps, duals = (vector.new_zeros(self.memory, *vector.shape) for _ in range(3))
        best, lengths = FixedPoint(vector, math.inf, 0), []
        for count in range(1, self.most_steps + 1):
            last, held = (count - 1) % self.memory, slice(count)
            vectors[last], steps[last] = vector, step(vector)
            duals[last] = dual(steps[last])
            gram = steps[held].flatten(1) @ (duals[held] * weights(vector + steps[last])).flatten(1).T
            if not (length := float(gram[last, last].sqrt())) < self.most_growth * best.left:
                break
            # About the last vector, so that what all have in common is not rounded.
            vector = vector + torch.tensordot(self._shares(gram), (vectors[held] - vector).add_(steps[held]), 1)
            best = FixedPoint(vector, length, count) if length < best.left else best
            lengths.append(best.left)
            if length <= self.tolerance or (count > self.patience and best.left > lengths[-1 - self.patience] / 2):
                break
        return best._replace(steps=count)

    def _shares(self, gram: Tensor) -> Tensor:
        roots = gram.diagonal().sqrt().clamp(min=1e-150)
        scaled = gram / roots / roots[:, None]
        scaled.diagonal().fill_(1 + self.ridge)
        shares = torch.linalg.solve_ex(scaled, roots.min() / roots).result * (roots.min() / roots)
        return shares / shares.sum()

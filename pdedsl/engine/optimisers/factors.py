"""Gram matrices of a Jacobian that comes in blocks of rows, and their triangular roots.

JᵀJ is the sum of BᵀB over the blocks B. Its shifted Cholesky factor has L·Lᵀ = JᵀJ + s·diag(JᵀJ), for a small s.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.runtime.hardware import hardware_of


def lower_gram(blocks: Iterable[Tensor], size: int, like: Tensor) -> Tensor:
    """The lower triangle of JᵀJ, by block rows, for little more than half the operations of the whole product."""
    gram, height = like.new_zeros(size, size), hardware_of(like).gram_block
    for block in blocks:
        for start in range(0, size, height):
            stop = start + height
            gram[start:stop, :stop].addmm_(block[:, start:stop].T, block[:, :stop])
    return gram


def ridged_root(gram: Tensor) -> Tensor:
    """The Cholesky factor once the diagonal, in place, is raised just enough to outweigh the rounding."""
    ridge = gram.diagonal() + 1e-6 * gram.diagonal().mean() * (gram.diagonal() == 0)
    share = 100 * torch.finfo(gram.dtype).eps
    while True:
        gram.diagonal().add_(ridge, alpha=share)
        root, indefinite = torch.linalg.cholesky_ex(gram)
        share *= 10
        if not indefinite or share > 1:
            return root


def whitened(rows: Tensor, root: Tensor) -> Tensor:
    """The rows in the coordinates in which root·rootᵀ is the identity."""
    return torch.linalg.solve_triangular(root.T, rows, upper=True, left=False)


@dataclass(frozen=True)
class Factor:
    """L in a matrix L·Lᵀ, as a product of lower triangles."""

    triangles: tuple[Tensor, ...]

    def forward(self, right: Tensor) -> Tensor:
        """L⁻¹ times a vector."""
        for triangle in self.triangles:
            right = torch.linalg.solve_triangular(triangle, right[:, None], upper=False)[:, 0]
        return right

    def backward(self, right: Tensor) -> Tensor:
        """L⁻ᵀ times a vector."""
        for triangle in reversed(self.triangles):
            right = torch.linalg.solve_triangular(triangle.T, right[:, None], upper=True)[:, 0]
        return right

    def solve(self, right: Tensor) -> Tensor:
        return self.backward(self.forward(right))

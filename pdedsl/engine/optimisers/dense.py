"""Dense factors of JᵀJ + λM: by the normal equations, or by CholeskyQR2 where they lose too many digits.

The normal equations square the condition number. CholeskyQR2 takes their shifted factor L₁ as a preconditioner, and
factors again: L₂L₂ᵀ = L₁⁻¹(JᵀJ + λM)L₁⁻ᵀ, formed from J·L₁⁻ᵀ, so that L = L₁L₂. Unlike Householder's QR it only sums
over rows, which may therefore come in blocks and from several ranks.

Fukaya, Kannan, Nakatsukasa, Yamamoto and Yanagisawa, "Shifted Cholesky QR for computing the QR factorization of
ill-conditioned matrices", SIAM J. Sci. Comput. 42 (2020).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.optimisers.factors import Factor, lower_gram, ridged_root, whitened
from pdedsl.engine.runtime.ranks import ALONE, Ranks


@dataclass(frozen=True)
class Metric:
    """A positive definite matrix over the weights: a leading block, and then a diagonal."""

    leading: Tensor
    diagonal: Tensor

    def times(self, vector: Tensor) -> Tensor:
        return torch.cat([self.leading @ vector[: len(self.leading)], self.diagonal * vector[len(self.leading) :]])

    def added_to(self, matrix: Tensor, factor: float) -> Tensor:
        total, split = matrix.clone(), len(self.leading)
        total[:split, :split].add_(self.leading, alpha=factor)
        total.diagonal()[split:].add_(self.diagonal, alpha=factor)
        return total

    @cached_property
    def root(self) -> Tensor:
        """Rows whose Gram matrix it is."""
        return torch.block_diag(torch.linalg.cholesky_ex(self.leading).L.T, self.diagonal.sqrt().diag())


class DenseSolver:
    """`jacobian` gives this rank's rows in blocks. The preconditioner is made for the `damping` given here."""

    def __init__(
        self, jacobian: Callable[[], Iterable[Tensor]], metric: Metric, damping: float, ranks: Ranks = ALONE
    ) -> None:
        self._jacobian, self._metric, self._damping, self._ranks = jacobian, metric, damping, ranks
        self._gram = ranks.sum(lower_gram(jacobian(), len(metric.leading) + len(metric.diagonal), metric.diagonal))

    def metric_times(self, vector: Tensor) -> Tensor:
        return self._metric.times(vector)

    def factor(self, damping: float, precise: bool) -> tuple[Factor, Tensor]:
        return self.cholesky_qr(damping) if precise else self.normal_equations(damping)

    def normal_equations(self, damping: float) -> tuple[Factor, Tensor]:
        root, indefinite = torch.linalg.cholesky_ex(self._metric.added_to(self._gram, damping))
        return Factor((root,)), indefinite

    def cholesky_qr(self, damping: float) -> tuple[Factor, Tensor]:
        first, gram, metric = self._preconditioned
        second, indefinite = torch.linalg.cholesky_ex(torch.add(gram, metric, alpha=damping))
        return Factor((first, second)), indefinite

    @cached_property
    def _preconditioned(self) -> tuple[Tensor, Tensor, Tensor]:
        """L₁, and the two terms of the matrix in its coordinates."""
        root = self._ranks.leading(ridged_root(self._metric.added_to(self._gram, self._damping)))
        gram = self._ranks.sum(lower_gram((whitened(block, root) for block in self._jacobian()), len(root), root))
        return root, gram, lower_gram([whitened(self._metric.root, root)], len(root), root)

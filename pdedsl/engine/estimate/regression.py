"""Standard errors of a least-squares fit to several tables, each with a noise of its own.

A weight's variance is σ² times its diagonal entry of (JᵀJ)⁻¹. Each table's σ² is its sum of squares over n - tr H,
where H is its block of the hat matrix J(JᵀJ)⁻¹Jᵀ. Seber and Wild, Nonlinear Regression, 1989.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.balancing.noise import row_variance
from pdedsl.engine.sampling.validation import Validation


@dataclass(frozen=True)
class _Freedom:
    """When a table has too few degrees of freedom left to tell its noise."""

    least_absorbed: float = 0.5  # rows; a table that gives the fit fewer can always tell
    least_spare_rows: float = 2.5  # with fewer, one standard error covers the truth under 60% of the time
    most_from_untold: float = 0.01  # the say that such a table may have in a constant whose error is stated


_FREEDOM = _Freedom()
_ZERO_WITHIN = 3  # standard errors
_MOSTLY = 0.9  # of an error


def references_of_constants(values: Tensor, errors: Tensor, natural: Tensor) -> Tensor:
    """A constant that cannot be told from zero has no relative error. It is held against the size that would matter."""
    return torch.where(values < _ZERO_WITHIN * errors, values.maximum(natural), values)


def is_mostly_noise(statistical: float, error: float) -> bool:
    return statistical > _MOSTLY * error


@dataclass(frozen=True)
class Fit:
    leverages: Sequence[Tensor]  # each table's rows of the Jacobian, where the Gauss-Newton matrix is the identity
    variances: Tensor  # of one weighted row of each
    is_untold: Tensor  # for each, whether the fit has absorbed so many of its rows that its noise cannot be told

    @staticmethod
    def of(tables: Sequence[Validation], leverages: Sequence[Tensor]) -> "Fit":
        absorbed = torch.stack([leverage.square().sum() for leverage in leverages])  # the hat matrix's trace
        rows, variances = absorbed.new_tensor([(len(table.points), row_variance(table)) for table in tables]).T
        spare = rows - absorbed
        is_untold = (absorbed > _FREEDOM.least_absorbed) & (spare < _FREEDOM.least_spare_rows)
        return Fit(leverages, variances * rows / spare.clamp(min=1), is_untold)

    @property
    def tells_its_noise(self) -> bool:
        return not self.is_untold.any()

    @property
    def deviation(self) -> Tensor:
        """Of a row of the noisiest table."""
        return self.variances.max().sqrt()

    def standard_error(self, whitened_unit: Tensor) -> tuple[Tensor, bool]:
        """Of one weight, and whether it is known. Each table's variance counts as far as that table decides it."""
        parts = torch.stack([(leverage @ whitened_unit).square().sum() for leverage in self.leverages])
        shares = (parts / parts.sum()).nan_to_num(1 / len(parts))
        is_known = bool(shares[self.is_untold].sum() < _FREEDOM.most_from_untold)
        return whitened_unit.norm() * (shares @ self.variances).sqrt(), is_known

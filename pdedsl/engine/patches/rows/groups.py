"""One expression on blocks of points, each block within one cell or between two: its values, and their slopes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import mixing
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.terms import Expression, Term


class Kind(Enum):
    EQUATION = auto()
    CONDITION = auto()  # or a join between two cells
    START = auto()  # of a window of time, where the last one ended
    MEAN = auto()  # its points are nodes of a rule, and add up to few rows


@dataclass(frozen=True)
class Side:
    cells: Tensor  # (block,)
    tables: Tensor  # (block or 1, point, partial, polynomial), in the cell's own coordinates
    rates: Tensor  # (block, partial): the factors from those to the inputs
    data: Tensor  # (block and point, any)
    sign: float = 1.0
    known: Tensor | None = None  # a part of the jet that the coefficients do not change


@dataclass(frozen=True)
class Group:
    kind: Kind
    term: Term | None  # None for the joins
    expression: Expression
    points: Tensor  # (block, point, axis)
    normals: Tensor | None
    shares: Tensor  # (block, point), of the block's measure
    measures: Tensor  # (block,), in parts of the whole tree's
    spans: Sequence[int]  # the axes along which that is taken
    moments: Tensor  # (block or 1, moment, point): takes values to the coefficients of orthonormal polynomials
    degrees: Tensor  # (moment, axis), of those
    sides: Sequence[Side]
    outer: Tensor | None = None  # (block, point): the mean that each node belongs to
    trust: float = 1.0  # a factor on the rows of those means

    @cached_property
    def partials(self) -> Tensor:
        """(partial, axis)"""
        return self.points.new_tensor(self._mixing[0])

    @cached_property
    def _mixing(self) -> tuple[list, Tensor]:
        return mixing(self.expression.channels, self.points, self.points.shape[-1])

    def residual(self, coefficients: Tensor) -> Tensor:
        """(block, point, component)"""
        first, *others = (self.expression.evaluate(self.jet(side, coefficients), side.data) for side in self.sides)
        return (first - others[0] if others else first).unflatten(0, self.shares.shape)

    def jet(self, side: Side, coefficients: Tensor) -> Tensor:
        """(channel, block and point, field)"""
        values = (coefficients[side.cells] @ side.tables.flatten(1, 2).mT.squeeze(0)).unflatten(
            2, side.tables.shape[1:3]
        )
        values = (values * side.rates[:, None, None]).permute(3, 0, 2, 1).flatten(1)
        jet = (self._mixing[1] @ values).unflatten(1, (-1, coefficients.shape[1]))
        return jet if side.known is None else jet + side.known

    def slopes(self, side: Side, coefficients: Tensor) -> Tensor:
        """Of the components by each partial derivative, (block, point, component, field, partial)."""
        gradients = torch.stack(field_gradients(self.expression, self.jet(side, coefficients), side.data)[1])
        return (gradients.permute(2, 0, 3, 1) @ self._mixing[1]).unflatten(0, self.shares.shape)

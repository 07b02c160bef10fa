"""The weighted rows of a collocation about some fields, their block-sparse Jacobian, and its factor."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.optimisers.block_sparse import BlockFactor, BlockMatrix, Pattern
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.groups import Group, Kind, Side
from pdedsl.engine.patches.rows.weights import Weight, Weights
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.terms import System

_CHUNK_ENTRIES = 400_000
_EASY_PASSES, _MOST_PASSES = 10, 40  # of conjugate gradients; more than the first shows a poor factor
_CAREFUL_BLOCKS, _CAREFUL_MERGES = 2.5, 8  # times the cost
# In the units of a budget: for an operation of a QR factorisation or a merge, an entry that is read, and a small call.
_QR, _MERGE, _ENTRY, _CALL = 2.5, 1.0, 60, 3e5
_FURTHER_SIDE = 0.2  # of a pass, for each right-hand side beyond the first


class Layout:
    """Numbers the rows, and finds the slot of each in each of its cells."""

    def __init__(self, collocation: Collocation, is_careful: bool = False) -> None:
        self.is_careful = is_careful  # whether the factor must do without the normal equations
        self.rows: list[Tensor] = []  # for each group, (block, row, component), and -1 for padding
        count, entries, like = 0, [], collocation.blank.coefficients
        for group in collocation.groups:
            is_row = (
                group.shares[:, :1].expand(-1, len(group.degrees)) >= 0 if group.outer is None else group.shares > 0
            )
            places = is_row.flatten().cumsum(0).view(is_row.shape) - 1
            if group.term and group.outer is not None:
                places = group.outer // group.term.site_count
            components = group.expression.components
            rows = count + places[..., None] * components + torch.arange(components, device=like.device)
            self.rows.append(rows.where(is_row[..., None], -1))
            count = int(rows.max()) + 1
            entries += [
                torch.stack([s.cells[:, None, None].expand_as(rows), self.rows[-1]]).flatten(1) for s in group.sides
            ]
        listed = torch.cat(entries, 1)
        blocks, rows = listed[:, listed[1] >= 0].cpu().numpy()
        self.pattern = Pattern(blocks, rows, (count, len(like), like[0].numel()), like.device)
        slots = torch.full_like(listed[0], self.pattern.slot_count).masked_scatter_(listed[1] >= 0, self.pattern.slots)
        by_side = iter(slots.split([each.shape[1] for each in entries]))
        self.slots = [[next(by_side).view(len(side.cells), -1) for side in group.sides] for group in collocation.groups]
        self.places = torch.cat([rows.flatten() for rows in self.rows]) % (count + 1)
        # The polynomials of lower degree come first, so that their own factor is at hand.
        columns = np.arange(like[0].numel()).reshape(like.shape[1], -1)
        self.columns, self.head = (
            torch.from_numpy(columns.T.ravel()).to(like.device),
            collocation.basis.head * len(columns),
        )

    @property
    def cost(self) -> float:
        """Of a linearisation and its factor."""
        pattern = self.pattern
        return (
            _QR * pattern.qr_flops * _CAREFUL_BLOCKS**self.is_careful
            + self.merge_cost
            + 5 * _ENTRY * pattern.slot_count * pattern.width
            + 150 * _CALL * len(self.rows)
        )

    @property
    def setup_cost(self) -> float:
        """Of the geometry, the tables and this layout."""
        return 3 * _ENTRY * self.pattern.slot_count * self.pattern.width + _CALL * (
            300 * len(self.rows) + 20 * self.pattern.block_count
        )

    @property
    def merge_cost(self) -> float:
        return (
            _MERGE * self.pattern.elimination.flops * _CAREFUL_MERGES**self.is_careful
            + 20 * _CALL * self.pattern.block_count
        )

    @property
    def pass_cost(self) -> float:
        """Of a product with the Jacobian, with its transpose and with the factor's inverse."""
        pattern = self.pattern
        return _ENTRY * pattern.entries + _CALL * (
            8 * pattern.block_count + 20 * len(pattern.stacks) + 20 * len(self.rows)
        )


class Linearisation:
    """A step is a change of the coefficients. The Jacobian's own columns are in the fields' local sizes."""

    def __init__(
        self, collocation: Collocation, layout: Layout, coefficients: Tensor, sizes: Tensor, budget: Budget
    ) -> None:
        self.collocation, self.layout, self.sizes, self._budget = collocation, layout, sizes, budget
        self.slopes = _slopes(collocation, coefficients)
        self.weights = Weights(collocation, self.slopes, sizes)
        values = coefficients.new_zeros(layout.pattern.slot_count + 1, layout.pattern.width)
        for group, slopes, weight, slots in zip(
            collocation.groups, self.slopes, self.weights.of_groups, layout.slots, strict=True
        ):
            for each in zip(group.sides, slopes, slots, strict=True):
                _fill(values, group, *each, weight, self.weights.local_sizes)
        self.matrix = BlockMatrix(layout.pattern, values)
        self.factor = BlockFactor.of(self.matrix, layout.columns, layout.is_careful)
        budget.spent += layout.cost

    @cached_property
    def lower_factor(self) -> BlockFactor:
        """Without the tail of the basis."""
        self._budget.spent += self.layout.merge_cost
        return self.factor.leading(self.layout.head)

    def suits(self, sizes: Tensor) -> bool:
        """Whether fields of those sizes would weight the rows much alike."""
        ratios = sizes / self.sizes
        return bool(ratios.max() < 10 * ratios.min())

    def takes_over(self, collocation: Collocation, coefficients: Tensor, sizes: Tensor) -> bool:
        """Moves to the same rows in a later window, if the Jacobian is the same there."""
        before = self.collocation
        is_alike = self.suits(sizes) and np.allclose(collocation.mesh.widths, before.mesh.widths, 1e-11, 0)
        if not is_alike or collocation.groups[0].sides[0].tables is not before.groups[0].sides[0].tables:
            return False
        pairs = zip(chain(*_slopes(collocation, coefficients)), chain(*self.slopes), strict=True)
        if not all(torch.allclose(new, old, 1e-12, 0) for new, old in pairs):
            return False
        self.collocation = collocation
        return True

    def pointwise(self, coefficients: Tensor) -> list[Tensor]:
        """Each group's residual, with no weights."""
        return [group.residual(coefficients) for group in self.collocation.groups]

    def shifts(self, varied: System, coefficients: Tensor) -> list[Tensor]:
        """Of those, with another system's terms in the place of these."""
        each = zip(self.collocation.groups_of(varied), self.pointwise(coefficients), strict=True)
        return [group.residual(coefficients) - own for group, own in each]

    def weighted(self, residuals: Sequence[Tensor]) -> Tensor:
        """From (block, point, component) to (row,). With a further axis of stages they are (stage, row)."""
        each = zip(self.collocation.groups, residuals, self.weights.of_groups, strict=True)
        parts = [_moments(g, r.reshape(*r.shape[:3], -1), w, slice(None)).flatten(0, 2) for g, r, w in each]
        rows = self.sizes.new_zeros(parts[0].shape[1], self.layout.pattern.row_count + 1)
        return rows.index_add_(1, self.layout.places, torch.cat(parts).T)[:, :-1].view(*residuals[0].shape[3:], -1)

    def residual(self, coefficients: Tensor) -> Tensor:
        return self.weighted(self.pointwise(coefficients))

    def step(self, residual: Tensor, reduction: float = 0.03, is_lower: bool = False) -> Tensor:
        """(cell, field, polynomial), or (cell, stage, field, polynomial)."""
        layout, local = self.layout, self.weights.local_sizes[..., None]
        most = _MOST_PASSES if layout.is_careful else _EASY_PASSES + 2 * layout.pattern.wide_count
        solution, passes = (self.lower_factor if is_lower else self.factor).solve(residual, reduction, most)
        self._budget.spent += passes * layout.pass_cost * (1 + _FURTHER_SIDE * (residual[..., 0].numel() - 1))
        if passes > most and not layout.is_careful:
            layout.is_careful, self.factor = True, BlockFactor.of(self.matrix, layout.columns, is_careful=True)
            self._budget.spent += layout.cost
            vars(self).pop("lower_factor", None)
            return self.step(residual, reduction, is_lower)
        return solution.unflatten(-1, (len(self.sizes), -1)) * -(local[:, None] if residual.dim() > 1 else local)

    def dual(self, function: Tensor, is_lower: bool = False) -> tuple[Tensor, Tensor]:
        """The fields, and their rows, that weigh each row by its effect on the inner product with a function."""
        collocation, local = self.collocation, self.weights.local_sizes[..., None]
        pulled = collocation.mass_times(function) * local / self.sizes[:, None] ** 2
        fields = (self.lower_factor if is_lower else self.factor).inverse(pulled.flatten(1)).view_as(function) * local
        self._budget.spent += self.layout.pass_cost
        return fields, self.change(fields)

    def change(self, step: Tensor) -> Tensor:
        """Of the weighted rows."""
        local = self.weights.local_sizes[..., None]
        return self.matrix.times((step / (local[:, None] if step.dim() > 3 else local)).flatten(-2))

    def lowering(self, coefficients: Tensor, residual: Tensor) -> Tensor:
        """The change that takes the tail away, and moves the rows least. It is found to well within the residual."""
        tail = coefficients.clone()
        tail[..., : self.collocation.basis.head] = 0
        lost = self.change(tail)  # which the heavy rows may make far larger than what is left of it in the end
        reduction = float((0.03 * residual.norm() / lost.norm()).nan_to_num(1).clamp(1e-13, 1e-3))
        return self.step(-lost, reduction, is_lower=True) - tail


def _slopes(collocation: Collocation, coefficients: Tensor) -> list[list[Tensor]]:
    return [[group.slopes(side, coefficients) for side in group.sides] for group in collocation.groups]


def _fill(
    values: Tensor, group: Group, side: Side, slopes: Tensor, slots: Tensor, weight: Weight, sizes: Tensor
) -> None:
    slopes = (slopes * (side.sign * sizes[side.cells, :, None] * side.rates[:, None])[:, None, None]).flatten(2, 3)
    is_shared = group.kind == Kind.MEAN or (side.sign < 0 and bool((side.cells == group.sides[0].cells).any()))
    length = math.ceil(_CHUNK_ENTRIES / slopes[0, ..., 0].numel() / side.tables.shape[3])
    for part in (slice(start, start + length) for start in range(0, len(slopes), length)):
        rows = (
            slopes[part] @ side.tables[part]
            if len(side.tables) > 1
            else torch.einsum("bnkp,npa->bnka", slopes[part], side.tables[0])
        )
        rows = _moments(group, rows.reshape(*rows.shape[:2], -1, values.shape[1]), weight, part).flatten(0, 2)
        (values.index_add_ if is_shared else values.index_copy_)(0, slots[part].flatten(), rows)


def _moments(group: Group, values: Tensor, weight: Weight, part: slice) -> Tensor:
    """From (block, point, component, any) to the weighted rows."""
    if group.kind != Kind.MEAN:
        moments = group.moments[part] if len(group.moments) > 1 else group.moments.expand(len(values), -1, -1)
        values = torch.bmm(moments, values.flatten(2)).unflatten(2, values.shape[2:])
    return (
        values.mul_(weight.moments[part, ..., None])
        if group.kind != Kind.MEAN
        else values * weight.moments[part, ..., None]
    )

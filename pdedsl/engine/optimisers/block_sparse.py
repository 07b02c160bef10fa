"""Least squares in which the columns come in equal blocks, and nearly every row reads just one block or two.

A row that joins two blocks is hybridised: (a·x + b·y)² is the least, over μ, of (√2 a·x - μ)² + (√2 b·y + μ)². Each
block is then eliminated by its own QR factorisation, and the far smaller system in μ by nested merges, as in the
hierarchical Poincaré-Steklov scheme (Martinsson, 2013). That factor preconditions conjugate gradients on the true rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.optimisers.elimination import Elimination, Fronts
from pdedsl.engine.runtime.threads import side_by_side


@dataclass(frozen=True)
class _Tuning:
    padding: float = 1.3  # blocks whose row counts are within this factor are stacked, and factored together
    stack_entries: int = 600_000
    threaded_flops: float = 2e8
    least_pivot: float = 1e-5  # of its column
    ridge: float = 1e-10  # on columns of order one, some of which a cut cell leaves all but free
    careful_ridge: float = 1e-14  # on the joins
    wide_weight: float = 1e-2  # in the factor, of each block's part of a row that reads many


_TUNING = _Tuning()


class _Stack(NamedTuple):
    blocks: Tensor
    slots: slice  # (block, row) flattened; each block has its joins first
    joins: int  # rows


class Pattern:
    """Where the matrix has entries. A slot is the part of one row in one block."""

    def __init__(self, blocks: np.ndarray, rows: np.ndarray, shape: tuple[int, int, int], device: torch.device) -> None:
        """`blocks` and `rows` list the entries, perhaps more than once. `shape` counts rows, blocks and columns."""
        self.row_count, self.block_count, self.width = shape
        keys, entries = np.unique(blocks * self.row_count + rows, return_inverse=True)
        blocks, rows = np.divmod(keys, self.row_count)
        readers = np.bincount(rows, minlength=self.row_count)[rows]
        is_join, self.wide_count = readers == 2, len(np.unique(rows[readers > 2]))
        joins, others = (np.bincount(blocks[kind], minlength=self.block_count) for kind in (is_join, ~is_join))
        self.stacks, first_slots, first_others = self._stacked(joins, others, device)
        slots = np.empty(len(keys), int)
        for kind, counts, firsts in ((is_join, joins, first_slots), (~is_join, others, first_others)):
            slots[kind] = np.arange(kind.sum()) + (firsts - counts.cumsum() + counts)[blocks[kind]]
        self.slot_count = self.stacks[-1].slots.stop

        by_row = rows[is_join].argsort(kind="stable")
        multipliers, signs = by_row.argsort() // 2, 1 - 2 * (by_row.argsort() % 2)
        self.multiplier_count, self.join_counts = len(by_row) // 2, joins.tolist()
        owners = blocks[is_join][by_row].reshape(-1, 2)
        self.elimination = Elimination.of(np.split(multipliers, joins.cumsum()[:-1]), owners, device)

        def by_slot(where: np.ndarray, values: np.ndarray, elsewhere: float) -> Tensor:
            column = np.full(self.slot_count, elsewhere)
            column[where] = values
            return torch.from_numpy(column).to(device)

        self.slots = torch.from_numpy(slots[entries]).to(device)  # of the entries as they were listed
        self.rows = by_slot(slots, rows, self.row_count)
        self.multipliers = by_slot(slots[is_join], multipliers, self.multiplier_count)
        self.factors = by_slot(slots, np.where(readers > 2, _TUNING.wide_weight, 1), 0.0)
        self.factors[torch.from_numpy(slots[is_join]).to(device)] = self.factors.new_tensor(math.sqrt(2) * signs)

    def _stacked(
        self, joins: np.ndarray, others: np.ndarray, device: torch.device
    ) -> tuple[list[_Stack], np.ndarray, np.ndarray]:
        classes = np.floor(np.log([1 + joins + others, self.width / 2 + joins]) / math.log(_TUNING.padding))
        kinds = np.unique(classes, axis=1, return_inverse=True)[1].ravel()
        stacks, start, first_slots, first_others = [], 0, np.empty_like(joins), np.empty_like(joins)
        for kind in range(kinds.max() + 1):
            alike = np.flatnonzero(kinds == kind)
            join_rows = int(joins[alike].max())
            height = max(1, join_rows + int(others[alike].max()))
            pieces = min(len(alike), math.ceil(len(alike) * height * self.width / _TUNING.stack_entries))
            for blocks in np.array_split(alike, pieces):
                first_slots[blocks] = start + height * np.arange(len(blocks))
                first_others[blocks] = first_slots[blocks] + join_rows
                slots = slice(start, start := start + height * len(blocks))
                stacks.append(_Stack(torch.from_numpy(blocks).to(device), slots, join_rows))
        return stacks, first_slots, first_others

    def stacked(self, by_slot: Tensor) -> Iterator[tuple[_Stack, Tensor]]:
        return ((stack, by_slot[stack.slots].unflatten(0, (len(stack.blocks), -1))) for stack in self.stacks)

    def by_block(self, by_row: Tensor) -> Tensor:
        """The sum over each block's rows."""
        sums = by_row.new_empty(self.block_count)
        for stack, own in self.stacked(torch.cat([by_row, by_row.new_zeros(1)])[self.rows]):
            sums[stack.blocks] = own.sum(1)
        return sums

    @property
    def qr_flops(self) -> float:
        return 2.0 * (self.slot_count + self.block_count * self.width) * self.width**2

    @property
    def entries(self) -> float:
        """That the matrix and its factors hold."""
        by_block = self.width * (self.slot_count + 2 * self.multiplier_count + self.block_count * self.width)
        return by_block + sum(count**2 for count in self.join_counts) + 2 * self.elimination.entries


@dataclass(frozen=True)
class BlockMatrix:
    pattern: Pattern
    values: Tensor  # (slot, column)

    def times(self, vector: Tensor) -> Tensor:
        """From (block, column) to (row,), or for several sides at once from (block, side, column) to (side, row)."""
        pattern, sides = self.pattern, vector.reshape(len(vector), -1, vector.shape[-1])
        parts = [(part @ sides[stack.blocks].mT).flatten(0, 1).T for stack, part in pattern.stacked(self.values)]
        rows = vector.new_zeros(sides.shape[1], pattern.row_count + 1).index_add_(1, pattern.rows, torch.cat(parts, 1))
        return rows[:, :-1].view(*vector.shape[1:-1], -1)

    def pulled_back(self, rows: Tensor) -> Tensor:
        pattern, sides = self.pattern, rows.view(-1, rows.shape[-1])
        vector, by_slot = rows.new_empty(pattern.block_count, len(sides), pattern.width), pad(sides, (0, 1)).T
        each = zip(pattern.stacked(self.values), pattern.stacked(by_slot.index_select(0, pattern.rows)), strict=True)
        for (stack, part), (_, own) in each:
            vector[stack.blocks] = own.mT @ part
        return vector.view(len(vector), *rows.shape[:-1], -1)


class _BlockQR(NamedTuple):
    """Of a stack of blocks, A = QR."""

    triangles: Tensor
    traces: Tensor  # the joins' rows of Q
    roots: Tensor | None  # of I - traces·tracesᵀ, without the cancellation

    @staticmethod
    def of(stack: _Stack, values: Tensor, factors: Tensor, columns: Tensor, is_careful: bool) -> "_BlockQR":
        height, width, joins = values.shape[1], len(columns), stack.joins * is_careful
        rows = values.new_zeros(len(values), width + joins, height + width + joins)  # transposed, as LAPACK takes them
        rows[:, :width, :height] = values.mT.index_select(1, columns).mul_(factors[:, None])
        ridge = rows[..., height:].diagonal(dim1=1, dim2=2).add_(rows.norm(dim=2), alpha=1e-15).add_(_TUNING.ridge)
        rows[:, width:].diagonal(dim1=1, dim2=2).fill_(1)
        ridge[:, width:] = _TUNING.careful_ridge
        reflectors, scales = torch.geqrf(rows.mT)
        triangles = reflectors[:, :width, :width].triu()
        if is_careful:
            return _BlockQR(
                triangles, reflectors[:, :width, width:].mT.clone(), reflectors[:, width : width + joins, width:].triu()
            )
        traces = torch.linalg.solve_triangular(triangles.mT, rows[..., : stack.joins], upper=False).mT
        # That quotient loses as many digits as the triangle has; the reflections lose none, but cost more.
        pivots = triangles.diagonal(dim1=1, dim2=2).abs() / triangles.norm(dim=1)
        if (is_poor := pivots.amin(1) < _TUNING.least_pivot).any():
            traces[is_poor] = torch.linalg.householder_product(reflectors[is_poor], scales[is_poor])[:, : stack.joins]
        return _BlockQR(triangles, traces, None)

    def leading(self, count: int) -> "_BlockQR":
        roots = None if self.roots is None else torch.cat([self.traces[..., count:].mT, self.roots], 1)
        return _BlockQR(self.triangles[:, :count, :count], self.traces[..., :count], roots)

    def elements(self, counts: Sequence[int]) -> list[Tensor]:
        """Each block's Schur complement in its joins, or the root of that."""
        if self.roots is not None:
            return [root[:, :count] for root, count in zip(self.roots, counts, strict=True)]
        schur = torch.baddbmm(self.traces.new_ones(self.traces.shape[1]).diag(), self.traces, self.traces.mT, alpha=-1)
        return [element[:count, :count] for element, count in zip(schur, counts, strict=True)]


@dataclass(frozen=True)
class BlockFactor:
    """Of the columns that it lists, in each block. A careful one does not square the condition number."""

    matrix: BlockMatrix
    columns: Tensor
    stacks: Sequence[_BlockQR]
    fronts: Fronts

    @staticmethod
    def of(matrix: BlockMatrix, columns: Tensor, is_careful: bool = False) -> "BlockFactor":
        pattern = matrix.pattern
        parts = zip(pattern.stacked(matrix.values), pattern.stacked(pattern.factors), strict=True)
        is_large = matrix.values.is_cpu and pattern.qr_flops > _TUNING.threaded_flops
        stacks = side_by_side(
            lambda part: _BlockQR.of(part[0][0], part[0][1], part[1][1], columns, is_careful), parts, is_large
        )
        return BlockFactor._condensed(matrix, columns, stacks)

    def leading(self, count: int) -> "BlockFactor":
        """Of the first of its columns, whose blocks need no new factorisation."""
        return self._condensed(self.matrix, self.columns[:count], [each.leading(count) for each in self.stacks])

    @staticmethod
    def _condensed(matrix: BlockMatrix, columns: Tensor, stacks: Sequence[_BlockQR]) -> "BlockFactor":
        pattern, elements = matrix.pattern, dict[int, Tensor]()
        for blocks, own in zip((stack.blocks.tolist() for stack in pattern.stacks), stacks, strict=True):
            elements.update(zip(blocks, own.elements([pattern.join_counts[block] for block in blocks]), strict=True))
        return BlockFactor(matrix, columns, stacks, pattern.elimination.factored(elements, stacks[0].roots is not None))

    def inverse(self, vector: Tensor) -> Tensor:
        """Nearly that of the normal matrix, times (block, column) or (block, side, column)."""
        pattern, own = self.matrix.pattern, vector.reshape(len(vector), -1, vector.shape[-1])[..., self.columns]
        right, parts = vector.new_zeros(own.shape[1], pattern.multiplier_count + 1), []
        each = zip(pattern.stacked(pattern.multipliers), self.stacks, strict=True)
        for (stack, multipliers), (triangle, trace, _) in each:
            half = torch.linalg.solve_triangular(triangle.mT, own[stack.blocks].mT, upper=False)
            parts.append((stack, multipliers[:, : stack.joins], triangle, trace, half))
            right.index_add_(1, parts[-1][1].flatten(), (trace @ half).flatten(0, 1).T)
        solved = self.fronts.solve(right).T
        for stack, multipliers, triangle, trace, half in parts:
            half = half.mT.baddbmm(solved[multipliers].mT, trace).mT
            own[stack.blocks] = torch.linalg.solve_triangular(triangle, half, upper=True).mT
        return torch.zeros_like(vector).index_copy_(-1, self.columns, own.view(*vector.shape[:-1], -1))

    def solve(self, rows: Tensor, reduction: float, most: int) -> tuple[Tensor, int]:
        """The least-squares solution, and how many times the factor was applied: over `most` if it did not converge.

        It stops when all that can still be removed is `reduction` times the rows, or is small beside what is left.
        """
        left, gradient = rows.clone(), self.matrix.pulled_back(rows)
        solution, direction = torch.zeros_like(gradient), self.inverse(gradient)
        decrement, goal = float((direction * gradient).sum()), reduction**2 * _squared(rows)
        for iteration in range(1, most + 2):
            change = self.matrix.times(direction)
            if not (length := decrement / max(_squared(change), 1e-300)) > 0:
                break
            solution.add_(direction, alpha=length)
            left.sub_(change, alpha=length)
            # A unit step shows that the factor is all but exact.
            if decrement * (length - 1) ** 2 < 1e-4 * goal:
                break
            gradient = self.matrix.pulled_back(left)
            descent = self.inverse(gradient)
            before, decrement = decrement, float((descent * gradient).sum())
            if not decrement > max(goal, 1e-10 * _squared(left)):
                return solution, min(most, iteration + 1)
            direction = descent.add_(direction, alpha=decrement / before)
        return solution, iteration


def _squared(rows: Tensor) -> float:
    return float(rows.square().sum())

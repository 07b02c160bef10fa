"""Piecewise polynomials on a binary tree of boxes, as in spectral elements.

A box has a cell for each material in it, and none if it is outside the domain. A material is a pattern of signs of the
features that follow the inputs, which are the levels of the interfaces. Each cell has its Legendre series on the box
round it. Nothing here makes neighbours agree: that is for the rows of the least-squares problem.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.ansatz.legendre import Orders, mixing, tabulated
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.engine.terms import Expression
from pdedsl.problem.geometry.arrays import is_traced

KIND = "patches"
_LIMITS = {"depth": 2000, "most_cells": 1000, "degree": 100, "series_axis": 100}
_LEVELS_AT_ONCE = 8
# In parts of the domain: how far to look for a cell from a point whose own box has none, as on the boundary.
_NUDGES = 1e-13, 1e-9, 3e-5, 3e-3


@dataclass(frozen=True)
class Patches:
    # Of each node. A leaf is both of its own halves.
    axes: Tensor
    cuts: Tensor
    halves: Tensor
    first_cells: Tensor
    cell_counts: Tensor
    # Of each cell.
    low: Tensor
    high: Tensor
    materials: Tensor
    coefficients: Tensor  # (cell, field, polynomial)

    exponents: Tensor  # (axis, polynomial)
    codes: Tensor  # a material is one plus the codes of the levels that are positive
    offset: Tensor  # of each field, and then the value of each inferred constant
    scale: Tensor
    depth: int
    most_cells: int  # in one box
    degree: int  # the highest
    # With several times as many coefficients as polynomials, each is multiplied by a series along this axis.
    series_axis: int = 0

    @property
    def size(self) -> int:
        return self.coefficients.numel()

    @property
    def feature_count(self) -> int:
        return len(self.exponents) + len(self.codes)

    @property
    def kind(self) -> str:
        return KIND

    def holding(self, coefficients: Tensor) -> "Patches":
        return replace(self, coefficients=coefficients)

    def constants(self) -> Tensor:
        return self.offset[self.coefficients.shape[1] :]

    def with_constants(self, constants: Tensor) -> "Patches":
        """In the place of any that it has. Such a field is just its level."""
        fields, sizes = self.coefficients.shape[1], constants.abs().where(constants != 0, 1)
        return replace(
            self, offset=torch.cat([self.offset[:fields], constants]), scale=torch.cat([self.scale[:fields], sizes])
        )

    def to(self, dtype: torch.dtype) -> "Patches":
        """The boxes of a graded tree need double precision, so it stays as it is."""
        return self

    def architecture(self) -> dict[str, Any]:
        return {"kind": KIND} | {name: getattr(self, name) for name in _LIMITS}

    def tensors(self) -> dict[str, Tensor]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _LIMITS}

    @staticmethod
    def restored(architecture: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "Patches":
        if any(architecture[name] not in range(most) for name, most in _LIMITS.items()):
            raise ValueError("the patches are deeper, or of a higher degree, than any that a solve makes")
        given = {**tensors, **{name: architecture[name] for name in _LIMITS}}
        return Patches(**{each.name: given[each.name] for each in fields(Patches)})

    def chunk_length(self, expression: Expression) -> int:
        return max(16, 4 * hardware_of(self.scale).chunk_entries // self.coefficients[0].numel())

    def jet(self, expression: Expression, points: Tensor) -> Tensor:
        cells = self.cells_at(points.detach(), self.materials_at(expression, points.detach()))
        partials, weights = mixing(expression.channels, points, len(self.exponents))
        low, high = self.low[cells], self.high[cells]
        rates = ((2 / (high - low)) ** points.new_tensor(partials)[:, None]).prod(-1, keepdim=True)
        local = (2 * points - low - high) / (high - low)
        values = self._values(self.coefficients.index_select(0, cells), local, partials) * rates
        return with_constants(torch.tensordot(weights, values, 1), self.constants())

    def _values(self, coefficients: Tensor, local: Tensor, partials: Sequence[Orders]) -> Tensor:
        """(partial, point, field)"""
        terms, axis = coefficients.shape[2] // self.exponents.shape[1], self.series_axis
        if terms == 1:
            tables = tabulated(self.exponents, self.degree, local, partials)
            return torch.stack([(coefficients * table[:, None]).sum(-1) for table in tables])
        across = [(*partial[:axis], 0, *partial[axis + 1 :]) for partial in partials]
        tables = tabulated(self.exponents, self.degree, local, across)
        sums = coefficients.unflatten(2, (terms, -1)).flatten(1, 2) @ torch.stack(tables, 1).mT
        degrees, along = (
            torch.arange(terms, device=local.device)[None],
            [partial[axis : axis + 1] for partial in partials],
        )
        series = torch.stack(tabulated(degrees, terms - 1, local[:, axis : axis + 1], along))
        return (sums.permute(2, 0, 1).unflatten(2, (-1, terms)) * series[:, :, None]).sum(-1)

    def materials_at(self, expression: Expression, points: Tensor) -> Tensor:
        levels = expression.features(points)[0, :, points.shape[1] :] if len(self.codes) else points[:, :0]
        return 1 + ((levels > 0) * self.codes).sum(1)

    def cells_at(self, points: Tensor, materials: Tensor) -> Tensor:
        leaves = self._descended(points, torch.zeros_like(materials), self.depth)
        is_lost = self.cell_counts[leaves] == 0
        if is_traced(points) or is_lost.any():
            leaves[is_lost] = self._nearest_leaves(points[is_lost])
        first, counts = self.first_cells[leaves], self.cell_counts[leaves]
        cells = first
        for place in range(1, self.most_cells):
            other = torch.where(place < counts, first + place, first)
            cells = torch.where(self.materials[other] == materials, other, cells)
        return cells

    def _descended(self, points: Tensor, nodes: Tensor, depth: int) -> Tensor:
        for _ in range(depth if is_traced(points) else min(depth, _LEVELS_AT_ONCE)):
            is_above = points.gather(1, self.axes[nodes, None])[:, 0] >= self.cuts[nodes]
            nodes = self.halves.flatten()[2 * nodes + is_above]
        if depth > _LEVELS_AT_ONCE and not is_traced(points) and (deeper := self.halves[nodes, 0] != nodes).any():
            nodes[deeper] = self._descended(points[deeper], nodes[deeper], depth - _LEVELS_AT_ONCE)
        return nodes

    def _nearest_leaves(self, points: Tensor) -> Tensor:
        extent, count = self.high.amax(0) - self.low.amin(0), points.shape[0]
        steps = [[size * sign for sign in signs] for size in _NUDGES for signs in product((-1, 1), repeat=len(extent))]
        tried = (points[:, None] + points.new_tensor(steps) * extent).flatten(0, 1)
        leaves = self._descended(tried, torch.zeros_like(tried[:, 0], dtype=torch.long), self.depth)
        leaves = leaves.unflatten(0, (count, len(steps)))
        cells = self.first_cells[leaves]
        gaps = torch.maximum(self.low[cells] - points[:, None], points[:, None] - self.high[cells]).clamp(min=0)
        distances = (gaps / extent).sum(-1).where(self.cell_counts[leaves] > 0, torch.inf)
        return leaves.gather(1, distances.argmin(1, keepdim=True))[:, 0]


def with_constants(jet: Tensor, constants: Tensor) -> Tensor:
    """The jet of the unknowns, (channel, point, unknown), followed by that of some constants."""
    if not len(constants):
        return jet
    columns = pad(constants[None, None], (0, 0, 0, 0, 0, len(jet) - 1))
    return torch.cat([jet, columns.expand(-1, jet.shape[1], -1)], 2)


def joined(parts: Sequence[Patches], axis: int) -> Patches:
    """Side by side along an axis, in rising order. They must have one basis."""
    if len(parts) == 1:
        return parts[0]
    a, b = joined(parts[: len(parts) // 2], axis), joined(parts[len(parts) // 2 :], axis)
    root, nodes = a.axes.new_zeros(1), len(a.axes)
    return replace(
        a,
        axes=torch.cat([root + axis, a.axes, b.axes]),
        cuts=torch.cat([b.low[:, axis].amin(0, keepdim=True), a.cuts, b.cuts]),
        halves=torch.cat([a.halves.new_tensor([[0, nodes]]), a.halves, b.halves + nodes]) + 1,
        first_cells=torch.cat([root, a.first_cells, b.first_cells + len(a.low)]),
        cell_counts=torch.cat([root, a.cell_counts, b.cell_counts]),
        low=torch.cat([a.low, b.low]),
        high=torch.cat([a.high, b.high]),
        materials=torch.cat([a.materials, b.materials]),
        coefficients=torch.cat([a.coefficients, b.coefficients]),
        scale=a.scale.maximum(b.scale),
        depth=1 + max(a.depth, b.depth),
        most_cells=max(a.most_cells, b.most_cells),
    )

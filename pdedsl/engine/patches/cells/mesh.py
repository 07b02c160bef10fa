"""A tree of boxes laid over the domain, with a cell for each material in each leaf."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import Basis
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.cells.pieces import Pieces, pieces_of
from pdedsl.engine.patches.cells.rays import Rays
from pdedsl.engine.patches.cells.tree import Tree

FINEST = 300  # gaps: a box is not split below this


@dataclass(frozen=True)
class Mesh:
    rays: Rays
    tree: Tree
    cells: Pieces  # whose boxes are nodes of the tree

    @staticmethod
    def of(rays: Rays, tree: Tree) -> "Mesh":
        """Boxes are first split on the planes of the boundary and of the interfaces, which then cut no cell."""
        nodes, parts = tree.leaves, []
        while len(nodes):
            pieces, planes = pieces_of(rays, np.stack([tree.low[nodes], tree.high[nodes]], 1))
            margins = np.nan_to_num(np.minimum(planes - tree.low[nodes], tree.high[nodes] - planes))
            lengths = np.where(margins > FINEST / 4 * rays.gap, tree.high[nodes] - tree.low[nodes], 0)
            is_split, axes = lengths.max(1) > 0, lengths.argmax(1)
            parts.append(pieces._replace(boxes=nodes[pieces.boxes]).where(~is_split[pieces.boxes]))
            before, tree = len(tree), tree.split(nodes[is_split], axes[is_split], planes[is_split, axes[is_split]])
            nodes = np.arange(before, len(tree))
        cells = Pieces(*map(np.concatenate, zip(*parts, strict=True)))
        return Mesh(rays, tree, cells.where(cells.boxes.argsort(kind="stable")))

    def __len__(self) -> int:
        return len(self.cells.boxes)

    @cached_property
    def boxes(self) -> np.ndarray:
        """(node, 2, axis)"""
        return np.stack([self.tree.low, self.tree.high], 1)

    @cached_property
    def widths(self) -> np.ndarray:
        """(cell, axis)"""
        return np.ptp(self.cells.bounds, axis=1)

    def spanning(self, axis: int, start: float, end: float) -> "Mesh":
        bounds = self.cells.bounds.copy()
        bounds[:, :, axis] = start, end
        return replace(self, tree=self.tree.spanning(axis, start, end), cells=self.cells._replace(bounds=bounds))

    def patches(self, basis: Basis, offset: Tensor, scale: Tensor) -> Patches:
        """Constant fields."""
        counts = np.bincount(self.cells.boxes, minlength=len(self.tree))
        firsts = (counts.cumsum() - counts).clip(max=len(self) - 1)
        of_nodes = self.tree.axes, self.tree.cuts, self.tree.children, firsts, counts
        of_cells = self.cells.bounds[:, 0], self.cells.bounds[:, 1], self.cells.materials
        coefficients = scale.new_zeros(len(self), len(scale), len(basis))
        coefficients[..., 0] = offset

        def tensors(*arrays: np.ndarray) -> list[Tensor]:
            return [torch.from_numpy(np.ascontiguousarray(array)).to(scale.device) for array in arrays]

        limits = len(self.tree.generations) - 1, int(counts.max()), max(basis.degrees)
        columns = [*tensors(*of_nodes, *of_cells), coefficients, *tensors(basis.exponents, self.rays.codes)]
        return Patches(*columns, offset, scale, *limits)  # type: ignore[arg-type, call-arg]

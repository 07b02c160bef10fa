"""One window of time: its error against each field's own size, and the window and mesh that should follow."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.groups import Kind
from pdedsl.engine.patches.refinement import marked_cells, refined, wanted_axes
from pdedsl.engine.patches.solving import Solved
from pdedsl.engine.patches.tree import Tree
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    aim: float = 0.2  # of the tolerance, for the part of time and for that of space
    most_growth: float = 4.0  # of a window
    most_shrinking: float = 30.0
    cautions: tuple[float, ...] = (1, 5, 15, 30)  # in marking, tried in turn until a mesh can be afforded
    rounding: float = 1e-14  # of a field, in one window
    stirring: float = 0.01  # of a window's error
    coarsening: float = 0.1  # of the aim: the most that merged cells may be expected to add


_TUNING = _Tuning()


@dataclass(frozen=True)
class Window:
    solved: Solved
    share: float  # of the whole span
    tolerance: float
    newton_tolerance: float
    least_sizes: Tensor  # of the fields, for their errors to be measured against

    @cached_property
    def error(self) -> float:
        """What lasts is an error's mass, so it is taken in L1; and in L2 as far as the window counts in the whole."""
        found, collocation = self.solved.indicators, self.solved.at.collocation
        squares = collocation.mean_squares(found.error)
        in_l2 = (collocation.volumes @ squares * self.share).sqrt() / self.solved.patches.scale
        measured = torch.maximum(collocation.volumes @ squares.sqrt() / self._masses, in_l2).max()
        error = float(measured + (self._weights @ found.defects + found.unseen.sum()) * self._to_relative)
        return error + self.solved.unsettled if math.isfinite(error) else math.inf

    def carried(self, before: Patches | None) -> Patches:
        """The error so far: that at the window's start, as the linearised equations carry it, and the window's own.

        The window's own may be all but zero at its end, where the true one is not. So the start is also stirred, by
        as much as rounding and Newton's method leave, and any mode that grows is sure to be seeded.
        """
        at, error, patches = self.solved.at, self.solved.indicators.error, self.solved.patches
        rounding = _TUNING.rounding * float((at.collocation.norms(patches.coefficients) / at.sizes).max())
        stirring = rounding + (self.solved.unsettled + _TUNING.stirring * self.error) * float(
            (patches.scale / at.sizes).min()
        )
        shifts = []
        for group, weight in zip(at.collocation.groups, at.weights.of_groups, strict=True):
            shifts.append(shift := error.new_zeros(*group.shares.shape, group.expression.components))
            if group.kind == Kind.START or (group.kind == Kind.CONDITION and group.term and group.term.fills_space):
                phases = torch.arange(shift.numel(), device=shift.device).view_as(shift) + 1e3 * float(
                    group.points.max()
                )
                shift += stirring * (2.4 * phases.double() ** 2).cos() / weight.local[:, None]
        return patches.holding(error + self._answer_to(shifts, before))

    @property
    def patches(self) -> Patches:
        return self.solved.patches

    def response(self, varied: System, before: Patches | None) -> Patches:
        """The change of the fields, to first order, if the terms were those of `varied` and the start moved so."""
        at, coefficients = self.solved.at, self.solved.patches.coefficients
        groups = at.collocation.groups_of(varied)
        shifts = [g.residual(coefficients) - own for g, own in zip(groups, at.pointwise(coefficients), strict=True)]
        return self.patches.holding(self._answer_to(shifts, before))

    def _answer_to(self, shifts: list[Tensor], before: Patches | None) -> Tensor:
        at = self.solved.at
        for group, shift in zip(at.collocation.groups, shifts, strict=True):
            if group.kind == Kind.START and before:
                points = group.points.flatten(0, 1)
                shift -= group.expression.evaluate(before.jet(group.expression, points), points[:, :0]).view_as(shift)
        return at.step(at.weighted(shifts), 1e-7)

    def stretch(self) -> float:
        """The factor on the window's length."""
        collocation = self.solved.at.collocation
        if self.solved.unsettled > max(self.tolerance, 100 * self.newton_tolerance) or self.error == math.inf:
            return 1 / _TUNING.most_growth
        # Nothing is gained by being far more exact in time than in space.
        in_time = self._parts[:, collocation.system.space].sum()
        room = _TUNING.aim * max(self.tolerance, self._parts.sum() - in_time) / max(in_time, 1e-300)
        is_rough = room < 1 and self._is_sharp_in_time
        factor = room ** (1 / (2 if is_rough else collocation.basis.degrees[collocation.system.space] - 1))
        return min(_TUNING.most_growth, max(1 / _TUNING.most_shrinking, factor))

    def next_tree(self, may_coarsen: bool, is_steady: bool, most_cost: float) -> Tree:
        """The very same object, if nothing is to change."""
        collocation, found = self.solved.at.collocation, self.solved.indicators
        mesh, axes = (
            collocation.mesh,
            [axis for axis in range(len(collocation.basis.degrees)) if axis != collocation.system.space],
        )
        if not axes or self.solved.unsettled > max(1e-3, self.tolerance):
            return mesh.tree
        shares = self._parts[:, axes].sum(1) * wanted_axes(mesh, found.tails.cpu().numpy(), axes).any(1)
        tree, excess = mesh.tree, shares.sum() / (_TUNING.aim * max(self.tolerance, self.error / 3))
        room = (most_cost / self.solved.at.layout.cost) ** 0.8  # the factor on the cells that can be afforded
        for caution in _TUNING.cautions if excess > 1.5 and room > 1.1 else ():
            finer = refined(
                mesh, found, marked_cells(found, shares, excess, caution) * excess * shares / shares.max(), axes
            )
            if len(finer) < room * (len(tree) + 2):
                tree = finer
                break
        parents = self._mergeable(tree) if may_coarsen else []
        # A new mesh costs a new factor, which a few cells less do not repay.
        is_worth = len(parents) > (0 if len(tree) > len(mesh.tree) or not is_steady else len(mesh) / 10)
        return tree.merged(np.array(parents)) if is_worth else tree if len(tree) > len(mesh.tree) else mesh.tree

    def _mergeable(self, tree: Tree) -> list[int]:
        """Parents of two leaves whose error would stay small, though it grows as the width to the degree."""
        collocation = self.solved.at.collocation
        mesh, old, degrees = collocation.mesh, collocation.mesh.tree, np.array(collocation.basis.degrees)
        by_node = np.zeros((len(old), len(degrees)))
        np.add.at(by_node, mesh.cells.boxes, self._parts)
        parents = np.flatnonzero(~old.is_leaf & tree.is_leaf[old.children].all(1))
        axes = old.axes[parents]
        expected = by_node[old.children[parents], axes[:, None]].sum(1) * 2.0 ** (degrees[axes] - 1)
        is_needed = [cut in mesh.rays.planes[axis] for axis, cut in zip(axes, old.cuts[parents], strict=True)]
        is_small = expected < _TUNING.coarsening * _TUNING.aim * self.tolerance / math.sqrt(len(mesh))
        return parents[is_small & ~np.array(is_needed, bool)].tolist()

    @cached_property
    def _parts(self) -> np.ndarray:
        """Of the error, (cell, axis)."""
        found = self.solved.indicators
        collocation, by_defect = self.solved.at.collocation, found.defects * self._weights
        # A rough field that nothing smooths is handed on with no defect at all, and shows only in the error itself.
        in_place = (collocation.mean_squares(found.error).sqrt() / self._masses).amax(1) * collocation.volumes
        shares = (by_defect / by_defect.sum()).nan_to_num(0) + (in_place / in_place.sum()).nan_to_num(0)
        shares *= ((self.error - found.unseen.sum() * self._to_relative) / shares.sum()).nan_to_num(0, 0, 0)
        by_axis = (found.tails / found.tails.sum(1, keepdim=True)).nan_to_num(0)
        return ((shares + found.unseen * self._to_relative)[:, None] * by_axis).cpu().numpy()

    @property
    def _is_sharp_in_time(self) -> bool:
        """As at a start that does not agree with the boundary, where a shorter window gains little."""
        time = self.solved.at.collocation.system.space
        return bool(self.solved.indicators.is_concentrated[int(self._parts[:, time].argmax()), time])

    @cached_property
    def _weights(self) -> Tensor:
        volumes = self.solved.at.collocation.volumes
        return volumes.maximum((volumes * self.share / len(volumes)).sqrt())

    @cached_property
    def _masses(self) -> Tensor:
        """Each field's mean size."""
        collocation, patches = self.solved.at.collocation, self.solved.patches
        squares = collocation.mean_squares(patches.coefficients)
        shape = (collocation.volumes @ squares.sqrt() / (collocation.volumes @ squares).sqrt()).nan_to_num(1)
        return (patches.scale * shape).maximum(self.least_sizes)

    @cached_property
    def _to_relative(self) -> Tensor:
        return (self.solved.at.sizes / self._masses).min()

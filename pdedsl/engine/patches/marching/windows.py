"""One window of time: its error against each field's own size, and the window and mesh that should follow."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.indicators import Indicators
from pdedsl.engine.patches.refinement import marked_cells, refined, wanted_axes
from pdedsl.engine.patches.solving import Solved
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
class Task:
    """What a march asks of one window."""

    start: float
    end: float
    share: float  # of the whole span
    is_starting: bool  # just after the start or a break
    last: Patches | None  # the window before
    sizes: Tensor  # of the fields, as far as they are known
    # From coefficients: the fields' sizes, and the least that their errors are measured against.
    measured: Callable[[Tensor], Tensor]
    least: Callable[[Tensor], Tensor]
    tolerance: float
    newton_tolerance: float


@dataclass(frozen=True)
class Window(ABC):
    task: Task
    solved: Solved
    patches: Patches

    @abstractmethod
    def carried(self, before: Patches | None) -> Patches:
        """The error so far: that at the window's start, as the linearised equations carry it, and the window's own.

        The window's own may be all but zero at its end, where the true one is not. So the start is also stirred, by
        as much as rounding and Newton's method leave, and any mode that grows is sure to be seeded.
        """

    @abstractmethod
    def response(self, varied: System, before: Patches | None) -> Patches:
        """The change of the fields, to first order, if the terms were those of `varied` and the start moved so."""

    @property
    @abstractmethod
    def order(self) -> float:
        """The power of its length with which the error in time goes."""

    @property
    def found(self) -> Indicators:
        return self.solved.indicators

    @property
    def in_time(self) -> Tensor:
        """Mean squares, (cell, field), of an error that the indicators do not see, and that goes no further."""
        return torch.zeros_like(self.patches.coefficients[..., 0])

    @cached_property
    def error(self) -> float:
        error = self._indicated + self._in_time + self.solved.unsettled
        return error if math.isfinite(error) else math.inf

    def _noise(self, like: Tensor) -> Tensor:
        """In the sizes that weight the rows: what the start is stirred by."""
        at, patches = self.solved.at, self.patches
        rounding = _TUNING.rounding * float((at.collocation.norms(patches.coefficients) / at.sizes).max())
        left = self.solved.unsettled + _TUNING.stirring * self._indicated
        phases = torch.arange(like.numel(), device=like.device).view(like.shape).double() + 1e3 * self.task.share
        return (rounding + left * float((patches.scale / at.sizes).min())) * (2.4 * (phases + self.task.end) ** 2).cos()

    @cached_property
    def _indicated(self) -> float:
        found = self.found
        rest = (self._weights @ found.defects + found.unseen.sum()) * self._to_relative
        return self._measure(self.solved.at.collocation.mean_squares(found.error)) + float(rest)

    @property
    def _in_time(self) -> float:
        """What that counts for in the window's error."""
        return 0.0

    def _measure(self, squares: Tensor, lasts: Tensor | bool = True) -> float:
        """What lasts is an error's mass, so it is taken in L1; and in L2 as far as the window counts in the whole."""
        volumes = self.solved.at.collocation.volumes
        in_l2 = (volumes @ squares * self.task.share).sqrt() / self.patches.scale
        return float(torch.maximum(volumes @ squares.sqrt() / self._masses * lasts, in_l2).max())

    def stretch(self) -> float:
        """The factor on the window's length."""
        if self.solved.unsettled > max(self.task.tolerance, 100 * self.task.newton_tolerance) or self.error == math.inf:
            return 1 / _TUNING.most_growth
        # Nothing is gained by being far more exact in time than in space.
        in_time = self._parts[:, self.solved.at.collocation.system.space].sum()
        room = _TUNING.aim * max(self.task.tolerance, self._parts.sum() - in_time) / max(in_time, 1e-300)
        factor = room ** (1 / (2 if room < 1 and self._is_sharp_in_time else self.order))
        return min(_TUNING.most_growth, max(1 / _TUNING.most_shrinking, factor))

    def next_tree(self, may_coarsen: bool, keeps_factor: bool, most_cost: float) -> Tree:
        """The very same object, if nothing is to change."""
        collocation, found = self.solved.at.collocation, self.found
        mesh, axes = (
            collocation.mesh,
            [axis for axis in range(len(collocation.basis.degrees)) if axis != collocation.system.space],
        )
        if not axes or self.solved.unsettled > max(1e-3, self.task.tolerance):
            return mesh.tree
        shares = self._parts[:, axes].sum(1) * wanted_axes(mesh, found.tails.cpu().numpy(), axes).any(1)
        tree, excess = mesh.tree, shares.sum() / (_TUNING.aim * max(self.task.tolerance, self.error / 3))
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
        is_worth = len(parents) > (0 if len(tree) > len(mesh.tree) or not keeps_factor else len(mesh) / 10)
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
        is_small = expected < _TUNING.coarsening * _TUNING.aim * self.task.tolerance / math.sqrt(len(mesh))
        return parents[is_small & ~np.array(is_needed, bool)].tolist()

    @cached_property
    def _parts(self) -> np.ndarray:
        """Of the error, (cell, axis)."""
        found = self.found
        collocation, by_defect = self.solved.at.collocation, found.defects * self._weights
        # A rough field that nothing smooths is handed on with no defect at all, and shows only in the error itself.
        in_place = (collocation.mean_squares(found.error).sqrt() / self._masses).amax(1) * collocation.volumes
        shares = (by_defect / by_defect.sum()).nan_to_num(0) + (in_place / in_place.sum()).nan_to_num(0)
        shares *= ((self._indicated - found.unseen.sum() * self._to_relative) / shares.sum()).nan_to_num(0, 0, 0)
        by_axis = (found.tails / found.tails.sum(1, keepdim=True)).nan_to_num(0)
        parts = (shares + found.unseen * self._to_relative)[:, None] * by_axis
        parts[:, collocation.system.space] += self._in_time / len(parts)
        return parts.cpu().numpy()

    @property
    @abstractmethod
    def _is_sharp_in_time(self) -> bool:
        """As at a start that does not agree with the boundary, where a shorter window gains little."""

    @cached_property
    def _weights(self) -> Tensor:
        volumes = self.solved.at.collocation.volumes
        return volumes.maximum((volumes * self.task.share / len(volumes)).sqrt())

    @cached_property
    def _masses(self) -> Tensor:
        """Each field's mean size."""
        collocation, patches = self.solved.at.collocation, self.patches
        squares = collocation.mean_squares(patches.coefficients)
        shape = (collocation.volumes @ squares.sqrt() / (collocation.volumes @ squares).sqrt()).nan_to_num(1)
        return (patches.scale * shape).maximum(self.task.least(patches.coefficients))

    @cached_property
    def _to_relative(self) -> Tensor:
        return (self.solved.at.sizes / self._masses).min()

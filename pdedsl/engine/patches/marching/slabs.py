"""Windows as slabs: time is one more axis of each cell, and the whole window is one least-squares problem."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from pdedsl.engine.ansatz.legendre import Basis
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.marching.windows import Task, Window
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.groups import Kind
from pdedsl.engine.patches.rows.linearisation import Layout, Linearisation
from pdedsl.engine.patches.rows.transfer import projected
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.solving import solved_on
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    # By the number of inputs: a degree, and what each digit of the tolerance adds to it.
    time_degrees: tuple[tuple[float, float], ...] = ((8, 1.0), (4, 0.7), (4, 0.6), (3, 0.3))
    other_degrees: tuple[tuple[float, float], ...] = ((0, 0), (6, 0.8), (7, 0.9), (3, 0.5))
    tolerated: tuple[float, float] = (0.85, 1.5)  # factors on the length that are not worth a new factorisation


_TUNING = _Tuning()


class Slab(Window):
    def carried(self, before: Patches | None) -> Patches:
        at, shifts = self.solved.at, []
        for group, weight in zip(at.collocation.groups, at.weights.of_groups, strict=True):
            shifts.append(shift := at.sizes.new_zeros(*group.shares.shape, group.expression.components))
            if group.kind == Kind.START or (group.kind == Kind.CONDITION and group.term and group.term.fills_space):
                shift += self._noise(shift) / weight.local[:, None]
        return self.patches.holding(self.found.error + self._answer_to(shifts, before))

    def response(self, varied: System, before: Patches | None) -> Patches:
        shifts = self.solved.at.shifts(varied, self.patches.coefficients)
        return self.patches.holding(self._answer_to(shifts, before))

    @property
    def order(self) -> float:
        collocation = self.solved.at.collocation
        return collocation.basis.degrees[collocation.system.space] - 1

    @property
    def _is_sharp_in_time(self) -> bool:
        time = self.solved.at.collocation.system.space
        return bool(self.found.is_concentrated[int(self._parts[:, time].argmax()), time])

    def _answer_to(self, shifts: list[Tensor], before: Patches | None) -> Tensor:
        at = self.solved.at
        for group, shift in zip(at.collocation.groups, shifts, strict=True):
            if group.kind == Kind.START and before:
                points = group.points.flatten(0, 1)
                shift -= group.expression.evaluate(before.jet(group.expression, points), points[:, :0]).view_as(shift)
        return at.step(at.weighted(shifts), 1e-7)


class Slabs:
    """Solves one window after another, and keeps the rows and the factor for as long as they serve."""

    def __init__(self, setting: Setting, digits: float) -> None:
        self._setting, self._time, degrees = setting, setting.system.space, []
        for axis, order in enumerate(orders := np.max(setting.structure.orders, 0).tolist()):
            base, rate = (_TUNING.time_degrees if axis == self._time else _TUNING.other_degrees)[len(orders) - 1]
            degrees.append(max(3, round(base + rate * digits)) + max(0, order - (1 if axis == self._time else 2)))
        self.basis = Basis(tuple(degrees))
        self._rows: tuple[Collocation, Layout] | None = None
        self._at: Linearisation | None = None

    def prefers_the_same(self, stretch: float) -> bool:
        """Whether the next window should have this one's length, to use its factor."""
        return self._setting.is_linear and _TUNING.tolerated[0] < stretch < _TUNING.tolerated[1]

    def laid_out(self, tree: Tree, start: float, end: float, last: Patches | None) -> tuple[Collocation, Layout]:
        setting, span, rows = self._setting, sorted([start, end]), self._rows
        if (
            rows
            and rows[0].mesh.tree is tree
            and bool(rows[0].before) == bool(last)
            and not setting.structure.is_moving
        ):
            self._rows = rows[0].moved(setting.system, rows[0].mesh.spanning(self._time, *span), last), rows[1]
            return self._rows
        is_careful, self._at, self._rows, rows = bool(rows and rows[1].is_careful), None, None, None
        collocation = self._collocation(tree, start, end, last)
        self._rows = collocation, Layout(collocation, is_careful)
        setting.budget.spent += self._rows[1].setup_cost
        return self._rows

    def window(self, task: Task) -> Slab:
        assert self._rows
        guess = self._guess(self._rows[0], task.start, task.last)
        solved = solved_on(self._setting, self._rows, guess, task.sizes, task.measured, task.newton_tolerance, self._at)
        self._at = solved.at
        return Slab(task, solved, solved.patches)

    def held(self, tree: Tree, start: float, end: float, last: Patches | None) -> Patches:
        """Fields that stay as the last window left them."""
        collocation = self._collocation(tree, start, end, None)
        coefficients = self._guess(collocation, start, last)
        return replace(collocation.blank, coefficients=coefficients, offset=self._setting.scales.offset)

    def _collocation(self, tree: Tree, start: float, end: float, last: Patches | None) -> Collocation:
        setting = self._setting
        mesh = Mesh.of(setting.rays, tree.spanning(self._time, *sorted([start, end])))
        return Collocation(setting.system, mesh, self.basis, setting.scales.size, last)

    def _guess(self, collocation: Collocation, time: float, last: Patches | None) -> Tensor:
        return projected(last, collocation, time) if last else collocation.constant(self._setting.scales.offset)

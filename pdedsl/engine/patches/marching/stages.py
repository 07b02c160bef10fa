"""Windows by the method of lines: Radau stages on a collocation in space, whose one factor serves many windows.

In two dimensions or more a slab's cells have several times the weights, and its factor the cube of that.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from pdedsl.engine.ansatz.legendre import Basis
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.optimisers.anderson import FixedPoint
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.marching.radau import radau
from pdedsl.engine.patches.marching.staged import Staged
from pdedsl.engine.patches.marching.starts import InitialValues
from pdedsl.engine.patches.marching.steps import Step
from pdedsl.engine.patches.marching.windows import Task
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.linearisation import Layout, Linearisation
from pdedsl.engine.patches.rows.sections import Section
from pdedsl.engine.patches.rows.transfer import tamed
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.solving import Solved


@dataclass(frozen=True)
class _Tuning:
    # A count, and what each digit of the tolerance adds to it: the degree, by the number of axes, and the stages.
    degrees: tuple[tuple[float, float], ...] = ((8, 1.0), (8, 1.0), (3.5, 0.7))
    stages: tuple[float, float] = (4, 0.45)
    mismatch: float = 1.8  # of a factor's shift, either way
    astray: float = 0.3  # a last step so long that the stages are no better than their guess


_TUNING = _Tuning()


def takes_stages(setting: Setting) -> bool:
    """Not if an interface or the edge of an obstacle moves, which one factor for all stages cannot follow."""
    system, initial = setting.system, InitialValues(setting)
    if len(system.low) < 2 or setting.structure.is_moving or any(term.has_branches for term in system.terms):
        return False
    read = (axes for term in system.terms for channel in term.expression.channels.all for _, axes in channel)
    return max(axes.count(system.space) for axes in read) <= initial.count <= 2 and initial.are_explicit


class Stages:
    """Like `Slabs`."""

    def __init__(self, setting: Setting, digits: float) -> None:
        self._setting, self._time, self._initial = setting, setting.system.space, InitialValues(setting)
        orders = np.max(setting.structure.orders, 0).tolist()
        base, rate = _TUNING.degrees[len(orders) - 2]
        degrees = [max(3, round(base + rate * digits)) + max(0, order - 2) for order in orders]
        self.basis = Basis(tuple(degree * (axis != self._time) for axis, degree in enumerate(degrees)))
        self._rule = radau(max(4, round(_TUNING.stages[0] + _TUNING.stages[1] * digits)))
        self._rows: tuple[Section, Layout] | None = None
        self._at: Linearisation | None = None
        # The last window that was tried, and the rows of the last that was taken.
        self._latest: tuple[Patches, Section] | None = None
        self._source: Section | None = None
        self._fewest, self._wasted = 0.0, 0.0  # iterations in a window, and the work of any more, with this factor

    def prefers_the_same(self, stretch: float) -> bool:
        """Its factor serves other lengths too."""
        return False

    def laid_out(self, tree: Tree, start: float, end: float, last: Patches | None) -> tuple[Collocation, Layout]:
        setting, rows = self._setting, self._rows
        if rows and rows[0].mesh.tree is tree:
            mismatch = abs(math.log(rows[0].shift * (end - start) / self._rule.shift))
            if mismatch > math.log(_TUNING.mismatch) or not self._at:
                mesh = rows[0].mesh.spanning(self._time, *self._span(start, end))
                self._rows, self._at = (rows[0].moved(setting.system, mesh, None), rows[1]), None
        else:
            is_careful, self._at, self._rows, rows = bool(rows and rows[1].is_careful), None, None, None
            section = self._section(tree, start, end)
            self._rows = section, Layout(section, is_careful)
            setting.budget.spent += self._rows[1].setup_cost
        assert self._rows
        return self._rows

    def window(self, task: Task) -> Staged:
        assert self._rows
        setting, (section, layout) = self._setting, self._rows
        step = Step(section, self._rule, self._initial, task.start, task.end)
        moved = self._from_another_mesh(step, task)
        if task.last:
            start, misfit = step.start_after(task.last) if moved is None else moved[: self._initial.count], None
        else:
            start, misfit = self._initial.fitted(section, task.start)
        stages, factorisations, is_remeshed = step.constant(start), 0, moved is not None
        sizes = task.measured(step.coefficients(stages, start)) if task.last else task.sizes
        if self._at and (self._wasted > layout.cost or not self._at.suits(sizes)):
            self._at = None
        while True:
            if not self._at:
                self._at, factorisations = self._linearised(step, stages, start, sizes), factorisations + 1
            if moved is not None and self._initial.count == 1:
                start, moved = step.consistent(self._at, moved), None
                stages = step.constant(start)
            found = self._settled(self._at, step, stages, start, task)
            if is_near := found.left < _TUNING.astray:
                stages, sizes = found.vector, task.measured(step.coefficients(found.vector, start))
            is_done = found.left <= task.newton_tolerance or setting.is_linear or (factorisations and not is_near)
            if (is_done and self._at.suits(sizes)) or factorisations > 1:
                break
            self._at = None
        self._at.collocation = step.frozen(-1, stages, start)
        patches = step.patches(stages, start, setting.scales.offset, sizes)
        at_the_end = replace(section.blank, coefficients=stages[0, :, -1], offset=patches.offset, scale=sizes)
        self._latest = patches, section
        solved = Solved(at_the_end, self._at, found.left, factorisations, setting.fresh)
        return Staged(task, solved, patches, step, stages, start, misfit, is_remeshed)

    def held(self, tree: Tree, start: float, end: float, last: Patches | None) -> Patches:
        section, scales = self._section(tree, start, end), self._setting.scales
        step = Step(section, self._rule, self._initial, start, end)
        state = step.start_after(last) if last else section.constant(scales.offset)[None]
        return step.patches(step.constant(state), state, scales.offset, scales.size)

    def _from_another_mesh(self, step: Step, task: Task) -> Tensor | None:
        """The fields and their rates at the start, unless the mesh is still that of the last window."""
        if self._latest and self._latest[0] is task.last:
            self._source = self._latest[1]
        source, last = self._source, task.last
        if not last or (source and source.mesh.cells.boxes is step.section.mesh.cells.boxes):
            return None
        last = last.holding(tamed(last.coefficients, source, task.newton_tolerance)) if source else last
        return step.ends_of(last, 2)

    def _linearised(self, step: Step, stages: Tensor, start: Tensor, sizes: Tensor) -> Linearisation:
        assert self._rows
        middle, self._wasted, self._fewest = len(step.times) // 2, 0.0, math.inf
        frozen = step.frozen(middle, stages, start)
        return Linearisation(frozen, self._rows[1], stages[0, :, middle], sizes, self._setting.budget)

    def _settled(self, at: Linearisation, step: Step, stages: Tensor, start: Tensor, task: Task) -> FixedPoint:
        def sizes(now: Tensor) -> Tensor:
            return step.with_rates(task.measured(step.coefficients(now, start)), now)

        budget, before = self._setting.budget, self._setting.budget.spent
        found = step.settled(at, lambda now: step.rows(at, now, start), stages, start, sizes, task.newton_tolerance)
        # A factor that has gone stale is renewed once it has cost as much as that would.
        self._fewest = min(self._fewest, found.steps)
        self._wasted += (budget.spent - before) * (1 - self._fewest / found.steps) * (not self._setting.is_linear)
        return found

    def _span(self, start: float, end: float) -> list[float]:
        return sorted([start, start + 2 * (end - start) / self._rule.shift])

    def _section(self, tree: Tree, start: float, end: float) -> Section:
        setting = self._setting
        mesh = Mesh.of(setting.rays, tree.spanning(self._time, *self._span(start, end)))
        return Section(setting.system, mesh, self.basis, setting.scales.size)

"""Adaptive refinement of one tree over all the inputs: solve, estimate, mark, and split or raise the degree."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import DEGREES_IN_TAIL, Basis
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.measured import MeasuredCollocation
from pdedsl.engine.patches.refinement import first_tree, marked_cells, refined, wanted_axes
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.linearisation import Layout
from pdedsl.engine.patches.rows.transfer import projected
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.solving import Solved, solved_on, variations_of
from pdedsl.engine.patches.steady.waves import holding_waves
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    first_degrees: tuple[int, ...] = (12, 8, 5, 4)  # by the number of inputs, for equations of second order
    most_degrees: tuple[int, ...] = (22, 16, 10, 7)
    most_columns: int = 400  # in a cell, past which the degree is not raised
    # Errors above which a higher degree is not worth its cost: with up to two inputs, and with more.
    resolved: tuple[float, float] = (0.1, 3e-3)
    unfelt: float = 0.3  # the weight of a defect that the present error does not come from
    smooth_share: float = 0.4  # of the cells: if that many are marked and smooth, the degree is raised


_TUNING = _Tuning()


@dataclass(frozen=True)
class Level:
    """A solve on one mesh, and its relative errors."""

    setting: Setting
    solved: Solved

    @cached_property
    def references(self) -> Tensor:
        collocation, patches = self.solved.at.collocation, self.solved.patches
        variations = variations_of(collocation, patches.coefficients, patches.offset)
        return self.setting.references(collocation.norms(patches.coefficients), variations, self._absolute)

    @cached_property
    def errors(self) -> Tensor:
        """Of each field."""
        found = self.solved.indicators
        rest = (self._local.norm() + found.unseen.sum()) * self.solved.at.sizes
        rest += self.solved.unsettled * self.solved.patches.scale
        return (torch.hypot(self._absolute, rest) / self.references).nan_to_num(0, math.inf)

    @cached_property
    def error(self) -> float:
        return float(self.errors.max())

    @property
    def resolution(self) -> float:
        """The part of the error that two more degrees show."""
        return float((self._absolute / self.references).max())

    @cached_property
    def by_cell(self) -> np.ndarray:
        """Each one's part in the error: its defect, weighted by the dual solution for the error's own norm."""
        found, at = self.solved.indicators, self.solved.at
        dual = at.dual(found.error * (at.sizes / self.references)[:, None] ** 2)[1]
        felt = at.matrix.pattern.by_block(dual.square()).sqrt()
        shares = found.defects * ((felt / felt.norm()).nan_to_num(0) + _TUNING.unfelt * at.collocation.volumes.sqrt())
        shares *= (self.resolution / shares.norm()).nan_to_num(0, 0)
        shares += (self._local + found.unseen) * (at.sizes / self.references).max()
        return shares.nan_to_num(0, 1e100).cpu().numpy()

    @cached_property
    def _absolute(self) -> Tensor:
        return self.solved.at.collocation.norms(self.solved.indicators.error)

    @property
    def _local(self) -> Tensor:
        return self.solved.indicators.defects * self.solved.at.collocation.volumes.sqrt()


@dataclass(frozen=True)
class Plan:
    tree: Tree
    degrees: tuple[int, ...]

    @staticmethod
    def first(setting: Setting) -> "Plan":
        axes = range(len(setting.system.low))
        orders = np.max(setting.structure.orders, 0)
        degrees = tuple(_TUNING.first_degrees[len(axes) - 1] + max(0, int(order) - 2) for order in orders)
        return Plan(holding_waves(first_tree(setting.rays, axes), setting, degrees), degrees)

    @staticmethod
    def of_patches(setting: Setting, patches: Patches) -> "Plan":
        tree = Tree.of_patches(patches, setting.system.low, setting.system.high)
        return Plan(tree, tuple(patches.exponents.amax(1).tolist()))


def laid_out(setting: Setting, system: System, plan: Plan, is_careful: bool = False) -> tuple[Collocation, Layout]:
    parts = system, Mesh.of(setting.rays, plan.tree), Basis(plan.degrees), setting.scales.size
    trust = setting.scales.trust
    collocation = MeasuredCollocation(*parts, setting.validations, trust) if trust else Collocation(*parts)
    setting.budget.spent += (layout := Layout(collocation, is_careful)).setup_cost
    return collocation, layout


def level_on(setting: Setting, rows: tuple[Collocation, Layout], start: Patches | None, tolerance: float) -> Level:
    collocation, offset = rows[0], setting.scales.offset
    guess = collocation.constant(offset)
    if start and not setting.is_linear:
        guess = projected(start, collocation)
    elif setting.is_stuck_at_guess:
        guess[..., : 1 + len(collocation.basis.degrees)] += setting.scales.size[:, None] / 8
        guess[..., 0] += setting.scales.size / 2

    def measured(coefficients: Tensor) -> Tensor:
        return setting.sizes(variations_of(collocation, coefficients, offset))

    return Level(
        setting, solved_on(setting, rows, guess, start.scale if start else setting.scales.size, measured, tolerance)
    )


def next_plan(level: Level, tol: float, caution: float = 1.0) -> Plan | None:
    """None if nothing can be refined. With more `caution`, fewer cells are."""
    collocation, found = level.solved.at.collocation, level.solved.indicators
    mesh, degrees = collocation.mesh, np.array(collocation.basis.degrees)
    axes = range(len(degrees))
    wanted = wanted_axes(mesh, found.tails.cpu().numpy(), axes)
    shares = level.by_cell * wanted.any(1)
    marked = marked_cells(found, shares, level.error / tol, caution)
    if not marked.any():
        return None
    is_smooth = marked & ~(found.is_concentrated.any(1) | (found.unseen > 0)).cpu().numpy()
    is_raised = (is_smooth[:, None] & wanted).mean(0) > _TUNING.smooth_share
    is_raised &= level.error < _TUNING.resolved[len(degrees) > 2]
    higher = raised(degrees, is_raised & (caution <= 1), len(level.errors))
    if (higher > degrees).any() and level.error < 30 * tol:
        marked &= ~is_smooth
    return Plan(refined(mesh, found, marked * level.error * shares / shares.max() / tol, axes), tuple(higher.tolist()))


def raised(degrees: np.ndarray, is_raised: np.ndarray, fields: int) -> np.ndarray:
    """Along those axes, as far as a cell can hold."""
    most = np.maximum(degrees, _TUNING.most_degrees[len(degrees) - 1])
    higher = np.minimum(degrees + DEGREES_IN_TAIL * is_raised, most)
    return degrees if len(Basis(tuple(higher))) * fields > _TUNING.most_columns else higher

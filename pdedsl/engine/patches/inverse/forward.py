"""One solve of the forward problem at given constants, and the sensitivities of its fields to them.

A sensitivity solves the linearised equations with ∂r/∂c as their source, by the factor that the solve has made anyway.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.balancing.constants import natural_sizes
from pdedsl.engine.estimate.posedness import is_ill_posed
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.patches.answers import MOST_WORK, Answer
from pdedsl.engine.patches.inverse.binding import bound, varied
from pdedsl.engine.patches.inverse.tables import Tables, progress_at
from pdedsl.engine.patches.marching.marcher import March, Marcher
from pdedsl.engine.patches.marching.passes import Marches, Passes
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.levels import Levels
from pdedsl.engine.runtime.budget import OUT_OF_TIME, Budget
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.terms import System
from pdedsl.settings import Settings


@dataclass(frozen=True)
class _Tuning:
    probes: int = 1000  # points, at which the sensitivities' norms are taken
    windows: int = 400  # that the allowance is shared among
    crawl: tuple[int, float] = (200, 0.01)  # a march is given up if so many windows gain less of its horizon
    useless: float = 0.1  # the error of a steady solve that predicts nothing
    slack: float = 2.0  # on the error of one that stalled, for those that follow it
    near: float = 0.5  # a relative change of the constants, within which a linear problem keeps its mesh
    staleness: float = 1e-4  # of the Jacobian, whose error compounds from window to window
    reduction: float = 1e-7  # of the residual of a sensitivity
    setup_work: float = 2e9  # of the scales and fresh points


_TUNING = _Tuning()


@dataclass(frozen=True)
class Prediction:
    forward: "Forward"
    constants: Tensor
    tolerance: float  # that was asked for, or that could be met if it stalled
    has_stalled: bool
    answer: Answer  # of the unknowns alone
    reach: float  # the share of the span that it holds for, which is negative if it holds nowhere
    misfit: Tensor  # at each row
    slopes: Tensor  # of that, (row, constant)
    field_slopes: Tensor  # (probe, unknown, constant), weighted so that sums of squares are means over the domain
    work: float

    @cached_property
    def natural_sizes(self) -> Tensor:
        """At which each constant matters to the equations, with fields as large as these or as the tables have them."""
        setting, tables, patches = self.forward.setting, self.forward.tables, self.answer.patches
        sizes = patches.scale.scatter_reduce(0, tables.fields, tables.spreads[tables.owners], "amax")
        nudges = 1e-3 * self.constants.abs().where(self.constants != 0, 1)
        offset, sizes = torch.cat([patches.offset, self.constants]), torch.cat([sizes, nudges])
        scales = replace(setting.scales, offset=offset, size=sizes)
        return natural_sizes(setting.validations, scales, setting.system.unknowns).nan_to_num(0, 0, 0)


class Forward:
    def __init__(self, setting: Setting, settings: Settings, random: Random) -> None:
        """`setting` is that of the whole problem."""
        self.setting, self.tables, self.steps = setting, Tables.of(setting), 0
        self._settings, self._random = settings, random
        inside = next(each.draw for each in setting.validations if each.term.interior)
        some = slice(None, None, 1 + len(inside.points) // _TUNING.probes)
        self._points = torch.cat([self.tables.points, inside.points[some]])
        self._roots = inside.log_measures[0][some].softmax(0).sqrt()
        self._progress = progress_at(setting.system, self._points)

    def at(
        self,
        constants: Tensor,
        tolerance: float,
        horizon: float,
        near: Prediction | None = None,
        most_work: float = math.inf,
        with_slopes: bool = True,
    ) -> Prediction:
        """A march stops once it is past the `horizon`, a share of the span. `near` is a solve to start from."""
        system, whole, max_time = self.setting.system, self.setting.budget, self._settings.max_time
        most_work, is_over = min(most_work, whole.left), False
        budget: Budget = Budget(
            most_work,
            None if max_time is None else max_time - whole.seconds,
            lambda: is_over or budget.spent > most_work or bool(whole.reason_to_stop()),
        )
        setting = Setting.of(bound(system, constants), self.setting.structure, budget, self._random)
        setting = replace(setting, staleness=_TUNING.staleness) if with_slopes else setting
        settings = replace(self._settings, tol=tolerance, max_time=None)
        # Large enough not to be lost in the rounding of the residual, should a constant have come to zero.
        sizes = constants.abs().maximum(self.setting.scales.size[system.unknowns :])
        variations = [varied(system, constants, change) for change in sizes.diag()] * with_slopes
        slopes = constants.new_zeros(len(self._points), system.unknowns, len(constants))
        has_stalled = False
        if system.arrow:
            march = March.first(setting, tolerance, MOST_WORK / _TUNING.windows)
            reach, is_over = self._marched(setting, march, horizon, near, variations, slopes), True
            answer = next(Marches(setting, settings, None, Passes(march=march)).answers())
            self.steps += march.steps
        else:
            is_near = near and (constants - near.constants).abs().le(_TUNING.near * constants.abs()).all()
            start = near.answer.patches if near and near.reach > 0 and (is_near or not setting.is_linear) else None
            answer = self._refined(Levels(setting, settings, None, 0), start, variations, slopes)
            reach, has_stalled = 1 if answer.error < _TUNING.useless else -1, tolerance < answer.error < _TUNING.useless
            tolerance = _TUNING.slack * answer.error if has_stalled else tolerance
        whole.spent += (work := budget.spent + _TUNING.setup_work)
        whole.cut_short = whole.cut_short or (OUT_OF_TIME if budget.cut_short == OUT_OF_TIME else None)
        tables, slopes = self.tables, (slopes / sizes).nan_to_num(0, 0, 0)
        misfit = tables.misfit_of(setting.system, answer.patches)
        field_slopes = self._roots[:, None, None] * slopes[len(tables) :]
        return Prediction(
            self, constants, tolerance, has_stalled, answer, reach, misfit, tables.own(slopes), field_slopes, work
        )

    def _marched(
        self,
        setting: Setting,
        march: March,
        horizon: float,
        near: Prediction | None,
        variations: list[System],
        slopes: Tensor,
    ) -> float:
        """Fills in the slopes, and gives the reach."""
        marcher, reach, milestone, accepted = Marcher(setting, march), -1.0, 0.0, 0
        if setting.system.space:
            fields = near.answer.patches if near else marcher.solution()
            if is_ill_posed(setting.system, fields, setting.validations, setting.scales, self._random):
                return reach
        responses: list[Patches | None] = [None] * len(variations)
        for window in marcher.windows(hardware_of(slopes).memory / 2):
            if march.windows == accepted:
                continue
            within = (self._progress > reach) & (self._progress <= marcher.done)
            for index, variation in enumerate(variations):
                responses[index] = response = window.response(variation, responses[index])
                if within.any():
                    slopes[within, :, index] = evaluate(setting.system.values, response, self._points[within])
            accepted, reach = march.windows, marcher.done
            if not accepted % _TUNING.crawl[0]:
                if reach - milestone < _TUNING.crawl[1] * horizon:
                    break
                milestone = reach
            if reach >= horizon:
                break
        return reach

    def _refined(self, levels: Levels, start: Patches | None, variations: list[System], slopes: Tensor) -> Answer:
        """Fills in the slopes."""
        for answer in levels.answers(start):
            if answer.error <= levels.settings.tol:
                break
        assert levels.best
        self.steps += levels.steps
        for index, variation in enumerate(variations if levels.level else ()):
            assert levels.level
            at, patches = levels.level.solved.at, levels.level.solved.patches
            shifts = at.shifts(variation, patches.coefficients)
            response = patches.holding(at.step(at.weighted(shifts), _TUNING.reduction))
            slopes[..., index] = evaluate(levels.setting.system.values, response, self._points)
        return levels.best

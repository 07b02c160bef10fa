"""Refines level by level, for as long as that gains and can be afforded."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.answers import Answer
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.linearisation import Layout
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.stability import stability_of
from pdedsl.engine.patches.steady.continuation import continued
from pdedsl.engine.patches.steady.level import Level, Plan, laid_out, level_on, next_plan
from pdedsl.engine.runtime.budget import USED_UP
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.settings import Settings

STALLED, UNSETTLED = "it stopped gaining", "no smaller residual could settle the solution"
TOO_LARGE = "a finer mesh would not fit in memory"


@dataclass(frozen=True)
class _Tuning:
    cautions: tuple[float, ...] = (1, 3, 10, 30)  # tried in turn, until a mesh can be afforded
    most_growth: float = 6.0  # of the work from one level to the next, once a level is costly
    passes_a_mean: float = 3.0  # of conjugate gradients, for each row that reads many cells
    costly: float = 1e11
    newton: float = 1e-4  # its tolerance, against the last error
    lost: float = 0.03  # a Newton step that is left over, above which the iteration has failed
    patience: int = 5  # levels that do not halve the error
    patient_work: tuple[float, float] = (1e11, 1e12)  # the least to spend on them, once under 1% and before
    untried: float = 5.0
    stuck: float = 0.95  # of the residual, that two more degrees leave
    least_volume: float = 1e-4
    rounding: float = 1e-9  # an error under which two such levels are enough


_TUNING = _Tuning()


@dataclass
class Levels:
    """`answers` gives the best one after each solve, and ends with the reason for stopping."""

    setting: Setting
    settings: Settings
    best: Answer | None
    steps: int
    level: Level | None = None  # the last one, until the next is begun

    def answers(self, start: Patches | None) -> Generator[Answer, None, str]:
        setting, budget, tol = self.setting, self.setting.budget, self.settings.tol
        plan = Plan.of_patches(setting, start) if start else self._first_plan()
        rows, failures, has_continued = laid_out(setting, setting.system, plan), 0, False
        record, idle, last = (math.inf, 0.0), 0, self.best
        while True:
            self.level = level = level_on(
                setting, rows, start, max(1e-14, min(1e-3 * tol**0.5, _TUNING.newton * (last.error if last else 1)))
            )
            self.steps += level.solved.steps
            answer = self._answer(level)
            # Nothing has yet borne out an estimate that comes straight after a useless one.
            is_untried = (not last or last.error > 1) and answer.error > _TUNING.rounding
            last = (
                replace(answer, errors=[_TUNING.untried * e for e in answer.errors])
                if is_untried
                else answer.after(last, setting)
            )
            self.best = last.or_else(self.best, setting)
            budget.allowance = max(self.best.allowance(self.settings), budget.allowance * bool(self.settings.max_time))
            yield self.best
            failures = failures + 1 if level.solved.unsettled > _TUNING.lost else 0
            # Newton's method may also settle on a mere minimum of the loss, which no refinement then lowers.
            is_astray = not setting.is_linear and not has_continued and idle > 2 and last.error > _TUNING.lost
            if failures > 1 or is_astray:
                end = None if has_continued else (yield from self._continued())
                if not end:
                    return budget.cut_short or "Newton's method did not converge"
                record, idle = (math.inf, budget.spent), 0
                rows, start, failures, has_continued = laid_out(setting, setting.system, end[0]), end[1], 0, True
                continue
            if last.stability and last.stability.is_singular and not failures and (setting.is_linear or idle > 1):
                return UNSETTLED
            record, idle = ((last.error, budget.spent), 0) if last.error < record[0] / 2 else (record, idle + 1)
            is_long = budget.spent > max(4 * record[1], _TUNING.patient_work[record[0] > 1e-2])
            if (idle >= _TUNING.patience and is_long) or (idle > 1 and (record[0] < _TUNING.rounding or last.is_stuck)):
                return STALLED
            following = self._following(level)
            if isinstance(following, str):
                return following
            rows, start, self.level = following, start if failures else level.solved.patches, None
            del level, following  # the factor is the largest thing there is

    def _first_plan(self) -> Plan:
        return Plan.first(self.setting)

    def _next_plan(self, level: Level, tol: float, caution: float) -> Plan | None:
        return next_plan(level, tol, caution)

    def _continued(self) -> Generator[Answer, None, tuple[Plan, Patches] | None]:
        path = continued(self.setting)
        while True:
            try:
                self.steps += next(path).solved.steps
            except StopIteration as end:
                return end.value
            assert self.best
            yield self.best

    def _following(self, level: Level) -> tuple[Collocation, Layout] | str:
        """The next rows, or the reason why there are none."""
        setting, layout, reason = self.setting, level.solved.at.layout, STALLED
        assert self.best
        # The estimate may be larger than the level's own, and it is the one to meet.
        tol, repeats = (
            self.settings.tol * min(1, level.error / max(self.best.error, 1e-300)),
            1.5 + 1.5 * (not setting.is_linear),
        )
        for caution in _TUNING.cautions:
            if not (plan := self._next_plan(level, tol, caution)):
                break
            rows = laid_out(setting, setting.system, plan, layout.is_careful)
            cost, is_last = repeats * rows[1].cost, caution == _TUNING.cautions[-1]
            cost += _TUNING.passes_a_mean * rows[1].pattern.wide_count * rows[1].pass_cost
            if 8 * rows[1].pattern.entries > hardware_of(setting.scales.size).memory / 2:
                reason = TOO_LARGE
            elif cost > setting.budget.left:
                reason = USED_UP
            elif is_last or rows[1].cost < max(_TUNING.costly, _TUNING.most_growth * layout.cost):
                return setting.budget.reason_to_stop(cost) or rows
        return setting.budget.cut_short or reason

    def _answer(self, level: Level) -> Answer:
        at, patches = level.solved.at, level.solved.patches
        constant = at.collocation.constant(patches.offset)
        residual = at.residual(patches.coefficients)
        stability = stability_of(at, residual)
        amplified = stability.error * at.sizes * at.sizes.new_tensor(stability.shares) / level.references
        errors = level.errors.maximum(amplified.nan_to_num(0))
        relative = float((residual.norm() / at.residual(constant).nan_to_num(0).norm()).nan_to_num(0, 0)) * (
            level.error > 1e-12
        )
        # Data that jumps leaves a residual in the smallest cells, however small they are, and does no harm.
        squares = level.solved.indicators.defects.square()
        is_spread = bool(squares[at.collocation.volumes > _TUNING.least_volume].sum() > squares.sum() / 2)
        is_stuck = (
            is_spread
            and level.solved.indicators.ratio > _TUNING.stuck
            and relative > max(_TUNING.rounding, 10 * level.resolution)
        )
        errors = errors.clamp(min=relative * is_stuck)
        return Answer(
            patches, at.collocation.samples(), errors.tolist(), level.references.tolist(), relative, is_stuck, stability
        )

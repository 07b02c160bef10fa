"""Fields that only the data can determine, such as a coefficient or a missing condition: its rows join the collocation.

Nothing but the mesh and the degree keeps such a field smooth. So the degree starts low, and refinement ends when the
noise in the data spreads more than a finer mesh gains, or when the rows could not pin down a finer one.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import DEGREES_IN_TAIL
from pdedsl.engine.balancing.noise import NOISY, looks_like_noise, noise_of
from pdedsl.engine.estimate.regression import Fit, is_mostly_noise
from pdedsl.engine.patches.answers import Answer, Misfit
from pdedsl.engine.patches.inverse.gaps import gap_in
from pdedsl.engine.patches.inverse.tables import Tables
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.linearisation import Layout, Linearisation
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.level import Level, Plan, raised
from pdedsl.engine.patches.steady.levels import STALLED, UNSETTLED, Levels
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.terms import Term
from pdedsl.settings import Settings

EXHAUSTED = "the data has too few rows for a finer mesh"


@dataclass(frozen=True)
class _Tuning:
    first_degree: int = 4
    # A table is light, so that the equations hold as constraints, and lighter still once its misfit is noise.
    first_trust: float = 0.02
    least_trust: float = 2e-4
    fall: float = 10.0
    most_noise: float = 0.3  # of the values' spread; a larger misfit is the mesh's fault, however rough it looks
    draws: int = 6  # of the noise in each table
    raising: float = 3.0  # the gain of the last level, from which the degree goes on rising before any cell is split
    gain: float = 1.3  # that counts as one
    patience: int = 2  # levels without it, once the misfit is noise or the mesh is not to blame for it
    resolved: float = 0.05  # the share of the error that two more degrees show, under which it is not


_TUNING = _Tuning()


@dataclass
class Assimilation(Levels):
    random: Random = field(kw_only=True)
    _errors: list[float] = field(default_factory=lambda: [math.inf])  # of each level
    _absorbed: list[float] = field(default_factory=list)  # the rows that each has used up
    _noisy: list[str] = field(default_factory=list)  # the tables whose misfit is noise

    @staticmethod
    def of(setting: Setting, settings: Settings, best: Answer | None, random: Random) -> "Assimilation":
        """Later rows tell of earlier times, so time is one more axis of the tree."""
        trust = {term.label: _TUNING.first_trust for term in setting.system.terms if term.measured}
        setting = replace(setting, system=replace(setting.system, arrow=0), scales=replace(setting.scales, trust=trust))
        return Assimilation(setting, settings, best, 0, random=random)

    @cached_property
    def _tables(self) -> Tables:
        return Tables.of(self.setting)

    @cached_property
    def _gap(self) -> str | None:
        return gap_in(self.setting, self._tables) if self.setting.system.lacks_equations else None

    def _first_plan(self) -> Plan:
        plan = super()._first_plan()
        return replace(plan, degrees=tuple(each - min(plan.degrees) + _TUNING.first_degree for each in plan.degrees))

    def _next_plan(self, level: Level, tol: float, caution: float) -> Plan | None:
        """A higher degree takes fewer rows than smaller cells do."""
        collocation, (before, last) = level.solved.at.collocation, self._errors[-2:]
        degrees = np.array(collocation.basis.degrees)
        higher = raised(degrees, np.ones_like(degrees), len(level.errors))
        is_low = (degrees + DEGREES_IN_TAIL <= Plan.first(self.setting).degrees).all()
        if caution == 1 and (higher > degrees).any() and (is_low or self._noisy or before > _TUNING.raising * last):
            return Plan(collocation.mesh.tree, tuple(higher.tolist()))
        return super()._next_plan(level, tol, caution)

    def _following(self, level: Level) -> tuple[Collocation, Layout] | str:
        trust, earlier, recent = self.setting.scales.trust, *np.split(np.array(self._errors), [-_TUNING.patience])
        if self._gap:
            return UNSETTLED
        is_unexplained = level.resolution < _TUNING.resolved * recent[-1]
        if _TUNING.gain * recent.min() > earlier.min(initial=math.inf):
            if len(self._noisy) == len(trust):
                return NOISY
            if is_unexplained:
                return STALLED
        growth = self._absorbed[-1] - self._absorbed[-2:][0]
        if growth > 1 and self._absorbed[-1] + growth > len(self._tables):
            return EXHAUSTED
        trust |= {label: max(_TUNING.least_trust, trust[label] / _TUNING.fall) for label in self._noisy}
        return super()._following(level)

    def _answer(self, level: Level) -> Answer:
        answer, tables = super()._answer(level), self._tables
        misfits = tables.with_misfit(tables.misfit_of(self.setting.system, answer.patches), 1 + 0 * tables.spreads)
        leverages, spreads = zip(*(self._under_noise(level.solved.at, each.term) for each in misfits), strict=True)
        fit = Fit.of(misfits, leverages)
        statistical = (fit.variances @ torch.stack(spreads)).sqrt()
        statistical = statistical.maximum(tables.unexplained(misfits, len(statistical))) / level.references
        errors = torch.hypot(statistical.new_tensor(answer.errors), statistical).nan_to_num(math.inf, math.inf)
        self._errors.append(float(errors.max()))
        self._absorbed.append(sum(float(each.square().sum()) for each in leverages))
        self._noisy = [
            each.term.label
            for each, spread in zip(misfits, tables.spreads, strict=True)
            if looks_like_noise(each) and noise_of(each) < _TUNING.most_noise * spread
        ]
        misfit = Misfit(
            [],
            {each.term.label: noise_of(each) for each in misfits},
            fit.tells_its_noise,
            is_mostly_noise(float(statistical[errors.argmax()]), float(errors.max())),
        )
        answer = replace(answer, errors=errors.tolist(), is_stuck=answer.is_stuck and not self._noisy, misfit=misfit)
        if self._gap:
            trouble = f"the solution is not unique: nothing is measured near {self._gap}, and the equations alone "
            trouble += "leave the fields open\nMeasure there too, or shrink the domain to where there is data."
            return replace(answer, errors=[math.inf] * len(errors), trouble=trouble)
        return answer

    def _under_noise(self, at: Linearisation, table: Term) -> tuple[Tensor, Tensor]:
        """For noise of size one: rows whose sum of squares is the hat matrix's trace, and each field's variance."""
        leverages, variances, groups = [], [], at.collocation.groups
        for _ in range(_TUNING.draws):
            shifts = [group.shares.new_zeros(*group.shares.shape, group.expression.components) for group in groups]
            for group, shift in zip(groups, shifts, strict=True):
                if group.term is table:
                    shift[..., 0] = group.shares * self.random.normal(*group.shares.shape).sign()
            step = at.step(rows := at.weighted(shifts), 1e-4)
            leverages.append(at.change(step).norm() / rows.abs().max())
            variances.append(at.collocation.norms(step).square())
        return torch.stack(leverages) / math.sqrt(_TUNING.draws), torch.stack(variances).mean(0)

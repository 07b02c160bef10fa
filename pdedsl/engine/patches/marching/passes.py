"""Marches through time more than once: loosely, to learn how errors grow, and then as tightly as is needed."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.estimate.status import ended_early, trusted_only
from pdedsl.engine.patches.answers import MOST_WORK, Answer
from pdedsl.engine.patches.marching.marcher import March, Marcher
from pdedsl.engine.patches.marching.stages import takes_stages
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.levels import STALLED, TOO_LARGE
from pdedsl.engine.runtime.budget import USED_UP, allowance_for
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.settings import Settings


@dataclass(frozen=True)
class _Tuning:
    # By the number of inputs.
    first_tolerances: tuple[float, ...] = (1e-7, 1e-4, 1e-3, 1e-2)
    growths: tuple[float, ...] = (1.15, 1.45, 2.0, 3.0)  # of the work with each digit, until it has been measured
    singular: float = 1e-4  # the shortest window over the longest
    singular_growth: float = 1.3  # a further factor then
    finest: float = 1e-14
    margin: float = 0.25  # of the tolerance that is aimed at
    least_digits: float = 0.7  # that a pass must gain
    most_digits: tuple[float, ...] = (8, 5, 3, 2)
    digits_into_stages: float = 3  # at most, since the estimate of slabs at a singular start is far too high
    first_windows: int = 200  # that the allowance is shared among, before it is known how many there are
    least_windows: int = 20
    overrun: float = 1.3  # of the allowance, for a pass that has begun
    # Once that share of its work shows that a pass cannot be afforded, each window loosens it while it still gains.
    telling: float = 0.15
    loosening: float = 1.5
    least_gain: float = 5
    hopeless: float = 1.5  # times the work that is left
    stage_work: float = 1e11  # between two reports, or a tenth of all so far
    most_trust: float = 10.0  # how far an estimate may be lowered, where that of the last pass proved as much too high
    tight: float = 1e-9  # a tolerance under which a lost march is the fault of the problem
    blown_up: float = 1e4  # times the size that the data suggests


_TUNING = _Tuning()


@dataclass
class PassRecord:
    tolerance: float
    error: float  # infinite, for one that was given up
    work: float
    profile: list[tuple[float, float]]  # the share of the span, and the work up to there
    is_amplified: bool  # its error came to be as large as the fields
    is_staged: bool

    @property
    def is_singular(self) -> bool:
        """As where a start disagrees with its boundary."""
        lengths = np.diff(np.unique([0, *(share for share, _ in self.profile)]))
        return lengths.min(initial=1) < _TUNING.singular * lengths.max(initial=0)

    def share_of_work(self, done: float) -> float:
        shares, works = np.array(self.profile).T
        return float(np.interp(done, shares, works)) / self.work


@dataclass
class Passes:
    """All that is needed to go on."""

    done: list[PassRecord] = field(default_factory=list)
    march: March | None = None
    profile: list[tuple[float, float]] = field(default_factory=list)
    steps: int = 0
    has_failed_in_stages: bool = False  # at a window that could be no shorter
    peaks: Tensor | None = None  # of the fields, in the last pass that came to the end


@dataclass
class Marches:
    """`answers` gives the best one now and then, and ends with the reason for stopping."""

    setting: Setting
    settings: Settings
    best: Answer | None
    state: Passes
    work_left: float = math.nan  # in this pass

    @property
    def steps(self) -> int:
        return self.state.steps + (self.state.march.steps if self.state.march else 0)

    def answers(self) -> Generator[Answer, None, str]:
        state, budget = self.state, self.setting.budget
        while True:
            usual = (
                self.best.allowance(self.settings) if self.best and state.done else allowance_for(MOST_WORK, 1, None)
            )
            budget.allowance = max(usual, budget.allowance * bool(self.settings.max_time))
            budget.reason_to_stop()  # which brings a time limit's forecast up to date
            if not state.march:
                if isinstance(tolerance := self._next_tolerance(), str):
                    return budget.cut_short or tolerance
                windows = (
                    max(_TUNING.least_windows, len(state.done[-1].profile)) if state.done else _TUNING.first_windows
                )
                most_cost = budget.left / windows / (1 if self.setting.is_linear else 2)
                state.march, state.profile = March.first(self.setting, tolerance, most_cost, state.peaks), []
                state.march.is_staged = self._is_next_staged(state.march.is_staged)
            budget.allowance *= _TUNING.overrun if state.done else 1
            marcher = Marcher(self.setting, state.march)
            work = yield from self._marched(marcher)
            answer = self._answer(marcher)
            is_further = self.best and self.best.error == math.inf and marcher.done >= self._furthest
            if not self.best or not state.done or is_further or answer.error < self.best.error:
                self.best = answer.after(self.best if state.done else None, self.setting, _TUNING.most_trust)
            if budget.cut_short and marcher.done < 1:
                yield self.best
                return budget.cut_short
            march = marcher.march
            state.peaks = march.peaks if marcher.done == 1 else state.peaks
            state.steps, state.march, self.work_left = self.steps, None, math.nan
            is_amplified, has_blown_up = march.trusted_until is not None, _has_blown_up(self.setting, march)
            if is_retried := march.is_staged and march.forced > 0 and marcher.done < 1 and not has_blown_up:
                state.has_failed_in_stages = True
            else:
                figures = march.tolerance, answer.error, work, state.profile
                state.done.append(PassRecord(*figures, is_amplified, march.is_staged))
            yield self.best
            if self.best.error == math.inf and (has_blown_up or not (is_amplified or is_retried)):
                return budget.reason_to_stop() or (STALLED if march.is_stuck or march.is_lost else TOO_LARGE)

    def _is_next_staged(self, is_usual: bool) -> bool:
        """With few inputs slabs are the quicker, but not at a singular start, whose layer stages damp at once."""
        is_singular = any(each.is_singular for each in self.state.done)
        return not self.state.has_failed_in_stages and (is_usual or (is_singular and takes_stages(self.setting)))

    @property
    def _furthest(self) -> float:
        return max((each.profile[-1][0] for each in self.state.done if each.profile), default=0)

    def _marched(self, marcher: Marcher) -> Generator[Answer, None, float]:
        """Gives the work of the whole pass, or what it would have been."""
        march, budget, state = marcher.march, self.setting.budget, self.state
        earlier, reported = next((each for each in reversed(state.done) if each.error < math.inf), None), budget.spent
        for _ in marcher.windows(hardware_of(self.setting.scales.size).memory / 2):
            state.profile.append((marcher.done, march.work))
            done = earlier.share_of_work(marcher.done) if earlier else marcher.done
            self.work_left = march.work * (1 / done - 1) if done else math.nan
            if earlier and done > _TUNING.telling and self.work_left > budget.left:
                loosest = earlier.tolerance / _TUNING.least_gain
                if march.tolerance >= loosest and self.work_left > _TUNING.hopeless * budget.left:
                    break
                march.tolerance = min(loosest, _TUNING.loosening * march.tolerance)
            if budget.spent - reported > max(_TUNING.stage_work, reported / 10) and marcher.done < 1:
                self.best, reported = self.best if state.done else self._answer(marcher), budget.spent
                assert self.best
                yield self.best
        return march.work + (self.work_left if marcher.done < 1 and self.work_left > 0 else 0)

    def _next_tolerance(self) -> float | str:
        """Or the reason why no further pass is worth making."""
        done, index = self.state.done, len(self.setting.system.low) - 1
        if not done or not self.best:
            return min(1e-2, max(_TUNING.first_tolerances[index], _TUNING.margin * self.settings.tol))
        whole = [each for each in done if each.error < math.inf] or done[-1:]
        last = whole[-1]
        growth = _TUNING.growths[index] * (_TUNING.singular_growth if index > 0 and last.is_singular else 1)
        if len(whole) > 1 and last.error > whole[-2].error / 3 and last.error < 1:
            return STALLED
        if len(done) > 1:
            other = done[-2] if done[-1] is last else done[-1]
            growth = max(growth**0.5, (last.work / other.work) ** (1 / math.log10(other.tolerance / last.tolerance)))
        needed = min(
            _TUNING.most_digits[index], math.log10(self.best.error / (_TUNING.margin * max(self.settings.tol, 1e-16)))
        )
        if not last.is_staged and self._is_next_staged(False):
            needed = min(needed, _TUNING.digits_into_stages)
        floor = max(
            [
                _TUNING.finest,
                *(each.tolerance * 10 for each in done if each.error == math.inf and not each.is_amplified),
            ]
        )
        affordable = math.log(max(self.setting.budget.left, 1) / last.work, growth)
        digits = min(max(needed, _TUNING.least_digits), affordable, math.log10(last.tolerance / floor))
        if digits < _TUNING.least_digits:
            return USED_UP if affordable < _TUNING.least_digits else STALLED
        return last.tolerance / 10**digits

    def _answer(self, marcher: Marcher) -> Answer:
        march, system, patches = marcher.march, self.setting.system, marcher.solution()
        norms, errors = march.squares.sqrt()
        references = self.setting.references(norms, norms, errors)
        relative = (errors / references).fmax(march.worst / march.peaks.maximum(references)).nan_to_num(0, math.inf)
        relative += math.inf if marcher.done < 1 else 0
        name, trouble, is_certain = system.inputs[system.space], None, True
        if _has_blown_up(self.setting, march):
            grown = system.names[int((march.peaks / self.setting.scales.size).argmax())]
            trouble = f"the solution blows up: `{grown}` grows without bound near {name} = {march.time:.6g}\n"
            trouble += "End the span before then."
        elif marcher.done < 1 and not march.is_stuck and march.trusted_until is None:
            trouble, is_certain = ended_early(system, march.time), False
        elif march.trusted_until is not None and march.tolerance < _TUNING.tight:
            trouble = trusted_only(system, march.trusted_until)
        samples = torch.cat([patches.low[:0], *march.samples])
        return Answer(
            patches, samples, relative.tolist(), references.tolist(), 0.0, False, march.stability, trouble, is_certain
        )


def _has_blown_up(setting: Setting, march: March) -> bool:
    """Only if the march could be trusted up to there. An error that grows can blow up too."""
    scales, span = setting.scales, np.ptp([setting.system.low, setting.system.high], axis=0)[setting.system.space]
    is_trusted = march.trusted_until is None or abs(march.trusted_until - march.time) < 1e-4 * span
    has_grown = bool((march.peaks > _TUNING.blown_up * (scales.size + scales.offset.abs())).any())
    return (march.is_stuck or march.is_lost) and is_trusted and has_grown

"""Fits constants to tables, where the problem is complete without them: a search, and then ever tighter solves."""

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.balancing.noise import NOISY
from pdedsl.engine.estimate.status import FAILING_ESTIMATE
from pdedsl.engine.patches.answers import MOST_WORK, Answer
from pdedsl.engine.patches.inverse.descent import Iterate, descended
from pdedsl.engine.patches.inverse.forward import Forward, Prediction
from pdedsl.engine.patches.inverse.search import Search, fits
from pdedsl.engine.patches.inverse.uncertainty import Uncertainty
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.levels import STALLED, UNSETTLED
from pdedsl.engine.runtime.budget import USED_UP, allowance_for
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.settings import Settings

INCOMPLETE = "the equations and conditions left the fields open"


@dataclass(frozen=True)
class _Tuning:
    # By the number of inputs.
    first_tolerances: tuple[float, ...] = (1e-6, 1e-4, 1e-3, 1e-2)
    most_digits: tuple[float, ...] = (6, 4, 2, 1)  # of one tightening
    finest: float = 1e-14
    # What is negligible beside a statistical error: of the solve's error, of a step, and beside the largest one.
    negligible: tuple[float, float, float] = (0.2, 0.03, 0.01)
    margin: float = 0.4  # of an error that is aimed at
    alike: float = 1.2  # a ratio of two estimates, within which the later answer is taken
    patience: int = 2  # solves that do not halve the error
    stage_work: float = 3e10  # between two reports of a search, or a tenth of all so far


_TUNING = _Tuning()


class Inversion:
    """`answers` gives the best one now and then, and ends with the reason for stopping."""

    def __init__(self, setting: Setting, settings: Settings, best: Answer | None, random: Random) -> None:
        self.setting, self.best, self._settings, self._reported = setting, best, settings, setting.budget.spent
        self._forward = Forward(setting, settings, random)

    @property
    def steps(self) -> int:
        return self._forward.steps

    def answers(self, guesses: Tensor) -> Generator[Answer, None, str]:
        budget, forward = self.setting.budget, self._forward
        budget.allowance = budget.spent + allowance_for(MOST_WORK, 1, self._settings.max_time)
        search = Search(forward, _TUNING.first_tolerances[len(self.setting.system.low) - 1])
        self._keep(self._answer(at := search.opening(guesses)))
        assert self.best
        # A guess such as zero may be singular by itself.
        if _is_open(at) and (not len(guesses) or _is_open(search.opening(2 * guesses + at.prediction.natural_sizes))):
            yield self.best
            return INCOMPLETE
        at = yield from self._reporting(at, search.fitted(at))
        if at.loss == math.inf:
            self._keep(self._unsolved(at))
            yield self.best
            return budget.reason_to_stop() or "no constants were found at which the equations could be solved"
        return (yield from self._tightened(at))

    def _reporting(self, at: Iterate, iterates: Iterable[Iterate]) -> Generator[Answer, None, Iterate]:
        """Gives the last one."""
        budget = self.setting.budget
        for at in iterates:
            if budget.spent - self._reported > max(_TUNING.stage_work, self._reported / 10):
                self._reported = budget.spent
                yield self._keep(self._answer(at))
        return at

    def _tightened(self, at: Iterate) -> Generator[Answer, None, str]:
        """Each table now counts as one over its noise variance, and each solve is tighter until that is the limit."""
        budget, searched, record, idle = self.setting.budget, self.setting.budget.spent, math.inf, 0
        if at.prediction.reach < 1 and not budget.cut_short:
            at = self._solved(at, at.prediction.constants, at.prediction.tolerance)
        while True:
            if at.prediction.reach < 1:
                yield self._keep(self._unsolved(at))
                return budget.reason_to_stop() or STALLED
            found = Uncertainty(at := replace(at, deviations=Uncertainty(at).noise))
            yield (best := self._keep(self._judged(found)))
            of_solve, of_step = self._excesses(found)
            if found.free:
                return UNSETTLED
            if max(of_solve, of_step) <= 1:
                return NOISY
            left = float(((found.discretisation + found.leftover) / found.references).nan_to_num(0).max())
            record, idle = (left, 0) if left < record / 2 else (record, idle + 1)
            if idle >= _TUNING.patience or (at.prediction.has_stalled and of_step < of_solve):
                return NOISY if best.misfit and best.misfit.is_mostly_noise else STALLED
            usual = searched + max(best.allowance(self._settings), searched)
            budget.allowance = max(usual, budget.allowance * bool(self._settings.max_time))
            if (reason := budget.reason_to_stop()) or budget.left < 2 * at.prediction.work:
                return reason or USED_UP
            following = self._solved(at, at.moved(at.step()), self._tighter(at.prediction, of_solve))
            if following.prediction.reach < 1:
                return budget.reason_to_stop() or STALLED
            at = following
            if not fits(at):  # the step went beyond the linearisation
                at = yield from self._reporting(at, descended(at, at.prediction.answer.error))

    def _solved(self, at: Iterate, constants: Tensor, tolerance: float) -> Iterate:
        return Iterate(self._forward.at(constants, tolerance, 1, at.prediction), 1, at.deviations)

    def _excesses(self, found: Uncertainty) -> tuple[float, float]:
        """The factors by which the solve's error, and the step that is left, are above what would not matter."""
        of_solve, of_step, of_largest = _TUNING.negligible
        noise = (found.statistical / found.references).nan_to_num(0, 0)
        noise, least = noise.maximum(of_largest * noise.max()), _TUNING.margin * self._settings.tol
        solve, step = (
            float((error / found.references / (share * noise).clamp(min=least)).nan_to_num(0, math.inf).max())
            for error, share in ((found.discretisation, of_solve), (found.leftover, of_step))
        )
        return solve, step

    def _tighter(self, last: Prediction, excess: float) -> float:
        if excess <= 1 or last.has_stalled:
            return last.tolerance
        most = 10 ** _TUNING.most_digits[len(self.setting.system.low) - 1]
        reached = last.tolerance if self.setting.system.arrow else min(last.tolerance, last.answer.error)
        return max(_TUNING.finest, reached / min(most, excess / _TUNING.margin))

    def _keep(self, answer: Answer) -> Answer:
        """The search has its own measure of which is better, so only a usable answer is held against a later one."""
        error = self.best.error if self.best else math.inf
        if not self.best or error > FAILING_ESTIMATE or answer.error <= _TUNING.alike * error or answer.trouble:
            self.best = answer
        return self.best

    def _answer(self, at: Iterate) -> Answer:
        if at.prediction.reach == 1:
            return replace(Uncertainty(replace(at, horizon=1)).answer(), trouble=None)
        answer, constants = at.prediction.answer, at.prediction.constants
        references = [*answer.references, *constants.abs().tolist()]
        patches = answer.patches.with_constants(constants)
        return Answer(patches, answer.samples, [math.inf] * len(references), references, answer.residual, False)

    def _unsolved(self, at: Iterate) -> Answer:
        """With the forward solve's own cause of failure, which other constants might not have."""
        system, trouble = self.setting.system, at.prediction.answer.trouble
        if self.setting.budget.cut_short or not trouble:
            return self._answer(at)
        values = zip(system.names[system.unknowns :], at.prediction.constants.tolist(), strict=True)
        where = ", ".join(f"{name} = {value:.6g}" for name, value in values)
        return replace(self._answer(at), trouble=f"with {where}, {trouble}" if where else trouble)

    def _judged(self, found: Uncertainty) -> Answer:
        answer, free, is_fit = found.answer(), ", ".join(f"`{name}`" for name in found.free), fits(found.at)
        if not free:
            return replace(answer, is_certain=is_fit and answer.error > FAILING_ESTIMATE)
        trouble = (
            f"the solution is not unique: {free} can change and no measurement notices\n"
            "Measure another field or place, or make a `const` of what is known."
            if is_fit
            else f"not solved: no constants were found that fit the data, which notices no small change of {free}\n"
            "Try other first guesses, and check that the model fits the data."
        )
        return replace(answer, errors=[math.inf] * len(answer.errors), trouble=trouble, is_certain=is_fit)


def _is_open(at: Iterate) -> bool:
    stability = at.prediction.answer.stability
    return bool(stability and stability.is_singular)

"""A solve on patches, stage by stage: refinement of one tree, or passes through time, and then the verdict."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict, dataclass, replace

import torch

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.balancing.noise import NOISY
from pdedsl.engine.balancing.quadrature import missed_by_the_rules
from pdedsl.engine.balancing.stiffness import stiffness_of
from pdedsl.engine.estimate.checks import worst_misses
from pdedsl.engine.estimate.posedness import is_ill_posed
from pdedsl.engine.estimate.records import Estimate, Outcome, Snapshot, Stage, Verdict
from pdedsl.engine.estimate.residual_norms import ResidualNorms, norms_of
from pdedsl.engine.estimate.status import FAILING_ESTIMATE, Evidence
from pdedsl.engine.estimate.viscosity import inadmissible_kink
from pdedsl.engine.patches.answers import MOST_WORK, Answer
from pdedsl.engine.patches.cells.structure import Structure
from pdedsl.engine.patches.inverse.assimilation import Assimilation
from pdedsl.engine.patches.inverse.inversion import INCOMPLETE, Inversion
from pdedsl.engine.patches.marching.passes import Marches, Passes
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.levels import UNSETTLED, Levels
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import ALONE
from pdedsl.engine.runtime.threads import sparing_threads
from pdedsl.engine.sampling.narrow.features import for_the_estimate
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.terms import System
from pdedsl.settings import Settings

_POINTS_ON_FRONTS = 4000
_RULE_SAFETY = 5  # the rule that checks a mean is not much finer than the one that it checks


@dataclass(frozen=True)
class PatchCheckpoint:
    best: Answer
    passes: Passes
    steps: int
    spent: float


class PatchLoop:
    """Like `Loop`. Refinement goes on from a `start`; a march has no use for one."""

    def __init__(
        self,
        system: System,
        structure: Structure,
        settings: Settings,
        device: torch.device,
        interrupted: Callable[[], bool] = lambda: False,
        resumed: PatchCheckpoint | None = None,
        start: Patches | None = None,
        after: Stage | None = None,
    ) -> None:
        self._settings, self._random, self._reason = settings, Random(settings.seed, device, torch.float64), ""
        self._budget = budget = Budget(MOST_WORK, settings.max_time, interrupted)
        self._setting = setting = Setting.of(system, structure, budget, self._random)
        best, budget.spent = (resumed.best, resumed.spent) if resumed else (None, 0.0)
        self._stages, self._earlier_steps = (after.index + 1, after.steps) if after else (0, 0)
        self._method: Marches | Levels | Inversion
        if system.lacks_equations and any(term.measured for term in system.terms):
            self._answers = self._assimilated(setting, best, start)
        elif any(term.measured for term in system.terms):
            self._method = Inversion(setting, settings, best, self._random)
            self._answers = self._inverted(self._method, best.patches if best else start)
        elif system.arrow:
            self._method = Marches(setting, settings, best, resumed.passes if resumed else Passes())
            self._answers = self._method.answers()
        else:
            self._method = Levels(setting, settings, best, 0)
            self._answers = self._method.answers(best.patches if best else start)
        self._earlier_steps -= self._method.steps
        self._checked: tuple[Answer, Evidence] | None = None
        self._measured: tuple[Patches, ResidualNorms] | None = None

    def stages(self) -> Iterator[Snapshot]:
        while True:
            with sparing_threads():
                if reason := self._reason_to_stop():
                    self._reason = reason
                    return
                try:
                    snapshot = self._snapshot(next(self._answers))
                except StopIteration as end:
                    self._reason = end.value
                    return
            yield snapshot

    def checkpoint(self) -> PatchCheckpoint | None:
        method = self._method
        passes = method.state if isinstance(method, Marches) else Passes()
        return PatchCheckpoint(method.best, passes, method.steps, self._budget.spent) if method.best else None

    @sparing_threads()
    def outcome(self) -> Outcome:
        best = self._method.best
        assert best
        evidence, setting = self._evidence(best), self._setting
        verdict = evidence.verdict(replace(self._settings, network="auto"), self._reason)
        is_certain = evidence.estimate.is_ill_posed and setting.is_linear
        if verdict.status == "failed" and evidence.estimate.is_mostly_noise:
            is_certain = best.is_certain
        if verdict.status == "failed" and best.trouble and not evidence.estimate.is_ill_posed:
            verdict, is_certain = Verdict("failed", best.trouble), best.is_certain
        misses = worst_misses(setting.system, setting.validations, best.patches, setting.scales, self._random)
        estimate, residual = replace(evidence.estimate, error=evidence.error), self._norms(best.patches).worse_residual
        return Outcome(best.patches, best.samples, residual, estimate, verdict, self._reason, misses, is_certain)

    def _inverted(self, inversion: Inversion, start: Patches | None) -> Generator[Answer, None, str]:
        """Only a solve shows that a condition is missing, for which the data must then stand in."""
        setting, earlier = inversion.setting, inversion.best
        guesses = start.constants() if start else setting.scales.offset[setting.system.unknowns :]
        reason = yield from inversion.answers(guesses)
        assert inversion.best
        # A coarse mesh may hold one solution of many, and none of the differences between them.
        is_belied = reason == NOISY and inversion.best.error > FAILING_ESTIMATE and not setting.system.arrow
        if len(guesses) or not (reason == INCOMPLETE or is_belied):
            return reason
        self._earlier_steps += inversion.steps
        later = yield from self._assimilated(setting, earlier, None)
        assert self._method.best
        if is_belied and self._method.best.error > FAILING_ESTIMATE and not self._budget.cut_short:
            self._method = inversion
            return reason
        return later

    def _assimilated(
        self, setting: Setting, best: Answer | None, start: Patches | None
    ) -> Generator[Answer, None, str]:
        """A field that the data has not yet pinned down is a worse start than none."""
        best = best if best and best.error < FAILING_ESTIMATE else None
        self._method = Assimilation.of(setting, self._settings, best, self._random)
        return self._method.answers(best.patches if best else start)

    def _reason_to_stop(self) -> str | None:
        if not (best := self._method.best):
            return None
        if best.error <= self._settings.tol:
            evidence = self._evidence(best)
            return "the tolerance was met" if evidence.error <= self._settings.tol else "a finer mesh could not help"
        if self._setting.is_linear and self._is_ill_posed(best.patches):
            return UNSETTLED
        return "the last stage was reached" if self._stages > (self._settings.stages or math.inf) else None

    def _is_ill_posed(self, patches: Patches) -> bool:
        setting = self._setting
        return is_ill_posed(setting.system, patches, setting.validations, setting.scales, self._random)

    def _norms(self, patches: Patches) -> ResidualNorms:
        if not self._measured or self._measured[0] is not patches:
            initial = self._setting.validations
            under = [each.under(patches, ALONE) for each in initial]
            self._measured = patches, norms_of(self._setting.system, initial, under, patches)
        return self._measured[1]

    def _evidence(self, answer: Answer) -> Evidence:
        if self._checked and self._checked[0] is answer:
            return self._checked[1]
        if (constants := answer.patches.constants().tolist()) != list(self._setting.system.guesses):
            # The scales that came from the guesses may be many orders off.
            found = replace(self._setting.system, guesses=constants)
            self._setting = Setting.of(found, self._setting.structure, self._budget, self._random)
        setting, patches, norms = self._setting, answer.patches, self._norms(answer.patches)
        system, worst = setting.system, answer.errors.index(answer.error)
        estimate = Estimate(answer.error, worst, answer.references, answer.is_stuck, amplification=answer.stability)
        estimate = replace(estimate, **asdict(answer.misfit)) if answer.misfit else estimate
        if self._is_ill_posed(patches):
            estimate = replace(estimate, error=math.inf, is_ill_posed=True)
        elif norms.undefined:
            estimate = replace(estimate, error=math.inf)
        elif answer.error < 1:
            kink = inadmissible_kink(system, patches, setting.validations, setting.scales, self._random)
            if kink and kink.height > estimate.error:
                estimate = replace(estimate, error=kink.height, kink=system.describe(kink.point))
            for place, missed in self._unseen(answer).items():
                estimate = replace(estimate, error=missed, worst=place) if missed > estimate.error else estimate
        has_detail = any(setting.narrow.subdivisions)
        rates = stiffness_of(setting.validations, setting.scales).rates
        # The residual at points is mostly of high degree, and says little. That of the weighted rows is judged.
        norms = norms if answer.error > FAILING_ESTIMATE else replace(norms, worse_residual=answer.residual)
        self._checked = answer, Evidence(system, setting.narrow.unresolved, rates, has_detail, norms, estimate)
        return self._checked[1]

    def _unseen(self, answer: Answer) -> dict[str, float]:
        """By where it is: what the nodes of a mean miss, and the residual where a formula is narrow in the fields."""
        setting, system, patches = self._setting, self._setting.system, answer.patches
        checking = system.for_checking()
        means = [
            (term, each.draw) for term, each in zip(checking.terms, setting.validations, strict=True) if term.rules
        ]
        on_means = [
            Validation.at_guess(term, draw, points_of(checking, term, draw), setting.scales) for term, draw in means
        ]
        on_means = [each.under(patches, ALONE) for each in on_means]
        to_relative = float((setting.scales.size / patches.scale.new_tensor(answer.references)).nan_to_num(1, 1).max())
        factor = _RULE_SAFETY * to_relative / setting.scales.condition_weight
        found = {each.term.label: factor * each.mean_size for each in on_means}
        inside = [each for each in setting.validations if each.term.interior]
        for label, missed in missed_by_the_rules(inside + on_means, patches, setting.scales).items():
            found[f"{label}, whose nodes miss a narrow feature"] = missed
        plain = [Proposal(term.region) for term in system.terms]
        for term, proposal in zip(
            system.terms, for_the_estimate(system, plain, patches, ALONE, self._random), strict=True
        ):
            if proposal.subdivisions and term.interior:
                draw = proposal.draw(_POINTS_ON_FRONTS, self._random)
                validation = Validation.at_guess(term, draw, points_of(system, term, draw), setting.scales).under(
                    patches, ALONE
                )
                is_narrow = draw.log_weights < draw.log_weights.max() - 2
                mass = (validation.weights * is_narrow) @ validation.residual.nan_to_num(0, 0, 0)
                found[f"{term.label}, where it changes fast with the fields"] = float(mass.norm())
        return found

    def _snapshot(self, answer: Answer) -> Snapshot:
        method, patches, norms = self._method, answer.patches, self._norms(answer.patches)
        counts = self._stages, self._earlier_steps + method.steps, self._budget.seconds
        stage = Stage(*counts, norms.residual, patches.size, len(answer.samples), norms.loss, estimate=answer.error)
        if isinstance(method, Marches) and (march := method.state.march):
            rate = self._budget.seconds / max(self._budget.spent, 1)
            stage = replace(stage, time=march.time, seconds_left=rate * method.work_left)
        self._stages += 1
        return Snapshot(stage, patches, answer.samples)

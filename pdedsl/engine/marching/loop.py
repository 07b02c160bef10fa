"""An evolution with networks: the whole span first, and a march through windows of it if that shows no promise.

Least squares over a long span lets the solution die away early, since nothing is cheaper to fit afterwards. If the
march fails too, the length of the span may not be the trouble, and the whole goes on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from pdedsl.engine.estimate.checks import worst_misses
from pdedsl.engine.estimate.records import Estimate, Outcome, Snapshot, Verdict
from pdedsl.engine.estimate.status import Evidence, ended_early, trusted_only
from pdedsl.engine.loop import Loop
from pdedsl.engine.marching.evolution import Evolution
from pdedsl.engine.marching.passes import Passes
from pdedsl.engine.marching.state import March, MarchCheckpoint, Pass
from pdedsl.engine.runtime.budget import allowance_for
from pdedsl.engine.strategy.stopping import LAST_STAGE


@dataclass(frozen=True)
class _Tuning:
    effort: float = 3  # times the usual allowance, for the march


_TUNING = _Tuning()


class MarchLoop:
    """Like `Loop`, of which it is given the one for the whole span. `march` is one that has begun."""

    def __init__(self, whole: Loop, evolution: Evolution, march: March | None) -> None:
        self._whole, self._march, self._reason = whole, march or March(), ""
        sizes = whole.context.sizes
        allowance = allowance_for(_TUNING.effort * sizes.allowance, sizes.settings.tol, sizes.settings.max_time)
        self._budget = whole.context.budget.beside(allowance, self._march.spent)
        self._passes = Passes(whole.context, evolution, self._budget, self._march)

    def stages(self) -> Iterator[Snapshot]:
        for now in self._stages():
            steps = self._whole.steps + self._march.steps
            yield replace(now, stage=replace(now.stage, index=self._stage_count - 1, steps=steps))
            if self._march.stages and self._is_last and not self._march.stored:
                self._reason = LAST_STAGE
                return

    def checkpoint(self) -> MarchCheckpoint | None:
        whole = None if self._budget.cut_short else self._whole.checkpoint()
        return MarchCheckpoint(whole, self._march) if whole else None

    def outcome(self) -> Outcome:
        answer = self._march.answer
        marched = self._outcome_of(answer) if answer else None
        if marched and (marched.verdict.status != "failed" or not self._whole.stage_count):
            return marched
        whole = self._whole.outcome(self._reason)
        return marched if marched and whole.verdict.status == "failed" else whole

    @property
    def _stage_count(self) -> int:
        return self._whole.stage_count + self._march.stages

    @property
    def _is_last(self) -> bool:
        return self._stage_count > self._whole.context.sizes.stages

    def _stages(self) -> Iterator[Snapshot]:
        whole, march = self._whole, self._march
        if not (march.stages or self._shows_no_promise()):
            for now in whole.stages():
                yield now
                if self._shows_no_promise():
                    break
            else:
                if not self._may_have_cheated():
                    return
        elif self._is_last and not march.stored:
            self._reason = LAST_STAGE
            return
        self._reason = yield from self._passes.windows()
        if not (answer := march.answer) or (answer.trusted != answer.goal and not answer.is_amplified):
            yield from whole.stages()

    def _shows_no_promise(self) -> bool:
        return not (self._is_last or self._whole.context.budget.cut_short) and self._whole.is_astray()

    def _may_have_cheated(self) -> bool:
        """With a small residual, as where a seed that should grow is too small to count."""
        _, evidence, _ = self._whole.best()
        is_beyond_help = evidence.residual_norms.undefined or evidence.estimate.is_ill_posed
        return evidence.is_wrong and not (is_beyond_help or self._is_last or self._whole.context.budget.cut_short)

    def _outcome_of(self, answer: Pass) -> Outcome:
        assert answer.residual_norms
        context, norms, estimate = self._whole.context, answer.residual_norms, Estimate(answer.error)
        start, system = context.start, context.start.system
        if answer.trusted == answer.goal:
            evidence = Evidence(system, {}, start.stiffness.rates, False, norms, estimate)
            verdict = evidence.verdict(context.sizes.settings, self._reason)
        else:
            verdict = Verdict("failed", (trusted_only if answer.is_amplified else ended_early)(system, answer.trusted))
        ansatz, samples = answer.ansatz(system.space), torch.cat(answer.samples)
        misses = worst_misses(system, start.validations, ansatz, start.scales, context.random)
        return Outcome(ansatz, samples, norms.worse_residual, estimate, verdict, self._reason, misses)

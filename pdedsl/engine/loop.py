"""Deep Adaptive Sampling: validate on fresh points, adapt the density to the residual, select points, optimise.

Each stage fits a normalising flow p to the squared residual r² of the network as it is, draws collocation points from
p, and minimises the importance-weighted loss, the mean of r²/p, over them.

Tang, Wan and Yang, "DAS-PINNs: A deep adaptive sampling method for solving high-dimensional partial differential
equations", J. Comput. Phys. 476 (2023).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.estimate.correction import Correction
from pdedsl.engine.estimate.records import Outcome, Snapshot, Stage
from pdedsl.engine.estimate.status import Evidence
from pdedsl.engine.runtime.budget import Budget, allowance_for
from pdedsl.engine.runtime.ranks import ALONE, Ranks
from pdedsl.engine.strategy.context import context_of
from pdedsl.engine.strategy.multi_start import MultiStart
from pdedsl.engine.strategy.state import Checkpoint
from pdedsl.engine.strategy.stopping import evidence_of, reason_to_stop
from pdedsl.engine.strategy.training import Training
from pdedsl.engine.terms import System
from pdedsl.settings import Settings


class Loop:
    """Iterate over `stages`, and then ask for the `outcome`.

    A `start` is trained on alone, with no multi-start; if it `is_moved`, it was trained on another window of time.
    Stages and steps are counted on from `after`, if it is given.
    A `budget` brings its own allowance, clock, ranks and interruption. Otherwise one is made from the settings.
    """

    def __init__(
        self,
        system: System,
        settings: Settings,
        device: torch.device,
        ranks: Ranks = ALONE,
        interrupted: Callable[[], bool] = lambda: False,
        resumed: Checkpoint | None = None,
        start: Network | None = None,
        after: Stage | None = None,
        budget: Budget | None = None,
        is_moved: bool = False,
    ) -> None:
        is_given, budget = budget is not None, budget or Budget(0, settings.max_time, interrupted, ranks)
        self.context = context = context_of(system, settings, device, budget, resumed.findings if resumed else None)
        self._stages, self._least_allowance, self._reason = 0, 0.0, ""
        if resumed:
            self._stages, self._least_allowance, budget.spent = resumed.stages, resumed.least_allowance, resumed.spent
            if settings.tol < resumed.tol:  # earlier time limits may have bought more than this tolerance would
                self._least_allowance = budget.spent + context.usual_allowance
        if not is_given:
            allowance = allowance_for(context.usual_allowance, settings.tol, settings.max_time)
            budget.allowance = max(allowance, self._least_allowance)
        if start:
            start = context.start.moved(start, context.random) if is_moved else start
            self._stages, steps = (after.index + 1, after.steps) if after else (1, 0)
            self._starts = MultiStart.continuing(context, start, steps)
        else:
            self._starts = MultiStart(context, resumed.multi_start) if resumed else MultiStart.new(context)

    def stages(self) -> Iterator[Snapshot]:
        if not self._starts.trainings:
            yield self._snapshot(self._starts.enter_next())
        while True:
            self.context.random.restart(f"stage {self._stages}")
            if reason := reason_to_stop(self.context, self._starts, self._stages):
                self._reason = reason
                return
            training = self._starts.next_to_train()
            training.adapt()
            training.unstick()
            training.select_and_optimise()
            training.validate()
            yield self._snapshot(training)

    def checkpoint(self) -> Checkpoint | None:
        """The state between two stages, to be stored before the next. None after a stage that was cut short."""
        context = self.context
        if context.budget.cut_short:
            return None
        effort = context.budget.spent, context.sizes.settings.tol, self._least_allowance
        return Checkpoint(context.start.findings, self._starts.state(), self._stages, *effort)

    @property
    def is_decided(self) -> bool:
        """Whether the multi-start is over, its last round included."""
        return self._starts.is_decided and not self._starts.state().round_left

    @property
    def steps(self) -> int:
        return self._starts.steps

    @property
    def stage_count(self) -> int:
        return self._stages

    def is_astray(self) -> bool:
        """Whether the winner of the multi-start has slowed down at a wrong answer. Its residual alone may not tell."""
        if not (self.is_decided and self._starts.best().is_worth_a_check()):
            return False
        self.context.random.restart(f"stage {self._stages}")
        return evidence_of(self.context.start, self._starts.best()).is_wrong

    def widen(self) -> None:
        self._starts.best().grow()

    def latest(self) -> Snapshot:
        return self._snapshot(self._starts.best())

    def best(self) -> tuple[Network, Evidence, Correction | None]:
        training = self._starts.best()
        return training.best.network, evidence_of(self.context.start, training), training.correction

    def outcome(self, otherwise: str = "") -> Outcome:
        """`otherwise` is the reason for stopping, if it was the caller that stopped."""
        training, reason = self._starts.best(), self._reason or otherwise
        evidence, best = evidence_of(self.context.start, training), training.best
        verdict = evidence.verdict(self.context.sizes.settings, reason)
        residual, estimate = best.residual_norms.worse_residual, replace(evidence.estimate, error=evidence.error)
        return Outcome(best.network, best.samples, residual, estimate, verdict, reason, training.misses())

    def _snapshot(self, training: Training) -> Snapshot:
        network, norms = training.state.network, training.residual_norms
        counts, sizes = (self._stages, self._starts.steps), (network.size, len(training.samples))
        figures = norms.loss, training.variance, training.cross_entropy
        stage = Stage(*counts, self.context.budget.seconds, norms.residual, *sizes, *figures)
        self._stages += 1
        return Snapshot(stage, network, training.samples)

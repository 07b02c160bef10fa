"""The DAS loop: look at the residual on fresh points, move the points to it, train, and repeat.

A small network for each recipe runs a few stages, and the one with the lowest residual goes on.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.balancing.noise import is_limited_by_noise
from pdedsl.engine.estimate.records import Outcome, Snapshot, Stage
from pdedsl.engine.estimate.status import Evidence
from pdedsl.engine.runtime.budget import Budget, allowance_for
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import Ranks
from pdedsl.engine.runtime.serialisation import as_the_leader_has
from pdedsl.engine.sampling.narrow.features import narrow_features
from pdedsl.engine.strategy.multi_start import Recipe, recipes_for
from pdedsl.engine.strategy.presets import PRESETS
from pdedsl.engine.strategy.start import findings_of, refuse_unresolved, start_of
from pdedsl.engine.strategy.state import Checkpoint
from pdedsl.engine.strategy.training import Context, Training
from pdedsl.engine.terms import System
from pdedsl.settings import Settings

_HEAT_STAGES = 4
_RACE_SHARE = 0.3
_CATCH_UP = 20  # the most that a stage is expected to gain


class Loop:
    """Iterate over `stages`, and then ask for the `outcome`.

    A `start` is trained on alone, with no race. Stages and steps are then counted on from `after`, if it is given.
    """

    def __init__(
        self,
        system: System,
        settings: Settings,
        device: torch.device,
        ranks: Ranks,
        interrupted: Callable[[], bool],
        resumed: Checkpoint | None = None,
        start: Network | None = None,
        after: Stage | None = None,
    ) -> None:
        preset, random = PRESETS[settings.preset], Random(settings.seed, device, getattr(torch, settings.dtype))
        sizes = preset.sizes(system, settings, random.zeros(0))
        self._work = work = Budget(sizes.allowance, settings.max_time, interrupted, ranks)
        refuse_unresolved(system, random.dtype)
        random.restart("features")  # too large to store, so found again on resuming
        narrow = as_the_leader_has(narrow_features(system, random), ranks, device)
        findings = (
            resumed.findings if resumed else as_the_leader_has(findings_of(system, narrow, random), ranks, device)
        )
        random.restart("start")
        found = start_of(system, narrow, findings, random)
        first, *others = recipes_for(found, settings)
        sizes = found.shrunk_for(first.network, sizes)
        self._context = Context(found, preset, sizes, work, random)
        # Only the first may be refused for its size: a later refusal would end the solve, and every resumption.
        others = [recipe for recipe in others if self._context.start.has_room_for(recipe.network, sizes)]
        past = resumed or Checkpoint(findings, [], [first, *others], 0, 0, 0, 0.0, settings.tol)
        usual = sizes.allowance * self._context.start.stiffness.effort
        # Earlier time limits may have bought more work than the tighter tolerance would.
        self._least_allowance = past.spent + usual if settings.tol < past.tol else past.least_allowance
        work.allowance = max(allowance_for(usual, settings.tol, settings.max_time), self._least_allowance)
        self._entrants = [Training(self._context, memory) for memory in past.entrants]
        self._findings, self._waiting, self._heat_left = findings, list(past.waiting), past.heat_left
        self._stages, self._steps, work.spent = past.stages, past.steps, past.spent
        self._tol, self._reason = settings.tol, ""
        if start:
            self._entrants, self._waiting = [Training.continued(self._context, first, start)], []
            self._stages, self._steps = (after.index + 1, after.steps) if after else (1, 0)

    def stages(self) -> Iterator[Snapshot]:
        if not self._entrants:
            self._enter(self._waiting.pop(0))
            yield self._snapshot(self._entrants[0])
        while True:
            self._context.random.restart(f"stage {self._stages}")
            if reason := self._reason_to_stop():
                self._reason = reason
                return
            training = self._next_to_train()
            before = training.memory.optimizer.steps
            training.run_stage()
            self._steps += training.memory.optimizer.steps - before
            yield self._snapshot(training)

    def checkpoint(self) -> Checkpoint | None:
        """The state between two stages, to be stored before the next. None after a stage that was cut short."""
        if self._work.cut_short:
            return None
        memories = [training.memory for training in self._entrants]
        counts = self._heat_left, self._stages, self._steps, self._work.spent
        return Checkpoint(self._findings, memories, self._waiting, *counts, self._tol, self._least_allowance)

    def outcome(self) -> Outcome:
        leader = self._leader()
        evidence, best = self._evidence(), leader.best
        verdict = evidence.verdict(self._context.sizes.settings, self._reason)
        estimate = replace(evidence.estimate, error=evidence.error)
        return Outcome(
            best.network,
            best.samples,
            best.residual_norms.worse_residual,
            estimate,
            verdict,
            self._reason,
            leader.misses(),
        )

    def _evidence(self) -> Evidence:
        start, leader = self._context.start, self._leader()
        has_detail = any(proposal.flows or proposal.subdivisions or proposal.middle for proposal in start.proposals)
        problem = start.system, start.unresolved, start.stiffness.rates, has_detail
        return Evidence(*problem, leader.best.residual_norms, leader.estimate())

    def _leader(self) -> Training:
        return min(self._entrants, key=lambda training: training.best.residual_norms.residual)

    def _enter(self, recipe: Recipe) -> None:
        self._entrants.append(Training.entered(self._context, recipe))
        self._steps += self._entrants[-1].memory.optimizer.steps
        self._heat_left = _HEAT_STAGES

    def _next_to_train(self) -> Training:
        leader, last = self._leader(), self._entrants[-1]
        lead = leader.best.residual_norms.residual
        is_costly = last.memory.progress.work_since_start > _RACE_SHARE / 2 * self._work.allowance
        if is_costly or not self._heat_left or last.best.residual_norms.residual > lead * _CATCH_UP**self._heat_left:
            self._entrants, self._heat_left = [leader], 0
            affordable = self._work.spent <= _RACE_SHARE * self._work.allowance
            self._waiting = [recipe for recipe in self._waiting if affordable and lead > recipe.needed_above]
            if self._waiting:
                self._enter(self._waiting.pop(0))
        self._heat_left = max(0, self._heat_left - 1)
        return self._entrants[-1]

    def _reason_to_stop(self) -> str | None:
        leader, steered = self._leader(), self._context.preset.steered
        if leader.best.residual_norms.undefined:
            return "the residual was undefined"
        if steered and leader.may_meet(self._tol):
            evidence = self._evidence()
            if evidence.error <= self._tol and not evidence.is_wrong:
                return "the tolerance was met"
            if evidence.is_hopeless:
                return "no smaller residual could settle the solution"
        if self._work.cut_short:
            return self._work.cut_short
        if is_limited_by_noise(leader.memory.scales):
            return "the noise in the data limits the accuracy"
        if leader.memory.fits_its_points:
            return "the loss and its variance were under the tolerance"
        if self._stages > self._context.sizes.stages:
            return "the last stage was reached"
        stalled = steered and len(self._entrants) == 1 and not self._waiting and leader.stalled
        return self._work.reason_to_stop() or ("it stopped gaining" if stalled else None)

    def _snapshot(self, training: Training) -> Snapshot:
        network, residual_norms = training.memory.network, training.residual_norms
        sizes = network.size, len(training.samples)
        figures = residual_norms.loss, training.variance, training.cross_entropy
        stage = Stage(self._stages, self._steps, self._work.seconds, residual_norms.residual, *sizes, *figures)
        self._stages += 1
        return Snapshot(stage, network, training.samples)

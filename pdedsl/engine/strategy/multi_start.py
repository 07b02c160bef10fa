"""Multi-start: no one way to begin suits every problem, so several candidates are tried.

Each trains a small network for a round of a few stages. The one with the lowest validation residual goes on.
If that one runs away, it is tried again from another random start.
"""

from dataclasses import dataclass, replace

from pdedsl.engine.ansatz.network import MANY_INPUTS, Network
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.strategy.context import Context
from pdedsl.engine.strategy.start import Start
from pdedsl.engine.strategy.state import Candidate, MultiStartState
from pdedsl.engine.strategy.training import Training


@dataclass(frozen=True)
class _Rounds:
    stages: int = 4
    share: float = 0.3  # of the allowance, after which no candidate enters; one round may take half as much
    most_gain: float = 20  # that a stage is expected to make; a candidate that could not catch up so is dropped
    retry_share: float = 0.5  # of the allowance, after which a fresh start would have too little left


@dataclass(frozen=True)
class _Candidates:
    retries: int = 2
    least_wave_rate: float = 3  # of the operator's own lengths in half the domain, from which sines start at them
    most_inputs_for_products: int = 110
    # The best relative residual so far, above which each is tried.
    second_seed_above: float = 1e-6
    products_above: float = 1e-2
    sine_above: float = 1e-7


_ROUNDS, _CANDIDATES = _Rounds(), _Candidates()


class MultiStart:
    def __init__(self, context: Context, state: MultiStartState) -> None:
        self.trainings = [Training(context, each) for each in state.trainings]
        self._context, self._waiting, self._round_left = context, list(state.waiting), state.round_left
        self._dropped_steps, self._work_before = state.dropped_steps, state.work_before

    @staticmethod
    def new(context: Context) -> "MultiStart":
        first, *others = _candidates_for(context.start, context.sizes)
        # Only the first may be refused for its size: a later refusal would end the solve, and every resumption.
        others = [each for each in others if context.start.has_room_for(each.network, context.sizes)]
        return MultiStart(context, MultiStartState([], [first, *others], work_before=context.budget.spent))

    @staticmethod
    def continuing(context: Context, network: Network, steps: int) -> "MultiStart":
        """With this network alone, which has had that many steps."""
        starts = MultiStart(context, MultiStartState([], [], dropped_steps=steps))
        starts.trainings = [Training.continued(context, Candidate(context.sizes.first_kind), network)]
        return starts

    def state(self) -> MultiStartState:
        trainings = [training.state for training in self.trainings]
        return MultiStartState(trainings, self._waiting, self._round_left, self._dropped_steps, self._work_before)

    @property
    def steps(self) -> int:
        """Of all candidates so far."""
        return self._dropped_steps + sum(training.state.optimizer.steps for training in self.trainings)

    @property
    def is_decided(self) -> bool:
        return len(self.trainings) == 1 and not self._waiting

    def best(self) -> Training:
        return min(self.trainings, key=lambda training: training.best.residual_norms.residual)

    def enter_next(self) -> Training:
        self.trainings.append(Training.entered(self._context, self._waiting.pop(0)))
        self._round_left = _ROUNDS.stages
        return self.trainings[-1]

    def next_to_train(self) -> Training:
        best, last, budget = self.best(), self.trainings[-1], self._context.budget
        least, share = best.best.residual_norms.residual, _ROUNDS.share * (budget.allowance - self._work_before)
        is_costly = last.state.progress.work_since_start > share / 2
        is_outrun = last.best.residual_norms.residual > least * _ROUNDS.most_gain**self._round_left
        needs_retry = self._needs_retry(best)
        if is_costly or is_outrun or not self._round_left or (needs_retry and best is last):
            self._dropped_steps = self.steps - best.state.optimizer.steps
            self.trainings, self._round_left = [best], 0
            affordable = budget.spent - self._work_before <= share
            self._waiting = [each for each in self._waiting if affordable and least > each.needed_above]
            if needs_retry:
                # Both carry the count, since either may win the round.
                best.state.candidate = replace(best.state.candidate, retries=best.state.candidate.retries - 1)
                self._waiting.insert(0, best.state.candidate)
            if self._waiting:
                self.enter_next()
        self._round_left = max(0, self._round_left - 1)
        return self.trainings[-1]

    def _needs_retry(self, training: Training) -> bool:
        budget = self._context.budget
        is_early = budget.left > (1 - _ROUNDS.retry_share) * (budget.allowance - self._work_before)
        return is_early and training.state.candidate.retries > 0 and training.runs_away


def _candidates_for(start: Start, sizes: Sizes) -> list[Candidate]:
    kind, settings, system, tuning = sizes.first_kind, sizes.settings, start.system, _CANDIDATES
    candidates = [Candidate(kind)]
    if settings.optimizer != "gauss-newton" or settings.preset == "paper":
        return candidates
    if start.peaked:
        # How far a peak can be resolved depends much on the random start.
        candidates.append(Candidate(kind, tuning.second_seed_above))
    is_roomy = len(system.low) >= MANY_INPUTS and system.unknowns == 1 and system.values.is_plain and not start.peaked
    if settings.network == "auto" and is_roomy and len(system.low) <= tuning.most_inputs_for_products:
        # A few units see only a few directions, and the inputs' own squares miss how the inputs act together.
        candidates.append(Candidate("products", tuning.products_above))
    if settings.network == "auto":
        candidates.append(Candidate("sine", tuning.sine_above))
    # The operator's own length may be that of a wave or of a layer, and only a trial tells which.
    if settings.network in ("auto", "sine") and max(start.stiffness.rates) > tuning.least_wave_rate:
        candidates.append(Candidate("sine", tuning.sine_above, rates=start.stiffness.rates))
    return [replace(candidate, retries=tuning.retries) for candidate in candidates]

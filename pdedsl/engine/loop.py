"""The DAS loop: look at the residual on fresh points, move the points to it, train, and repeat.

A small network for each recipe runs a few stages, and the one with the lowest residual goes on.
"""

from collections.abc import Callable

import torch

from pdedsl.engine.randomness import Random
from pdedsl.engine.recipes import recipes_for
from pdedsl.engine.records import Outcome, Stage
from pdedsl.engine.sizes import Sizes
from pdedsl.engine.start import start_of
from pdedsl.engine.terms import System
from pdedsl.engine.training import Training
from pdedsl.engine.verdict import verdict_of
from pdedsl.engine.work import Work
from pdedsl.settings import Settings

_RACE_STAGES = 4
_RACE_SHARE = 0.3
_CATCH_UP = 20  # the most that a stage is expected to gain


def train(
    system: System, settings: Settings, report: Callable[[Stage], None], interrupted: Callable[[], bool]
) -> Outcome:
    random = Random(settings.seed, torch.device(settings.device), getattr(torch, settings.dtype))
    sizes = Sizes(system, settings)
    work = Work(sizes.allowance, settings.max_time, interrupted)
    entrants: list[Training] = []
    history: list[Stage] = []

    def leader() -> Training:
        return min(entrants, key=lambda training: training.best.judgement.residual)

    def record(training: Training) -> None:
        steps, state = sum(entrant.steps for entrant in entrants), training.latest
        history.append(
            Stage(len(history), steps, work.seconds, state.judgement.residual, state.network.size, len(state.samples))
        )
        report(history[-1])

    def reason_to_stop() -> str | None:
        best = leader()
        if best.best.judgement.undefined:
            return "the residual was undefined"
        if best.may_meet(settings.tol) and _outcome(best, history, settings.tol, "").verdict.status == "converged":
            return "the tolerance was met"
        return "the last stage was reached" if len(history) - 1 == settings.stages else work.reason_to_stop()

    def race(training: Training) -> None:
        for stages_left in reversed(range(_RACE_STAGES)):
            if reason_to_stop():
                return
            training.run_stage()
            record(training)
            if training.best.judgement.residual > leader().best.judgement.residual * _CATCH_UP**stages_left:
                return

    start = start_of(system, random)
    for recipe in recipes_for(start, settings):
        if entrants and (reason_to_stop() or work.spent > _RACE_SHARE * work.allowance):
            break
        if not entrants or leader().best.judgement.residual > recipe.needed_above:
            entrants.append(Training(start, recipe, sizes, work, random))
            if not history:
                record(entrants[0])
            race(entrants[-1])

    winner = leader()
    while not (reason := reason_to_stop() or ("it stopped gaining" if winner.stalled else None)):
        winner.run_stage()
        record(winner)
    return _outcome(leader(), history, settings.tol, reason)


def _outcome(training: Training, history: list[Stage], tol: float, reason: str) -> Outcome:
    best, estimate = training.best, training.estimated_error()
    verdict = verdict_of(best.judgement, estimate, tol, reason)
    return Outcome(best.network, best.samples, best.judgement.residual, estimate, history, verdict)

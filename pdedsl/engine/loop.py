"""The DAS loop: look at the residual on fresh points, move the points to it, train, and repeat.

No one kind of start suits every problem, so a few small networks race for some stages, and the best goes on.
"""

from collections.abc import Callable, Iterator

import torch

from pdedsl.engine.randomness import Random
from pdedsl.engine.records import Outcome, Stage
from pdedsl.engine.sizes import Sizes
from pdedsl.engine.start import Start, start_of
from pdedsl.engine.terms import System
from pdedsl.engine.training import Training
from pdedsl.engine.verdict import verdict_of
from pdedsl.engine.work import Work
from pdedsl.settings import Settings

_RACE_STAGES = 4
_RACE_SHARE = 0.25
_CATCH_UP = 20  # the most that a stage is expected to gain
_CLEAR_LEAD = 1e-7
_LEAST_STIFFNESS_TO_SOFTEN = 8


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

    for training in _entrants(start_of(system, random), sizes, work, random):
        entrants.append(training)
        if not history:
            record(training)
        while training.stages < _RACE_STAGES and not reason_to_stop():
            training.run_stage()
            record(training)
            if training.best.judgement.residual > leader().best.judgement.residual * _CATCH_UP ** (
                _RACE_STAGES - training.stages
            ):
                break
        decided = leader().best.judgement.residual < _CLEAR_LEAD or work.spent > _RACE_SHARE * work.allowance
        if decided or reason_to_stop():
            break

    winner = leader()
    while not (reason := reason_to_stop() or ("it stopped gaining" if winner.stalled else None)):
        winner.run_stage()
        record(winner)
    return _outcome(leader(), history, settings.tol, reason)


def _entrants(start: Start, sizes: Sizes, work: Work, random: Random) -> Iterator[Training]:
    settings = sizes.settings
    kind = "quadratic" if settings.network == "auto" else settings.network
    yield Training(start, kind, sizes, work, random)
    if settings.optimizer != "gauss-newton":
        return
    if settings.network == "auto":
        yield Training(start, "sine", sizes, work, random)
    if start.stiffness.ratio > _LEAST_STIFFNESS_TO_SOFTEN:
        yield Training(start, kind, sizes, work, random, softening=start.stiffness.ratio)


def _outcome(training: Training, history: list[Stage], tol: float, reason: str) -> Outcome:
    best, estimate = training.best, training.estimated_error()
    verdict = verdict_of(best.judgement, estimate, tol, reason)
    return Outcome(best.network, best.samples, best.judgement.residual, estimate, history, verdict)

"""The driver: settings, lowering, training, errors."""

import time
from collections.abc import Callable
from dataclasses import replace

import torch

from pdedsl.engine.loop import train
from pdedsl.engine.records import Stage
from pdedsl.errors import InputError
from pdedsl.lowering import lower
from pdedsl.problem import Problem
from pdedsl.report.accuracy import measure_errors
from pdedsl.settings import Settings
from pdedsl.solution import Solution


def solve(
    problem: Problem,
    *,
    progress: Callable[[Stage], None] = lambda stage: None,
    interrupted: Callable[[], bool] = lambda: False,
    **settings: object,
) -> Solution:
    """Keywords are the fields of `Settings`, and override the model's `solver` statement.

    `progress` is told of each stage. Once `interrupted` returns true, the best solution so far is returned.
    """
    start = time.monotonic()
    chosen = _on_a_device(Settings().updated(problem.solver).updated(settings))
    _refuse_idle_unknowns(problem)
    system = lower(problem).system
    with torch.inference_mode(False), torch.no_grad():
        outcome = train(system, chosen, progress, interrupted)
        errors = measure_errors(problem, system, outcome.network, chosen.seed)
    return Solution(
        problem=problem,
        settings=chosen,
        network=outcome.network,
        samples=outcome.samples,
        history=outcome.history,
        status=outcome.verdict.status,
        message=outcome.verdict.message,
        residual=outcome.residual,
        estimated_error=outcome.estimated_error,
        seconds=time.monotonic() - start,
        errors=errors,
    )


def _refuse_idle_unknowns(problem: Problem) -> None:
    read = {partial.unknown for term in problem.terms for partial in term.partials.values()}
    if idle := [f"`{name}`" for index, name in enumerate(problem.unknowns) if index not in read]:
        raise InputError(f"no equation or condition says anything about {', '.join(idle)}")


def _on_a_device(settings: Settings) -> Settings:
    if settings.device == "auto":
        return replace(settings, device="cuda" if torch.cuda.is_available() else "cpu")
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("the device is set to cuda, but torch finds no CUDA device; use cpu or auto")
    return settings

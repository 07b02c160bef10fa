"""The driver: settings, lowering, training, errors, and the run folder."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from pdedsl.accuracy.exact import Accuracy
from pdedsl.accuracy.references import beside_exact, reference_errors
from pdedsl.accuracy.stated import stated_errors
from pdedsl.engine import (
    ALONE,
    INTERRUPTED,
    Checkpoint,
    Loop,
    Network,
    Outcome,
    Random,
    Ranks,
    Stage,
    computing_on,
    description,
    device_named,
    restored,
    stored,
)
from pdedsl.errors import InputError
from pdedsl.lowering import lower
from pdedsl.lowering.features import features_of, note_on_features
from pdedsl.problem import Problem
from pdedsl.result import Inferred
from pdedsl.settings import Settings
from pdedsl.solution import Solution
from pdedsl.storage import runs
from pdedsl.storage.checkpoints import Resumption, write_checkpoint
from pdedsl.storage.features import as_data, from_data
from pdedsl.storage.folders import claimed
from pdedsl.storage.resuming import file_to_resume_from, past_of

_NUMBERS_KEPT_A_STAGE = 6000


def solve(
    problem: Problem,
    *,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    allow_failed: bool = False,
    distributed: bool = False,
    progress: Callable[[Stage], None] = lambda stage: None,
    interrupted: Callable[[], bool] = lambda: False,
    **settings: object,
) -> Solution:
    """Further keywords are the fields of `Settings`, and override the model's `solver` statement.

    `out` is a run folder, which gets a checkpoint after every stage; `resume` continues the run that is there.
    A solution that failed is returned too, but gives values only with `allow_failed`.
    With `distributed`, all ranks of torch's process group must make this call, and they share the work.
    `progress` is told of each stage. Once `interrupted` returns true, the best solution so far is returned.
    """
    if resume and out is None:
        raise InputError("resuming needs the folder of the run: give it as --out")
    refuse_idle_unknowns(problem)
    ranks, folder = Ranks.of_process_group() if distributed else ALONE, None if out is None else Path(out)
    with ExitStack() as stack:
        past = None
        if folder:
            ranks.led(lambda: stack.enter_context(claimed(folder, file_to_resume_from(folder) if resume else None)))
            past = ranks.led(lambda: past_of(folder, problem))
        chosen = past.settings_for(problem, settings) if past else Settings.layered(problem.solver, settings)
        job = _Job(problem, chosen, ranks, folder, past)
        with computing_on(job.device, ranks):
            solution, reason = job.run(progress, interrupted)
        if folder:
            ranks.led(lambda: runs.write_run(solution, folder, interrupted=reason == INTERRUPTED))
    return replace(solution, allow_failed=allow_failed)


class _Job:
    def __init__(
        self, problem: Problem, settings: Settings, ranks: Ranks, folder: Path | None, past: Resumption | None
    ) -> None:
        self._began = time.monotonic()
        self._problem, self._settings, self._ranks, self._folder = problem, settings, ranks, folder
        self.device = device_named(settings.device, settings.dtype)
        self._model = runs.fingerprint(problem.text, problem.files), dict(problem.overrides)
        self._history: list[Stage] = past.history if past else []
        self._stage_samples: list[Tensor] = past.stage_samples if past else []
        self._resumed = restored(Checkpoint, stored(past.state), self.device) if past and past.state else None
        self._start = restored(Network, stored(past.start), self.device) if past and past.start else None
        self._start_samples = past.start_samples if past else None
        # Always through their stored form, so that a solution has the same values before and after it is stored.
        self._features = past.features if past else as_data(features_of(problem), problem)
        # Random numbers differ between kinds of card, and every rank must draw the same points.
        jobs = ranks.gather((self._model, settings, description(self.device), torch.__version__))
        if any(job != jobs[0] for job in jobs):
            raise InputError("every rank needs the same model, settings, kind of device and version of torch")

    def run(self, progress: Callable[[Stage], None], interrupted: Callable[[], bool]) -> tuple[Solution, str]:
        """Also gives the reason for stopping."""
        problem, settings, features = self._problem, self._settings, from_data(self._features, self._problem)
        system, last = lower(problem, features).system, self._history[-1] if self._history else None
        earlier = last.seconds if last else 0.0
        accuracy = Accuracy(problem, system, Random(settings.seed, self.device, getattr(torch, settings.dtype)))
        loop = Loop(system, settings, self.device, self._ranks, interrupted, self._resumed, self._start, last)
        if self._start:
            self._store(loop.checkpoint())  # there may be no further stage, and the stored solution is to be replaced
        for now in loop.stages():
            self._history.append(
                replace(now.stage, seconds=earlier + now.stage.seconds, error=accuracy.worst(now.ansatz))
            )
            kept = now.samples[:: 1 + now.samples.numel() // _NUMBERS_KEPT_A_STAGE]
            self._stage_samples.append(kept.to("cpu", copy=True))
            self._store(loop.checkpoint())
            progress(self._history[-1])
        outcome = loop.outcome()
        if self._start_samples is not None and not len(outcome.samples):  # no stage has bettered the stored network
            outcome = replace(outcome, samples=self._start_samples.to(self.device))
        referred = reference_errors(problem, system, outcome.ansatz)
        errors, by_distance = accuracy.errors(outcome.ansatz)
        versions = {package: version(package) for package in ("pdedsl", "torch", "sympy", "numpy", "lark")}
        solution = Solution(
            problem=problem,
            settings=replace(settings, device=self.device.type),
            features=features,
            ansatz=outcome.ansatz,
            samples=outcome.samples,
            history=self._history,
            status=outcome.verdict.status,
            message="\n".join(filter(None, [outcome.verdict.message, note_on_features(problem)])),
            residual=outcome.residual,
            estimated_error=outcome.estimate.error,
            _inferred=_inferred(problem, outcome),
            noise=outcome.estimate.noise,
            errors=referred | errors,
            measures=stated_errors(problem, system, outcome.ansatz) | beside_exact(problem, referred) | by_distance,
            misses=outcome.misses,
            stage_samples=self._stage_samples,
            versions=versions,
            seconds=earlier + time.monotonic() - self._began,
        )
        return solution, outcome.reason

    def _store(self, state: Checkpoint | None) -> None:
        if (folder := self._folder) and state:
            resumption = Resumption(
                *self._model,
                settings=asdict(self._settings),
                features=self._features,
                history=self._history,
                stage_samples=self._stage_samples,
                state=state,
                start_samples=self._start_samples,
            )
            self._ranks.led(lambda: write_checkpoint(folder, resumption))


def _inferred(problem: Problem, outcome: Outcome) -> dict[str, Inferred]:
    errors = outcome.estimate.standard_errors or [math.nan] * len(problem.inferred)
    return dict(zip(problem.inferred, map(Inferred, outcome.ansatz.constants().tolist(), errors), strict=True))


def refuse_idle_unknowns(problem: Problem) -> None:
    read = {partial.unknown for term in problem.terms for partial in term.partials.values()}
    if idle := [f"`{name}`" for index, name in enumerate(problem.unknowns) if index not in read]:
        raise InputError(f"no equation or condition says anything about {', '.join(idle)}")

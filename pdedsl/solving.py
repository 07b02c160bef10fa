"""The driver: settings, lowering, training, errors, and the run folder."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pdedsl.accuracy.exact import Accuracy
from pdedsl.accuracy.references import beside_exact, reference_errors
from pdedsl.accuracy.stated import stated_errors
from pdedsl.choosing import PATCHES, beats, has_promise, is_better, kinds_for, opens_with_a_trial, wants_another
from pdedsl.engine import (
    ALONE,
    INTERRUPTED,
    Checkpoint,
    Loop,
    MarchCheckpoint,
    MarchLoop,
    Outcome,
    PatchCheckpoint,
    PatchLoop,
    Random,
    Ranks,
    Stage,
    System,
    computing_on,
    description,
    device_named,
    restored,
    stored,
)
from pdedsl.errors import InputError
from pdedsl.lowering import lower
from pdedsl.lowering.evolution import evolution_of, is_marched
from pdedsl.lowering.features import Features, features_of, note_on_features
from pdedsl.lowering.structure import patch_features, structure_of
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
_Loop = Loop | MarchLoop | PatchLoop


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
        given = [name for layer in (problem.solver, settings) for name, value in layer.items() if value is not None]
        kinds = kinds_for(problem, chosen, given, ranks.count, past.kind if past else None)
        job = _Job(problem, chosen, kinds, ranks, folder, past)
        with computing_on(job.device, ranks):
            solution, reason = job.run(progress, interrupted)
        if folder:
            ranks.led(lambda: runs.write_run(solution, folder, interrupted=reason == INTERRUPTED))
    return replace(solution, allow_failed=allow_failed)


class _Attempt(NamedTuple):
    features: Features
    system: System
    outcome: Outcome


class _Job:
    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        kinds: Sequence[str],
        ranks: Ranks,
        folder: Path | None,
        past: Resumption | None,
    ) -> None:
        self._began = time.monotonic()
        self._problem, self._settings, self._kinds, self._ranks, self._folder = problem, settings, kinds, ranks, folder
        # With one or two inputs patches are thousands of small operations, each of which a GPU would have to launch.
        is_small = settings.device == "auto" and kinds[0] == PATCHES and len(problem.inputs) < 3
        self.device = device_named("cpu" if is_small else settings.device, settings.dtype)
        self._model = runs.fingerprint(problem.text, problem.files), dict(problem.overrides)
        self._history: list[Stage] = past.history if past else []
        self._stage_samples: list[Tensor] = past.stage_samples if past else []
        self._past = past and restored(Resumption, stored(replace(past, history=[], stage_samples=[])), self.device)
        self._earlier = self._history[-1].seconds if self._history else 0.0
        self._accuracy: Accuracy | None = None
        # Random numbers differ between kinds of card, and every rank must draw the same points.
        jobs = ranks.gather((self._model, settings, description(self.device), torch.__version__))
        if any(job != jobs[0] for job in jobs):
            raise InputError("every rank needs the same model, settings, kind of device and version of torch")

    def run(self, progress: Callable[[Stage], None], interrupted: Callable[[], bool]) -> tuple[Solution, str]:
        """Also gives the reason for stopping."""
        attempt, (first, *others) = partial(self._attempt, progress, interrupted), self._kinds
        best = attempt(first, has_promise if opens_with_a_trial(self._problem, self._kinds) else lambda _: True)
        if not best:
            best = attempt(others[0], lambda _: True)
            assert best
            others = [first] * (best.outcome.verdict.status == "failed")
        if others and wants_another(best.outcome, self._settings):
            other = attempt(others[0], partial(beats, rival=best.outcome))
            best = other if other and is_better(other.outcome, best.outcome) else best
        return self._solution(*best), INTERRUPTED if interrupted() else best.outcome.reason

    def _attempt(
        self,
        progress: Callable[[Stage], None],
        interrupted: Callable[[], bool],
        kind: str,
        is_chosen: Callable[[Sequence[Stage]], bool | None],
    ) -> _Attempt | None:
        """None if its stages so far show that it is not the one. Until that is known, it writes no checkpoint."""
        problem, past, before = self._problem, self._past, time.monotonic() - self._began
        # Always through their stored form, so that a solution has the same values before and after it is stored.
        data = (
            past.features if past else as_data((patch_features if kind == PATCHES else features_of)(problem), problem)
        )
        features = from_data(data, problem)
        system, first = lower(problem, features).system, len(self._history)
        steps = self._history[-1].steps if self._history and not past else 0
        accuracy = self._accuracy_for(system)
        loop = self._loop(kind, system, features, before * bool(steps), interrupted)
        self._past = None
        if past and past.start:
            self._store(data, loop, past)  # there may be no further stage, and the stored solution is to be replaced
        for now in loop.stages():
            stage = replace(now.stage, index=len(self._history), seconds=self._earlier + before + now.stage.seconds)
            stage = replace(stage, steps=steps + stage.steps)
            self._history.append(replace(stage, error=accuracy.worst(now.ansatz)))
            kept = now.samples[:: 1 + now.samples.numel() // _NUMBERS_KEPT_A_STAGE]
            self._stage_samples.append(kept.to("cpu", copy=True))
            if verdict := is_chosen(self._history[first:]):
                self._store(data, loop, past)
            progress(self._history[-1])
            if verdict is False:
                return None
        outcome = loop.outcome()
        if past and past.start_samples is not None and not len(outcome.samples):  # no stage has bettered the stored one
            outcome = replace(outcome, samples=past.start_samples)
        return _Attempt(features, system, outcome)

    def _accuracy_for(self, system: System) -> Accuracy:
        settings = self._settings
        if not self._accuracy:
            self._accuracy = Accuracy(
                self._problem, system, Random(settings.seed, self.device, getattr(torch, settings.dtype))
            )
        return self._accuracy.reading(system)

    def _loop(
        self, kind: str, system: System, features: Features, used: float, interrupted: Callable[[], bool]
    ) -> _Loop:
        settings, past = self._settings, self._past
        settings = (
            settings if settings.max_time is None else replace(settings, max_time=max(0, settings.max_time - used))
        )
        last = self._history[-1] if past and self._history else None
        if kind == PATCHES:
            earlier = (past.patch_state, past.patch_start) if past else (None, None)
            return PatchLoop(system, structure_of(self._problem), settings, self.device, interrupted, *earlier, last)
        state, start = (past.state, past.start) if past else (None, None)
        whole = Loop(system, settings, self.device, self._ranks, interrupted, state, start, last)
        # Patches march far sooner, where they may be tried. Adam would take too long over each window.
        is_quick = settings.optimizer == "gauss-newton" and settings.preset != "paper"
        if PATCHES in self._kinds or not (is_quick and is_marched(self._problem, system)):
            return whole
        return MarchLoop(whole, evolution_of(self._problem, system, features), past.march if past else None)

    def _solution(self, features: Features, system: System, outcome: Outcome) -> Solution:
        problem, ansatz = self._problem, outcome.ansatz
        referred = reference_errors(problem, system, ansatz)
        errors, by_distance = self._accuracy_for(system).errors(ansatz)
        note = "" if ansatz.kind == PATCHES else note_on_features(problem)
        return Solution(
            problem=problem,
            settings=replace(self._settings, device=self.device.type),
            features=features,
            ansatz=ansatz,
            samples=outcome.samples,
            history=self._history,
            status=outcome.verdict.status,
            message="\n".join(filter(None, [outcome.verdict.message, note])),
            residual=outcome.residual,
            estimated_error=outcome.estimate.error,
            _inferred=_inferred(problem, outcome),
            noise=outcome.estimate.noise,
            errors=referred | errors,
            measures=stated_errors(problem, system, ansatz) | beside_exact(problem, referred) | by_distance,
            misses=outcome.misses,
            stage_samples=self._stage_samples,
            versions={package: version(package) for package in ("pdedsl", "torch", "sympy", "numpy", "lark")},
            seconds=self._earlier + time.monotonic() - self._began,
        )

    def _store(self, features: dict[str, Any], loop: _Loop, past: Resumption | None) -> None:
        if (folder := self._folder) and (state := loop.checkpoint()):
            state, march = (state.whole, state.march) if isinstance(state, MarchCheckpoint) else (state, None)
            resumption = Resumption(
                *self._model,
                settings=asdict(self._settings),
                features=features,
                history=self._history,
                stage_samples=self._stage_samples,
                state=state if isinstance(state, Checkpoint) else None,
                march=march,
                patch_state=state if isinstance(state, PatchCheckpoint) else None,
                start_samples=past.start_samples if past else None,
            )
            self._ranks.led(lambda: write_checkpoint(folder, resumption))


def _inferred(problem: Problem, outcome: Outcome) -> dict[str, Inferred]:
    errors = outcome.estimate.standard_errors or [math.nan] * len(problem.inferred)
    return dict(zip(problem.inferred, map(Inferred, outcome.ansatz.constants().tolist(), errors), strict=True))


def refuse_idle_unknowns(problem: Problem) -> None:
    read = {partial.unknown for term in problem.terms for partial in term.partials.values()}
    if idle := [f"`{name}`" for index, name in enumerate(problem.unknowns) if index not in read]:
        raise InputError(f"no equation or condition says anything about {', '.join(idle)}")

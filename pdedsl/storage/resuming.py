"""What `--resume` goes on from: this engine's checkpoint, or else the stored network."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pdedsl.engine import March, Network, Patches, Windows
from pdedsl.errors import InputError
from pdedsl.problem import Problem
from pdedsl.storage import format2, runs
from pdedsl.storage.checkpoints import Resumption, opened_checkpoint, read_checkpoint, refuse_another_problem
from pdedsl.storage.features import from_data
from pdedsl.storage.folders import CHECKPOINT


def file_to_resume_from(folder: Path) -> str:
    """Only a folder with one of these is a run, and may be written to."""
    return runs.RECORD if os.path.isfile(folder / runs.RECORD) else CHECKPOINT


def past_of(folder: Path, problem: Problem) -> Resumption | None:
    """None if the folder has no run yet. Refuses the run of another problem."""
    if past := read_checkpoint(folder):
        refuse_another_problem(problem, past.model_sha256, past.overrides)
        with runs.reading(folder):
            from_data(past.features, problem)
        return past
    if (folder / runs.RECORD).is_file():
        with runs.reading(folder):
            record = runs.record_in(folder)
            refuse_another_problem(problem, record["model_sha256"], record["overrides"])
            return _from_network(problem, runs.upgraded(record, problem), runs.weights_in(folder))
    return _rescued(folder, problem) if (folder / CHECKPOINT).exists() else None


def _rescued(folder: Path, problem: Problem) -> Resumption:
    """For a run that was killed under another engine."""
    with opened_checkpoint(folder) as (metadata, tensors):
        if int(metadata["format"]) != format2.FORMAT:
            raise InputError(
                f"{folder} has no stored solution, and its checkpoint is from another version of the engine; "
                "resume it with the pdedsl that started it, or solve again in a new folder"
            )
        record, weights = format2.rescued(metadata, tensors(), problem)
        refuse_another_problem(problem, record["model_sha256"], record["overrides"])
        return _from_network(problem, record, weights)


def _from_network(problem: Problem, record: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Resumption:
    trained = runs.trained_from(problem, record, weights)
    ansatz = trained.ansatz.to(getattr(torch, trained.settings.dtype))
    missing = len(trained.history) - len(trained.stage_samples)
    march = None
    if isinstance(ansatz, Windows):
        march = March(stored=ansatz, stages=len(trained.history), steps=trained.history[-1].steps)
    return Resumption(
        model_sha256=record["model_sha256"],
        overrides=record["overrides"],
        settings=vars(trained.settings),
        features=record["features"],
        history=trained.history,
        stage_samples=[*trained.stage_samples, *[trained.samples[:0]] * missing],
        start=ansatz if isinstance(ansatz, Network) else None,
        march=march,
        patch_start=ansatz if isinstance(ansatz, Patches) else None,
        start_samples=trained.samples,
    )

"""The engine's whole state, rewritten after every stage. Only the engine version that wrote it can read it."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from pdedsl.engine import Checkpoint, March, Network, PatchCheckpoint, Patches, Stage, Stored, restored, stored
from pdedsl.errors import InputError
from pdedsl.problem import Problem
from pdedsl.settings import Settings
from pdedsl.storage.folders import CHECKPOINT, own_file, write_whole
from pdedsl.storage.runs import FORMAT, RECORD, fingerprint, reading, refuse_if_newer

ENGINE_VERSION = 5  # raise it with any change to the types in a `Resumption`, or to what they mean
_MAY_CHANGE = ("tol", "max_time", "stages", "device")


@dataclass(frozen=True)
class Resumption:
    model_sha256: str
    overrides: dict[str, str]
    settings: dict[str, Any]
    features: dict[str, Any]  # as they are stored
    history: list[Stage]
    stage_samples: list[Tensor]
    state: Checkpoint | None = None
    start: Network | None = None  # where there is no state, a stored network to go on from
    march: March | None = None  # through windows of time, once the whole span has been given up
    patch_state: PatchCheckpoint | None = None
    patch_start: Patches | None = None
    start_samples: Tensor | None = None  # the interior points that such a network was trained on

    @property
    def kind(self) -> str:
        return "patches" if self.patch_state or self.patch_start else "network"

    def settings_for(self, problem: Problem, given: Mapping[str, object]) -> Settings:
        """Refuses settings that would make it another solve."""
        earlier = Settings().updated(self.settings | {"max_time": None})
        settings = earlier.updated({"max_time": problem.solver.get("max_time")}).updated(given)
        for name, value in vars(earlier).items():
            if name not in _MAY_CHANGE and value != getattr(settings, name):
                was = f"no {name}" if value is None else f"{name} {value}"
                raise InputError(
                    f"this run was started with {was}; only {', '.join(_MAY_CHANGE)} can change on resuming"
                )
        return settings


def refuse_another_problem(problem: Problem, model_sha256: str, overrides: Mapping[str, str]) -> None:
    if model_sha256 != fingerprint(problem.text, problem.files):
        changed = "the model or one of its tables" if problem.files else "the model"
        raise InputError(f"{changed} has changed since this run was started, so it cannot be resumed")
    if overrides != dict(problem.overrides):
        options = " ".join(f"--set {name}={value}" for name, value in overrides.items())
        raise InputError(f"this run was started with {options or 'no --set'}, and must be resumed so")


def write_checkpoint(folder: Path, resumption: Resumption) -> None:
    content = stored(resumption)
    metadata = {"format": str(FORMAT), "engine": str(ENGINE_VERSION)}
    metadata |= {"record": content.text, "sha256": _checksum(content)}
    write_whole(folder, {CHECKPOINT: safetensors.torch.save(dict(content.tensors), metadata)})


def read_checkpoint(folder: Path) -> Resumption | None:
    """On the CPU. None if there is none that this engine wrote."""
    if not own_file(folder, CHECKPOINT).exists():
        return None
    with opened_checkpoint(folder) as (metadata, tensors):
        if metadata.get("engine") != str(ENGINE_VERSION):
            return None
        content = Stored(metadata["record"], tensors())
        if _checksum(content) != metadata["sha256"]:
            raise ValueError("it has changed since it was written")
        return restored(Resumption, content, torch.device("cpu"))


@contextmanager
def opened_checkpoint(folder: Path) -> Iterator[tuple[dict[str, str], Callable[[], dict[str, Tensor]]]]:
    """Its metadata, and a way to read its tensors. An error within the block counts as damage to the file."""
    advice = f"its {CHECKPOINT} cannot be resumed from, so solve again in a new folder"
    if (folder / RECORD).is_file():
        advice = f"delete its {CHECKPOINT} to resume from the stored solution"
    with reading(folder, advice), safetensors.safe_open(own_file(folder, CHECKPOINT), "pt") as file:
        refuse_if_newer(folder, int(file.metadata()["format"]))
        yield file.metadata(), lambda: {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def _checksum(content: Stored) -> str:
    """A changed number or name would be of the right type, and show only as a crash or another result."""
    return hashlib.sha256(content.text.encode() + safetensors.torch.save(dict(content.tensors))).hexdigest()

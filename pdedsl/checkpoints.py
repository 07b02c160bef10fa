"""The one file from which a solve is resumed, rewritten after every stage."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from pdedsl.engine.memory import Checkpoint
from pdedsl.engine.records import Stage
from pdedsl.engine.storage import Stored, restored, stored
from pdedsl.errors import InputError
from pdedsl.folders import CHECKPOINT, own_file, write_whole
from pdedsl.problem import Problem
from pdedsl.runs import FORMAT, fingerprint, reading, refuse_if_newer
from pdedsl.settings import Settings

_MAY_CHANGE = ("tol", "max_time", "stages", "device")


@dataclass(frozen=True)
class Resumption:
    model_sha256: str
    overrides: dict[str, str]
    settings: dict[str, Any]
    history: list[Stage]
    stage_samples: list[Tensor]
    state: Checkpoint

    def settings_for(self, problem: Problem, given: Mapping[str, object]) -> Settings:
        """Refuses another problem, and settings that would make it another solve."""
        if self.model_sha256 != fingerprint(problem.text, problem.files):
            changed = "the model or one of its tables" if problem.files else "the model"
            raise InputError(f"{changed} has changed since this run was started, so it cannot be resumed")
        if self.overrides != dict(problem.overrides):
            options = " ".join(f"--set {name}={value}" for name, value in self.overrides.items())
            raise InputError(f"this run was started with {options or 'no --set'}, and must be resumed so")
        earlier = Settings().updated(self.settings | {"max_time": None})
        settings = earlier.updated({"max_time": problem.solver.get("max_time")}).updated(given)
        for name, value in vars(earlier).items():
            if name not in _MAY_CHANGE and value != getattr(settings, name):
                was = f"no {name}" if value is None else f"{name} {value}"
                raise InputError(
                    f"this run was started with {was}; only {', '.join(_MAY_CHANGE)} can change on resuming"
                )
        return settings


def write_checkpoint(folder: Path, resumption: Resumption) -> None:
    content = stored(resumption)
    metadata = {"format": str(FORMAT), "record": content.text, "sha256": _checksum(content)}
    write_whole(folder, {CHECKPOINT: safetensors.torch.save(dict(content.tensors), metadata)})


def read_checkpoint(folder: Path) -> Resumption | None:
    """On the CPU."""
    if not (path := own_file(folder, CHECKPOINT)).exists():
        return None
    advice = f"its {CHECKPOINT} cannot be resumed from, so solve again in a new folder"
    with reading(folder, advice), safetensors.safe_open(path, "pt") as file:
        refuse_if_newer(folder, int(file.metadata()["format"]))
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        content = Stored(file.metadata()["record"], tensors)
        if _checksum(content) != file.metadata()["sha256"]:
            raise ValueError("it has changed since it was written")
        return restored(Resumption, content, torch.device("cpu"))


def _checksum(content: Stored) -> str:
    """A changed number or name would be of the right type, and show only as a crash or another result."""
    return hashlib.sha256(content.text.encode() + safetensors.torch.save(dict(content.tensors))).hexdigest()

"""Run folders: a solution as model text, JSON and safetensors. Opening one runs nothing that is stored in it."""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from pdedsl import language
from pdedsl.engine.network import Network
from pdedsl.engine.records import Stage
from pdedsl.errors import InputError
from pdedsl.report.accuracy import FieldError
from pdedsl.settings import Settings
from pdedsl.solution import Solution

FORMAT = 1
MODEL, RECORD, WEIGHTS, PICTURE = "model.pde", "run.json", "weights.safetensors", "solution.png"


def claim_folder(folder: Path) -> Path:
    """Makes the folder, or takes an empty one. An earlier run is never overwritten."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError
        # Made exclusively, so that of two solves that want one folder only one gets it.
        (folder / MODEL).touch(exist_ok=False)
    except FileExistsError:
        raise InputError(f"{folder} exists already and would be overwritten; choose a new folder") from None
    except OSError as error:
        raise InputError(f"cannot write a run to {folder}: {error.strerror}") from error
    return folder


def claim_numbered_folder(parent: Path, name: str) -> Path:
    parent.mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := parent / f"{name}-{number}").mkdir()
            return claim_folder(folder)
    raise AssertionError("unreachable")


def release_folder(folder: Path) -> None:
    """Gives back a claimed folder to which nothing was written."""
    with suppress(OSError):
        if not (folder / MODEL).stat().st_size:
            (folder / MODEL).unlink()
            folder.rmdir()


def to_json(record: Any) -> str:
    """Strict JSON, which has no word for a number that is not finite."""
    return json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=1)


def write_run(solution: Solution, folder: Path) -> Path:
    from pdedsl.report.picture import draw_solution  # matplotlib is slow to import, and `eval` does without

    problem, network = solution.problem, solution.network
    tensors = network.tensors() | {"samples": solution.samples}
    record = {
        "format": FORMAT,
        "versions": {package: version(package) for package in ("pdedsl", "torch", "sympy", "numpy", "lark")},
        "name": problem.name,
        "model_sha256": _fingerprint(problem.text),
        "overrides": dict(problem.overrides),
        "settings": asdict(solution.settings),
        "architecture": network.architecture(),
        "summary": solution.summary(),
        "history": [asdict(stage) for stage in solution.history],
    }
    (folder / MODEL).write_bytes(problem.text.encode())
    (folder / WEIGHTS).write_bytes(safetensors.torch.save({key: t.cpu().clone() for key, t in tensors.items()}))
    # The record goes after the weights: a folder that has it is a whole run.
    (folder / RECORD).write_text(to_json(record) + "\n", encoding="utf-8")
    draw_solution(solution).savefig(folder / PICTURE)
    return folder


def open_run(folder: str | PathLike[str]) -> Solution:
    """The stored solution, on the CPU."""
    folder = Path(folder)
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a finished run: it has no {RECORD}")
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{folder} has run format {record['format']} and needs a newer pdedsl to open it")
        return _solution_from(folder, record)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"the run in {folder} is damaged ({type(error).__name__}: {error})") from error


def _solution_from(folder: Path, record: dict[str, Any]) -> Solution:
    text = (folder / MODEL).read_bytes().decode()
    if _fingerprint(text) != record["model_sha256"]:
        raise InputError(f"{folder / MODEL} was changed after the solve, so the stored weights do not belong to it")
    tensors = safetensors.torch.load((folder / WEIGHTS).read_bytes())
    summary = _with_nan(record["summary"])
    return Solution(
        problem=language.parse(text, record["name"], record["overrides"], str(folder / MODEL)),
        settings=Settings().updated(record["settings"]),
        network=Network.restored(record["architecture"], tensors),
        samples=tensors["samples"],
        history=[Stage(**_with_nan(stage)) for stage in record["history"]],
        status=summary["status"],
        message=summary["message"],
        residual=summary["residual"],
        estimated_error=summary["estimated_error"],
        seconds=summary["seconds"],
        errors={name: FieldError(**_with_nan(error)) for name, error in summary.get("errors", {}).items()},
    )


def _fingerprint(text: str) -> str:
    """Blind to line ends, which version control may change."""
    return hashlib.sha256("\n".join(text.splitlines()).encode()).hexdigest()


def _with_nan(values: dict[str, Any]) -> dict[str, Any]:
    return {key: math.nan if value is None else value for key, value in values.items()}

"""Run folders: a solution as model text, JSON and safetensors. Opening one runs nothing that is stored in it."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from pdedsl import language
from pdedsl.engine.network import Network
from pdedsl.engine.records import Stage
from pdedsl.errors import InputError
from pdedsl.folders import write_whole
from pdedsl.report.accuracy import FieldError
from pdedsl.settings import Settings
from pdedsl.solution import Inferred, Solution

FORMAT = 2
MODEL, RECORD, WEIGHTS, CHECKPOINT = "model.pde", "run.json", "weights.safetensors", "checkpoint.safetensors"
REPORT = "report.html"


def to_json(record: Any) -> str:
    """Strict JSON, which has no word for a number that is not finite."""
    return json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=1)


def write_run(solution: Solution, folder: Path, interrupted: bool = False) -> None:
    from pdedsl.report.page import write_report  # matplotlib is slow to import, and `eval` does without

    problem, network = solution.problem, solution.network
    tensors = network.tensors() | {"samples": solution.samples}
    tensors |= {f"samples{index}": samples for index, samples in enumerate(solution.stage_samples)}
    record = {
        "format": FORMAT,
        "versions": dict(solution.versions),
        "name": problem.name,
        "model_sha256": fingerprint(problem.text, problem.files),
        "tables": list(problem.files),
        "overrides": dict(problem.overrides),
        "settings": asdict(solution.settings),
        "architecture": network.architecture(),
        "interrupted": interrupted,
        "summary": solution.summary(),
        "history": [asdict(stage) for stage in solution.history],
    }
    weights = safetensors.torch.save({key: tensor.cpu().contiguous().clone() for key, tensor in tensors.items()})
    files = {_table_name(index): content for index, content in enumerate(problem.files.values())}
    files |= {MODEL: problem.text.encode(), WEIGHTS: weights, RECORD: f"{to_json(record)}\n".encode()}
    write_whole(folder, files)
    write_report(solution, folder)


def is_finished(folder: Path) -> bool:
    """Whether the folder has a run that was not interrupted."""
    with reading(folder):
        return (folder / RECORD).is_file() and not _record_in(folder)["interrupted"]


def open_run(folder: str | PathLike[str]) -> Solution:
    """The stored solution, on the CPU."""
    folder = Path(folder)
    if not (folder / RECORD).is_file():
        cause = "`solve --resume` continues it" if (folder / CHECKPOINT).is_file() else f"it has no {RECORD}"
        raise InputError(f"{folder} is not a finished run: {cause}")
    with reading(folder):
        return _solution_from(folder, _record_in(folder))


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"the run in {folder} is damaged ({type(error).__name__}: {error})") from error


def refuse_if_newer(folder: Path, its_format: int) -> None:
    if its_format > FORMAT:
        raise InputError(f"{folder} has run format {its_format} and needs a newer pdedsl to open it")


def _record_in(folder: Path) -> dict[str, Any]:
    """In today's format."""
    record = json.loads((folder / RECORD).read_bytes())
    refuse_if_newer(folder, record["format"])
    if record["format"] == 1:
        record["architecture"]["skips"], record["interrupted"] = True, False
    return record


def _solution_from(folder: Path, record: dict[str, Any]) -> Solution:
    text = (folder / MODEL).read_bytes().decode()
    files = {name: (folder / _table_name(index)).read_bytes() for index, name in enumerate(record.get("tables", ()))}
    if fingerprint(text, files) != record["model_sha256"]:
        changed = f"{folder / MODEL}{' or a table beside it' * bool(files)}"
        raise InputError(f"{changed} was changed after the solve, so the stored weights do not belong to it")
    tensors = safetensors.torch.load((folder / WEIGHTS).read_bytes())
    summary = _with_nan(record["summary"])
    errors = _with_nan(summary.get("standard_errors", {}))
    return Solution(
        problem=language.parse(text, record["name"], record["overrides"], str(folder / MODEL), files),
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
        measures=_with_nan(summary.get("measures", {})),
        inferred={
            name: Inferred(value, errors[name]) for name, value in _with_nan(summary.get("inferred", {})).items()
        },
        noise=_with_nan(summary.get("noise", {})),
        stage_samples=[
            tensors[name] for index in range(len(record["history"])) if (name := f"samples{index}") in tensors
        ],
        versions=record["versions"],
    )


def fingerprint(text: str, files: Mapping[str, bytes]) -> str:
    """Of a model and its tables. Blind to line ends, which version control may change."""
    digest = hashlib.sha256("\n".join(text.splitlines()).encode())
    for content in files.values():
        digest.update(hashlib.sha256(b"\n".join(content.splitlines())).digest())
    return digest.hexdigest()


def _table_name(index: int) -> str:
    """Never the model's own name for it, which may lead out of the folder."""
    return f"table{index + 1}.csv"


def _with_nan(values: dict[str, Any]) -> dict[str, Any]:
    return {key: math.nan if value is None else value for key, value in values.items()}

"""Run folders: a solution as model text, JSON and safetensors. Opening one runs nothing that is stored in it.

The record says all that the trial function is and is fed. Settings and history are kept for information, and no value
depends on them.
"""

import hashlib
import json
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from pdedsl import language
from pdedsl.accuracy.exact import FieldError
from pdedsl.engine import Ansatz, Miss, Stage, evaluate, restored_ansatz
from pdedsl.errors import InputError
from pdedsl.lowering import lower_unknowns
from pdedsl.lowering.features import Features
from pdedsl.problem import Problem
from pdedsl.result import Inferred, Result
from pdedsl.settings import Settings
from pdedsl.storage import format2
from pdedsl.storage.features import as_data, from_data
from pdedsl.storage.folders import CHECKPOINT, drafts_for, move_all, own_file, write_whole
from pdedsl.support.shortage import shortage_reported

FORMAT = 3
MODEL, RECORD, WEIGHTS, REPORT = "model.pde", "run.json", "weights.safetensors", "report.html"
_STATUSES = ("converged", "budget", "failed")
_SIGNS_OF_DAMAGE = OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError


class Trained(NamedTuple):
    """The fields of a `Result` that training leaves behind, before any verdict."""

    settings: Settings
    other_settings: dict[str, Any]
    features: Features
    ansatz: Ansatz
    samples: Tensor
    history: list[Stage]
    stage_samples: list[Tensor]


def to_json(record: Any) -> str:
    """Strict JSON, which has no word for a number that is not finite."""
    return json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=1)


def write_run(solution: Result, folder: Path, interrupted: bool = False) -> None:
    problem, ansatz = solution.problem, solution.ansatz
    tensors = ansatz.tensors() | {"samples": solution.samples}
    tensors |= {f"samples{index}": samples for index, samples in enumerate(solution.stage_samples)}
    record = {
        "format": FORMAT,
        "versions": dict(solution.versions),
        "name": problem.name,
        "model_sha256": fingerprint(problem.text, problem.files),
        "tables": list(problem.files),
        "overrides": dict(problem.overrides),
        "settings": solution.recorded_settings(),
        "features": as_data(solution.features, problem),
        "architecture": ansatz.architecture(),
        "interrupted": interrupted,
        "summary": solution.summary(),
        "history": [asdict(stage) for stage in solution.history],
    }
    weights = safetensors.torch.save({key: tensor.cpu().contiguous().clone() for key, tensor in tensors.items()})
    files = {_table_name(index): content for index, content in enumerate(problem.files.values())}
    files |= {MODEL: problem.text.encode(), WEIGHTS: weights, RECORD: f"{to_json(record)}\n".encode()}
    write_whole(folder, files)
    _write_report(solution, folder)


def _write_report(solution: Result, folder: Path) -> None:
    from pdedsl.report.page import write_report

    with drafts_for(folder) as drafts:
        write_report(solution, drafts)
        move_all(drafts, folder)


def is_finished(folder: Path) -> bool:
    """Whether the folder has a run that was not interrupted."""
    with reading(folder):
        return (folder / RECORD).is_file() and not record_in(folder)["interrupted"]


def read_run(folder: Path) -> Result:
    if not (folder / RECORD).is_file():
        cause = "`solve --resume` continues it" if (folder / CHECKPOINT).is_file() else f"it has no {RECORD}"
        raise InputError(f"{folder} is not a finished run: {cause}")
    with reading(folder):
        return _solution_from(folder, record_in(folder))


@contextmanager
def reading(folder: Path, advice: str = "") -> Iterator[None]:
    try:
        with shortage_reported():  # which is no sign of damage
            yield
    except (*_SIGNS_OF_DAMAGE, SafetensorError) as error:
        cause = _printable(f"{type(error).__name__}: {error}")
        raise InputError(f"the run in {folder} is damaged ({cause}){advice and '; '}{advice}") from error


def refuse_if_newer(folder: Path, its_format: int) -> None:
    if its_format > FORMAT:
        raise InputError(f"{folder} has run format {its_format} and needs a newer pdedsl to open it")


def record_in(folder: Path) -> dict[str, Any]:
    record = json.loads(own_file(folder, RECORD).read_bytes())
    refuse_if_newer(folder, record["format"])
    if record["format"] not in (FORMAT, format2.FORMAT):
        raise InputError(f"{folder} has run format {record['format']}, which no release wrote; solve it again")
    return record


def upgraded(record: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """In today's format."""
    return format2.upgraded(record, problem) if record["format"] == format2.FORMAT else record


def weights_in(folder: Path) -> dict[str, Tensor]:
    return safetensors.torch.load(own_file(folder, WEIGHTS).read_bytes())


def trained_from(problem: Problem, record: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Trained:
    features, ansatz = from_data(record["features"], problem), restored_ansatz(record["architecture"], tensors)
    if unused := [name for name in tensors if name not in ansatz.tensors() and not name.startswith("samples")]:
        raise ValueError(f"the architecture leaves out {unused[0]!r}")
    # One that does not suit the model fails here, and not in use.
    if len(features.axes) + len(features.extra) != ansatz.feature_count:
        raise ValueError("the weights do not take these features")
    evaluate(lower_unknowns(problem, features), ansatz, tensors["samples"][:1].to(ansatz.scale))
    known = [each.name for each in fields(Stage)]
    history = [Stage(**{name: _number(stage[name]) for name in known if name in stage}) for stage in record["history"]]
    stage_samples = [tensors[name] for index in range(len(history)) if (name := f"samples{index}") in tensors]
    return Trained(*_settings_from(record["settings"]), features, ansatz, tensors["samples"], history, stage_samples)


def _settings_from(recorded: Mapping[str, object]) -> tuple[Settings, dict[str, Any]]:
    """Those that this release has, and the others."""
    settings, others = Settings(), {}
    for name, value in recorded.items():
        try:
            settings = settings.updated({name: value})
        except InputError:
            others[name] = value
    return settings, others


def _solution_from(folder: Path, record: dict[str, Any]) -> Result:
    problem, summary = _problem_from(folder, record), record["summary"]
    if summary["status"] not in _STATUSES:
        raise ValueError(f"{summary['status']!r} is no status")
    values, errors = _numbers(summary.get("inferred", {})), _numbers(summary.get("standard_errors", {}))
    return Result(
        problem=problem,
        **trained_from(problem, upgraded(record, problem), weights_in(folder))._asdict(),
        status=summary["status"],
        message=_printable(summary["message"]),
        residual=_number(summary["residual"]),
        estimated_error=_number(summary["estimated_error"]),
        seconds=_number(summary["seconds"]),
        errors={name: FieldError(**_numbers(error)) for name, error in summary.get("errors", {}).items()},
        measures=_numbers(summary.get("measures", {})),
        _inferred={name: Inferred(value, errors[name]) for name, value in values.items()},
        noise=_numbers(summary.get("noise", {})),
        misses={
            _printable(label): Miss(_number(miss["size"]), _number(miss["relative"]), _printable(miss["place"]))
            for label, miss in summary.get("misses", {}).items()
        },
        versions={package: _printable(version) for package, version in record["versions"].items()},
    )


def _problem_from(folder: Path, record: dict[str, Any]) -> Problem:
    text = own_file(folder, MODEL).read_bytes().decode()
    files = {name: own_file(folder, _table_name(index)).read_bytes() for index, name in enumerate(record["tables"])}
    if fingerprint(text, files) != record["model_sha256"]:
        changed = f"{folder / MODEL}{' or a table beside it' * bool(files)}"
        raise InputError(f"{changed} was changed after the solve, so the stored weights do not belong to it")
    name = _printable(record["name"])
    return language.parse(text, name, record["overrides"], str(folder / MODEL), files, solved=True)


def fingerprint(text: str, files: Mapping[str, bytes]) -> str:
    """Of a model and its tables. Blind to line ends, which version control may change."""
    digest = hashlib.sha256("\n".join(text.splitlines()).encode())
    for content in files.values():
        digest.update(hashlib.sha256(b"\n".join(content.splitlines())).digest())
    return digest.hexdigest()


def _table_name(index: int) -> str:
    """Never the model's own name for it, which may lead out of the folder."""
    return f"table{index + 1}.csv"


def _number(value: object) -> Any:
    if value is None:
        return math.nan
    if not isinstance(value, int | float) or abs(value) > sys.float_info.max:
        raise ValueError(f"{value!r:.40} is not a number")
    return value


def _numbers(values: dict[str, object]) -> dict[str, Any]:
    return {key: _number(value) for key, value in values.items()}


def _printable(text: object) -> str:
    """Without the control characters that a terminal would obey."""
    if not isinstance(text, str):
        raise TypeError(f"{text!r} is not text")
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)

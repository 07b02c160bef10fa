"""What a comparison keeps of each solve, and how that is summed up over the seeds."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from pdedsl.bench.plan import Case, Run
from pdedsl.engine import Stage
from pdedsl.report.leading import leading_history
from pdedsl.solution import Solution

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Result:
    case: Case
    sampler: str
    seed: int
    status: str
    message: str
    # By column: `error` and `stated`, `stated_2`, ... where the model has them, then `estimate`, `seconds`, `steps`
    # and `most_points`. An error that is not a number is infinite, so that it counts as the worst and not as missing.
    figures: Mapping[str, float]
    measures: Mapping[str, str]  # the label of each `stated` column
    history: Sequence[Stage]
    device: str
    folder: Path


class Spread(NamedTuple):
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Row:
    """One sampler on one case."""

    case: Case
    sampler: str
    results: Sequence[Result]  # one for each seed

    @property
    def failed(self) -> int:
        return sum(result.status == "failed" for result in self.results)

    @property
    def measures(self) -> Mapping[str, str]:
        return self.results[0].measures

    def spread(self, figure: str) -> Spread | None:
        values = [result.figures[figure] for result in self.results if figure in result.figures]
        return Spread(median(values), min(values), max(values)) if values else None


def result_of(run: Run, solution: Solution, folder: Path) -> Result:
    labels = {f"stated_{index}" if index > 1 else "stated": label for index, label in enumerate(solution.measures, 1)}
    fields = [_worst_if_nan(error.relative_l2) for error in solution.errors.values()]
    figures = {
        **({"error": max(fields)} if fields else {}),
        **{column: _worst_if_nan(solution.measures[label]) for column, label in labels.items()},
        "estimate": _worst_if_nan(solution.estimated_error),
        "seconds": solution.seconds,
        "steps": max((stage.steps for stage in solution.history), default=0),
        "most_points": max((stage.points for stage in solution.history), default=0),
    }
    return Result(
        case=run.case,
        sampler=run.sampler,
        seed=run.seed,
        status=solution.status,
        message=solution.message,
        figures=figures,
        measures=labels,
        history=leading_history(solution),
        device=solution.settings.device,
        folder=folder,
    )


def rows_of(results: Iterable[Result]) -> list[Row]:
    groups = grouped(results, lambda result: (result.case, result.sampler))
    return [Row(case, sampler, seeds) for (case, sampler), seeds in groups.items()]


def error_columns(rows: Sequence[Row]) -> list[str]:
    """Those that any of the rows has."""
    known = any(row.spread("error") for row in rows)
    return [*["error"] * known, *dict.fromkeys(column for row in rows for column in row.measures), "estimate"]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _worst_if_nan(error: float) -> float:
    return math.inf if math.isnan(error) else error

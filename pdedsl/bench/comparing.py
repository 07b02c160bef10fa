"""The driver of a comparison: plan the runs, solve those that are not finished, and write the tables and plots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from pathlib import Path

import torch.distributed

from pdedsl.bench.plan import SAMPLERS, SEEDS, Model, Run, plan_runs
from pdedsl.bench.plots import write_plots
from pdedsl.bench.results import Result, Row, result_of, rows_of
from pdedsl.bench.tables import as_text, write_tables
from pdedsl.engine import ALONE, Ranks, device_named
from pdedsl.errors import InputError
from pdedsl.solution import Solution, open_run
from pdedsl.solving import refuse_idle_unknowns, solve
from pdedsl.storage.runs import is_finished

SOLVES, PLOTS = "solves", "plots"
_LONGEST_WAIT = timedelta(days=30)


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[Row]
    unfinished: int  # runs that an interruption left out of the rows

    def __str__(self) -> str:
        return as_text(self.rows) if self.rows else ""


def compare(
    models: Sequence[Model],
    out: str | PathLike[str],
    *,
    samplers: Sequence[str] = SAMPLERS,
    seeds: Sequence[int] = SEEDS,
    points: Sequence[int | None] = (None,),
    constants: Mapping[str, Sequence[object]] | None = None,
    distributed: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    interrupted: Callable[[], bool] = lambda: False,
    **settings: object,
) -> Comparison:
    """Solves every combination that `out` does not hold yet, and writes the tables and plots there.

    A model is a file, a bundled name or a `Problem`. Other keywords are settings for every solve. `progress` is given
    a line of text as each run starts and ends. Once `interrupted` returns true, the finished runs are summed up.
    With `distributed`, all ranks of torch's process group must make this call, and each solves a share of the runs.
    """
    out, ranks = Path(out), Ranks.of_process_group() if distributed else ALONE
    runs = plan_runs(models, samplers, seeds, points, constants or {}, settings)
    _refuse_what_would_fail_later(runs, ranks)
    if ranks.leads:
        for warning in dict.fromkeys(warning for run in runs for warning in run.problem.warnings):
            progress(warning)
    (out / SOLVES).mkdir(parents=True, exist_ok=True)

    # The default group gives up after half an hour, and one rank may finish hours before another.
    patient = torch.distributed.new_group(backend="gloo", timeout=_LONGEST_WAIT) if distributed else None
    stored, share = _divide(runs, out, ranks)
    if stored:
        progress(f"{len(stored)} of {len(runs)} runs are finished already")
    if outdated := _count_outdated([runs[index] for index in share], out):
        progress(f"{outdated} of {len(runs)} runs are from another version of pdedsl, and are solved again")
    results = {index: _result(runs[index], open_run(_folder(runs[index], out))) for index in stored}
    for index in share:
        if interrupted():
            break
        run, folder = runs[index], _folder(runs[index], out)
        progress(heading := f"[{index + 1}/{len(runs)}] {run}")
        solution = solve(run.problem, out=folder, resume=True, interrupted=interrupted, **run.settings)
        if is_finished(folder):
            results[index] = _result(run, solution)
            progress(f"{heading}: {_outcome(results[index])}")
    if distributed:
        torch.distributed.barrier(patient)
        torch.distributed.destroy_process_group(patient)

    gathered = {index: result for part in ranks.gather(results) for index, result in part.items()}
    rows = rows_of(gathered[index] for index in sorted(gathered))
    if ranks.leads and rows:
        write_tables(rows, out)
        write_plots(rows, out / PLOTS)
    return Comparison(rows, len(runs) - len(gathered))


def _refuse_what_would_fail_later(runs: Sequence[Run], ranks: Ranks) -> None:
    for run in runs:
        refuse_idle_unknowns(run.problem)
        device_named(run.settings_in_force.device, run.settings_in_force.dtype)
    if len(set(ranks.gather(tuple(run.folder_name for run in runs)))) > 1:
        raise InputError("the ranks differ in models, settings or version of pdedsl; all need the same files")


def _divide(runs: Sequence[Run], out: Path, ranks: Ranks) -> tuple[list[int], list[int]]:
    """Which runs this rank is to read, and which to solve. Each rank may have a disk of its own."""
    seen = ranks.gather({index for index, run in enumerate(runs) if is_finished(_folder(run, out))})
    stored = seen[ranks.index].difference(*seen[: ranks.index])
    pending = sorted(set(range(len(runs))).difference(*seen))
    return sorted(stored), pending[ranks.index :: ranks.count]


def _count_outdated(pending: Sequence[Run], out: Path) -> int:
    names = {path.name for path in (out / SOLVES).iterdir()}
    stems = names | {name.rpartition("-")[0] for name in names}
    return sum(run.stem in stems and run.folder_name not in names for run in pending)


def _folder(run: Run, out: Path) -> Path:
    return out / SOLVES / run.folder_name


def _result(run: Run, solution: Solution) -> Result:
    return result_of(run, solution, Path(SOLVES, run.folder_name))


def _outcome(result: Result) -> str:
    column = "error" if "error" in result.figures else "estimate"
    return f"{result.status}, {column} {result.figures[column]:.1e}, {result.figures['seconds']:.1f} s"

"""`pdedsl solve`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pdedsl
from pdedsl.cli.shared import FAILED, INTERRUPTED, Model, Overrides, load_model, stop_request, with_setting_options
from pdedsl.settings import Settings

if TYPE_CHECKING:
    from pdedsl.engine.records import Stage


@with_setting_options()
def command(
    model: Model,
    out: Annotated[Path | None, typer.Option(help="The run folder. [default: runs/<model>-<n>]")] = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    **settings: Any,
) -> None:
    """Solve a model, write a run folder and print the errors. Sizes that are not given are chosen for you."""
    Settings().updated(settings)  # a bad value is refused before the slow imports
    problem = load_model(model, overrides)

    from pdedsl import runs

    folder = runs.claim_folder(out) if out else runs.claim_numbered_folder(Path("runs"), problem.name)
    try:
        with stop_request() as interrupted:
            solution = pdedsl.solve(problem, progress=_print_stage, interrupted=interrupted, **settings)
            runs.write_run(solution, folder)
    finally:
        runs.release_folder(folder)
    if as_json:
        print(runs.to_json(solution.summary() | {"run": str(folder)}))
    else:
        _print_result(solution, folder, folder / runs.PICTURE)
    if solution.status == "failed":
        print(f"failed: {solution.message}", file=sys.stderr)
    raise typer.Exit(INTERRUPTED if interrupted() else FAILED if solution.status == "failed" else 0)


def _print_stage(stage: "Stage") -> None:
    line = (
        f"stage {stage.index:3}  residual {stage.residual:.1e}  {stage.seconds:5.1f} s  "
        f"{stage.steps:5} steps  {stage.weights:5} weights  {stage.points:6} points"
    )
    print(line, file=sys.stderr, flush=True)


def _print_result(solution: "pdedsl.Solution", folder: Path, picture: Path) -> None:
    reason = "" if solution.status == "failed" else f": {solution.message}"
    print(f"status {solution.status}, after {solution.seconds:.1f} s{reason}")
    print(f"estimated relative L2 error {solution.estimated_error:.1e}, relative residual {solution.residual:.1e}")
    for name, error in solution.errors.items():
        print(
            f"{name}: relative L2 error {error.relative_l2:.2e} ± {error.standard_error:.0e}, "
            f"maximum error {error.max:.1e}"
        )
    print(f"run {folder}\npicture {picture}")

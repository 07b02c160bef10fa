"""`pdedsl solve`"""

import math
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pdedsl
from pdedsl.cli.shared import FAILED, INTERRUPTED, Model, Overrides, load_model, stop_request, with_setting_options
from pdedsl.settings import Settings
from pdedsl.support.shortage import OutOfMemory

if TYPE_CHECKING:
    from pdedsl.engine import Stage


@with_setting_options()
def command(
    model: Model,
    out: Annotated[Path | None, typer.Option(help="The run folder. [default: runs/<model>-<n>]")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out from its last stage.")] = False,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    **settings: Any,
) -> None:
    """Solve a model, write a run folder and print the errors. Sizes that are not given are chosen for you."""
    Settings().updated(settings)  # a bad value is refused before the slow imports
    problem = load_model(model, overrides)

    from pdedsl.engine import launched_ranks
    from pdedsl.storage import folders, resuming, runs

    with launched_ranks() as ranks, stop_request() as interrupted:
        folder = out if out or resume else ranks.led(lambda: folders.numbered_folder(Path("runs"), problem.name))
        progress = _print_stage if ranks.leads else lambda stage: None
        if resume and out and ranks.leads and not os.path.exists(out / resuming.file_to_resume_from(out)):
            print(f"note: {out} has no checkpoint yet, so there is nothing to continue", file=sys.stderr)
        try:
            solution = pdedsl.solve(
                problem,
                out=folder,
                resume=resume,
                allow_failed=True,
                distributed=ranks.count > 1,
                progress=progress,
                interrupted=interrupted,
                **settings,
            )
        except (OSError, OutOfMemory) as error:
            if isinstance(error, ConnectionError) or not (folder and os.path.exists(folder / folders.CHECKPOINT)):
                raise
            cause = f"cannot write to {folder}: {error.strerror}" if isinstance(error, OSError) else error
            raise pdedsl.InputError(
                f"{cause}; the last checkpoint is whole, "
                f"and --out {shlex.quote(str(folder))} --resume continues from there"
            ) from error
        finally:
            if folder and not out:
                with suppress(OSError):
                    folder.rmdir()  # only if nothing was written
    if not (folder and ranks.leads):
        return
    if as_json:
        print(runs.to_json(solution.summary() | {"run": str(folder)}))
    else:
        _print_result(solution, folder, folder / runs.REPORT)
    if solution.status == "failed":
        print(f"failed: {solution.message}", file=sys.stderr)
    raise typer.Exit(INTERRUPTED if interrupted() else FAILED if solution.status == "failed" else 0)


def _print_stage(stage: "Stage") -> None:
    line = (
        f"stage {stage.index:3}  residual {stage.residual:.1e}  {stage.seconds:5.1f} s  "
        f"{stage.steps:5} steps  {stage.weights:5} weights  {stage.points:6} points"
    )
    line += f"  estimated error {stage.estimate:.1e}" * (stage.estimate < math.inf)
    line += f"  at time {stage.time:.4g}" * math.isfinite(stage.time)
    line += f", about {stage.seconds_left:.0f} s to go" * math.isfinite(stage.seconds_left)
    print(line, file=sys.stderr, flush=True)


def _print_result(solution: "pdedsl.Solution", folder: Path, report: Path) -> None:
    reason = "" if solution.status == "failed" else f": {solution.message}"
    print(f"status {solution.status}, after {solution.seconds:.1f} s{reason}")
    print(f"ansatz {solution.describe_ansatz()}")
    print(f"estimated relative L2 error {solution.estimated_error:.1e}, relative residual {solution.residual:.1e}")
    for name, error in solution.errors.items():
        spread = "" if name in solution.inferred else f" ± {error.standard_error:.0e}"
        print(f"{name}: relative L2 error {error.relative_l2:.2e}{spread}, maximum error {error.max:.1e}")
    for label, value in solution.measures.items():
        print(f"{label}: {value:.2e}")
    if solution.misses:
        label, miss = max(solution.misses.items(), key=lambda item: item[1].relative)
        print(f"worst miss of a condition {miss.size:.1e}, at {miss.place}, in {label}")
    for name, found in solution.inferred.items():
        print(f"{name} = {found}")
    for label, noise in solution.noise.items():
        print(f"noise {noise:.2g} in {label}")
    print(f"run {folder}\nreport {report}")

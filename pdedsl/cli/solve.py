"""`pdedsl solve`"""

import inspect
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pdedsl
from pdedsl.cli.shared import FAILED, INTERRUPTED, Model, Overrides, load_model
from pdedsl.settings import OPTIONS, Settings

if TYPE_CHECKING:
    from pdedsl.engine.records import Stage


def _with_setting_options(function: Any) -> Any:
    """Shows Typer one option for each setting in place of `**settings`."""
    parameters = list(inspect.signature(function).parameters.values())[:-1]
    for name, option in OPTIONS.items():
        default = getattr(Settings(), name)
        text = option.help if default is None else f"{option.help} [default: {default}]"
        annotation = Annotated[option.kind | None, typer.Option(help=text, metavar="|".join(option.choices) or None)]  # type: ignore[name-defined]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


@_with_setting_options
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
        with _stop_request() as interrupted:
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


@contextmanager
def _stop_request() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C or SIGTERM asks the solve to stop and keep its work; a second one ends it at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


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

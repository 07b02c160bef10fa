"""`pdedsl eval`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import pdedsl
from pdedsl.cli.shared import FAILED
from pdedsl.errors import InputError

if TYPE_CHECKING:
    from pdedsl.solution import Solution

Run = Annotated[Path, typer.Argument(help="A run folder.", show_default=False)]


def command(
    run: Run,
    at: Annotated[Path | None, typer.Option(help="A table with a column for each coordinate.")] = None,
    grid: Annotated[
        str | None, typer.Option(metavar="N[,N...]", help="Points along every axis, or along each: 200,100.")
    ] = None,
    fix: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Hold an input still: t=1, or x3..x10=0; may be repeated."),
    ] = None,
    expr: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="An expression, such as u_x; may be repeated. [default: the unknowns]"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .npz or .vtu file to write. [default: CSV on standard output]")
    ] = None,
) -> None:
    """Evaluate a stored solution on a grid or at the points of a table."""
    from pdedsl.storage.export.files import check_target
    from pdedsl.storage.export.formats import WRITERS, print_csv, write_values
    from pdedsl.storage.export.values import evaluate

    if out:
        check_target(out, WRITERS)
    if out and at and out.exists() and at.exists() and out.samefile(at):
        raise InputError(f"--out would overwrite the points in {at}; choose another file")
    solution = pdedsl.open_run(run, allow_failed=True)
    values = evaluate(solution, expr or (), at, grid, fix or ())
    if out:
        write_values(values, out)
    else:
        print_csv(values, sys.stdout)
    if outside := values.inside.size - values.inside.sum():
        print(f"{outside} of {values.inside.size} points lie outside the domain, and have no values", file=sys.stderr)
    exit_if_failed(solution)


def exit_if_failed(solution: "Solution") -> None:
    """Once the output is written, which may help to find the cause."""
    if solution.status == "failed":
        print(f"failed: this run's values must not be used: {solution.message}", file=sys.stderr)
        raise typer.Exit(FAILED)

"""`pdedsl eval`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import pdedsl
from pdedsl.errors import InputError


def command(
    run: Annotated[Path, typer.Argument(help="A run folder.", show_default=False)],
    at: Annotated[Path, typer.Option(help="A table with a column for each coordinate.", show_default=False)],
    expr: Annotated[
        list[str] | None, typer.Option(help="An expression, such as u_x; may be repeated. [default: the unknowns]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv file to write. [default: standard output]")] = None,
) -> None:
    """Evaluate a stored solution at the points of a table."""
    import numpy as np

    from pdedsl.regions import in_domain
    from pdedsl.tables import read_columns, write_columns

    if out and out.suffix.lower() != ".csv":
        raise InputError(f"only .csv can be written so far, not {out.name}")
    if out and out.exists() and at.exists() and out.samefile(at):
        raise InputError(f"--out would overwrite the points in {at}; choose another file")
    solution = pdedsl.open_run(run)
    if solution.status == "failed":
        print(f"warning: this run failed, and its values must not be used: {solution.message}", file=sys.stderr)
    names = [symbol.name for symbol in solution.problem.inputs]
    points = read_columns(at, names)
    columns = [points]
    for text in expr or solution.problem.unknowns:
        columns.append(values := solution.evaluate(text, points))
        names += [text] if values.ndim == 1 else [f"{text}[{i + 1}]" for i in range(values.shape[1])]
    if outside := np.count_nonzero(~in_domain(solution.problem, points)):
        print(f"{outside} of {len(points)} points lie outside the domain; their cells are empty", file=sys.stderr)
    if out:
        with out.open("w", encoding="utf-8", newline="") as file:
            write_columns(file, names, np.column_stack(columns))
    else:
        write_columns(sys.stdout, names, np.column_stack(columns))

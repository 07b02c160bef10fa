"""`pdedsl export`"""

from pathlib import Path
from typing import Annotated

import typer

import pdedsl
from pdedsl.cli.evaluate import Run, exit_if_failed


def command(
    run: Run,
    expr: Annotated[
        str | None, typer.Option(help="An expression, such as grad(u) or [u, u_x]. [default: the unknowns]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The .pt2 file to write. [default: <run's name>.pt2]")] = None,
) -> None:
    """Write a torch.export program that evaluates a stored solution without pdedsl."""
    from pdedsl.storage.export.files import check_target
    from pdedsl.storage.export.places import listed
    from pdedsl.storage.export.program import write_program

    out = out or Path(f"{run.resolve().name}.pt2")
    check_target(out, [".pt2"])
    solution = pdedsl.open_run(run, allow_failed=True)
    write_program(solution, out, expr)
    inputs = range(len(solution.problem.inputs))
    print(f"wrote {out}; use it as torch.export.load({str(out)!r}).module()(points)")
    print(f"points is (n, {len(inputs)}), with columns {listed(solution.problem, inputs)}; NaN outside the domain")
    exit_if_failed(solution)

"""The command line: arguments in, text out. Heavy libraries are imported by the commands that need them."""

import io
import os
import sys

import typer

from pdedsl.cli import bench, evaluate, export, inspect, solve, verify
from pdedsl.cli.shared import BAD_INPUT
from pdedsl.errors import InputError

app = typer.Typer(
    help="Solve a PDE, written as a short .pde file, by Deep Adaptive Sampling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("solve")(solve.command)
app.command("check")(inspect.check)
app.command("show")(inspect.show)
app.command("verify")(verify.command)
app.command("eval")(evaluate.command)
app.command("export")(export.command)
app.command("bench")(bench.command)
app.command("models")(inspect.models)


def main() -> None:
    # Threads that spin for long between operations make a solve ten times slower once its cores are shared.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Greek name must not crash a narrow terminal
    try:
        app(prog_name="pdedsl")
    except InputError as error:
        print(error.for_terminal(), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except OSError as error:
        print(f"error: {error.strerror}" + (f": {error.filename}" if error.filename else ""), file=sys.stderr)
        sys.exit(BAD_INPUT)

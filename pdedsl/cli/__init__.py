"""The command line: arguments in, text out. Heavy libraries are imported by the commands that need them."""

import atexit
import gc
import os
import sys

import typer

from pdedsl.cli import bench, evaluate, export, inspect, solve, verify
from pdedsl.cli.shared import BAD_INPUT
from pdedsl.cli.streams import lasting_streams, notes_shown
from pdedsl.errors import InputError
from pdedsl.support.shortage import shortage_reported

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
    # The libraries' many lasting objects would be searched for garbage over and over, and again on exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with lasting_streams(), notes_shown():
        try:
            _run()
        except InputError as error:
            print(error.for_terminal(), file=sys.stderr)
            sys.exit(BAD_INPUT)
        except OSError as error:
            print(f"error: {error.strerror}" + (f": {error.filename}" if error.filename else ""), file=sys.stderr)
            sys.exit(BAD_INPUT)


def _run() -> None:
    try:
        with shortage_reported():
            app(prog_name="pdedsl")
    finally:
        sys.stdout.flush()  # while a fault can still be reported

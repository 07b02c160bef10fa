"""Arguments, exit codes and model loading that several commands share."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import pdedsl
from pdedsl.errors import InputError

if TYPE_CHECKING:
    from pdedsl.problem import Problem

BAD_INPUT, FAILED, INTERRUPTED = 2, 3, 130

Model = Annotated[str, typer.Argument(help="A .pde file, or the name of a bundled model.", show_default=False)]
Models = Annotated[list[str], typer.Argument(help=".pde files, or names of bundled models.", show_default=False)]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a constant; may be repeated.")
]


def load_model(model: str, overrides: list[str] | None) -> "Problem":
    """Loads the model and prints its warnings."""
    constants = {}
    for override in overrides or ():
        name, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, such as d=20, not `{override}`")
        constants[name.strip()] = value
    problem = pdedsl.load(model, **constants)
    for warning in problem.warnings:
        print(warning, file=sys.stderr)
    return problem

"""The commands that look at models without solving them."""

import sys
from typing import Annotated

import typer

from pdedsl.cli.shared import BAD_INPUT, Model, Models, Overrides, load_model
from pdedsl.errors import InputError
from pdedsl.support.resources import bundled_models


def check(models: Models, overrides: Overrides = None) -> None:
    """Report every fault that can be found without training."""
    refused = False
    for model in models:
        try:
            load_model(model, overrides)
            print(f"{model}: ok")
        except InputError as error:
            print(error.for_terminal(), file=sys.stderr)
            refused = True
    if refused:
        raise typer.Exit(BAD_INPUT)


def show(
    model: Model,
    overrides: Overrides = None,
    code: Annotated[bool, typer.Option("--code", help="Print the generated torch module.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print the equations as LaTeX.")] = False,
) -> None:
    """Print the problem as understood, with derived source terms."""
    from pdedsl.language import to_latex, to_text

    if code and latex:
        raise InputError("give either --code or --latex")
    problem = load_model(model, overrides)
    if code:
        from pdedsl.lowering import lower

        print(lower(problem).source, end="")
    else:
        print((to_latex if latex else to_text)(problem).rstrip("\n"))


def models() -> None:
    """List the bundled models, which any command takes by name."""
    paths = bundled_models()
    for name, path in paths.items():
        title = path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        print(f"{name:{max(map(len, paths))}}  {title}")

"""Arguments, exit codes and model loading that several commands share."""

import inspect
import signal
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pdedsl
from pdedsl.errors import InputError
from pdedsl.settings import OPTIONS, Settings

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


def with_setting_options(*, without: Collection[str] = ()) -> Callable[[Any], Any]:
    """Shows Typer one option for each setting in place of a command's `**settings`."""

    def decorate(command: Any) -> Any:
        parameters = list(inspect.signature(command).parameters.values())[:-1]
        parameters += [_setting_parameter(name) for name in OPTIONS if name not in without]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _setting_parameter(name: str) -> inspect.Parameter:
    option, default = OPTIONS[name], getattr(Settings(), name)
    text = option.help if default is None else f"{option.help} [default: {default}]"
    annotation = Annotated[option.kind | None, typer.Option(help=text, metavar="|".join(option.choices) or None)]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


@contextmanager
def stop_request() -> Iterator[Callable[[], bool]]:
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

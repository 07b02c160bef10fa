"""`pdedsl bench`"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import pdedsl
from pdedsl.bench.plan import MOST_RUNS, SAMPLERS, SEEDS, SWEPT
from pdedsl.cli.shared import INTERRUPTED, Models, stop_request, with_setting_options
from pdedsl.cli.streams import print_line
from pdedsl.errors import InputError
from pdedsl.settings import OPTIONS

_SAMPLER_HELP = f"Any of {', '.join(OPTIONS['sampler'].choices)}. [default: {','.join(SAMPLERS)}]"


@with_setting_options(without=SWEPT)
def command(
    models: Models,
    out: Annotated[Path, typer.Option(help="The folder for the tables, plots and runs.")] = Path("runs/bench"),
    sampler: Annotated[list[str] | None, typer.Option(metavar="LIST", help=_SAMPLER_HELP)] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, max=MOST_RUNS, help=f"How many seeds, from 0. [default: {len(SEEDS)}]")
    ] = None,
    seed: Annotated[list[str] | None, typer.Option(metavar="LIST", help="The seeds themselves.")] = None,
    points: Annotated[list[str] | None, typer.Option(metavar="LIST", help=OPTIONS["points"].help)] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=LIST", help="Values of a constant, such as d=4,6,8.")
    ] = None,
    **settings: Any,
) -> None:
    """Compare samplers: solve every combination, and write tables and plots. Finished runs are not repeated.

    A LIST has commas between its values, or repeats the option. The other settings hold for every run.
    """
    if seed and seeds:
        raise InputError("give either --seeds, a count, or --seed, a list")
    lists: dict[str, Any] = {
        "samplers": _split(sampler),
        "seeds": range(seeds) if seeds else _whole_numbers("--seed", seed),
        "points": _whole_numbers("--points", points),
        "constants": _constants(overrides),
    }
    given = {name: values for name, values in lists.items() if values}

    from pdedsl.engine import launched_ranks

    with launched_ranks() as ranks, stop_request() as interrupted:
        comparison = pdedsl.compare(
            models, out, distributed=ranks.count > 1, progress=print_line, interrupted=interrupted, **given, **settings
        )
    if ranks.leads and comparison.rows:
        print(f"{comparison}\ntables and plots in {out}")
    if ranks.leads and comparison.unfinished:
        print_line(f"stopped with {comparison.unfinished} of the runs unfinished; the same command continues")
    raise typer.Exit(INTERRUPTED if comparison.unfinished else 0)


def _split(options: Sequence[str] | None) -> list[str]:
    """At the commas that are outside brackets, so that `max(1, 2)` is one value."""
    values: list[str] = []
    for option in options or ():
        depth = 0
        for piece in option.split(","):
            values.append(f"{values.pop()},{piece}" if depth > 0 else piece)
            depth += len(re.findall(r"[(\[]", piece)) - len(re.findall(r"[)\]]", piece))
    return [value.strip() for value in values]


def _whole_numbers(option: str, texts: Sequence[str] | None) -> list[int]:
    try:
        return [int(text) for text in _split(texts)]
    except ValueError:
        raise InputError(f"{option} needs whole numbers with commas between, not `{','.join(texts or ())}`") from None


def _constants(overrides: Sequence[str] | None) -> dict[str, list[str]]:
    constants: dict[str, list[str]] = {}
    for override in overrides or ():
        name, equals, values = override.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUES, such as d=4,6,8, not `{override}`")
        constants.setdefault(name.strip(), []).extend(_split([values]))
    return constants

"""`pdedsl verify`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from pdedsl.cli.shared import BAD_INPUT, FAILED, Models, Overrides, load_model
from pdedsl.errors import InputError

if TYPE_CHECKING:
    from pdedsl.problem import Problem


def command(
    models: Models,
    overrides: Overrides = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Chooses the random fields and points.")] = 0,
    examples: Annotated[int, typer.Option(min=1, help="Random fields for each term; networks are fewer.")] = 20,
) -> None:
    """Test a model's generated residuals against an independent evaluation, on random fields and points."""
    code = 0
    for model in models:
        try:
            if not _passes(model, load_model(model, overrides), seed, examples):
                code = FAILED
        except InputError as error:
            print(error.for_terminal(), file=sys.stderr)
            code = code or BAD_INPUT
    raise typer.Exit(code)


def _passes(model: str, problem: "Problem", seed: int, examples: int) -> bool:
    from pdedsl.testing import verify

    statuses = []
    with _temporary_caches():
        for term, outcomes in groupby(verify(problem, seed=seed, examples=examples), lambda outcome: outcome.term):
            print(term)
            for outcome in outcomes:
                print(f"  {outcome}", flush=True)
                statuses.append(outcome.status)
    counts = (f"{statuses.count(status)} {status}" for status in ("ok", "skipped", "failed") if status in statuses)
    print(f"{model}: {', '.join(counts)}")
    return "failed" not in statuses


@contextmanager
def _temporary_caches() -> Iterator[None]:
    """Even without a database, Hypothesis would leave a folder in the working directory."""
    from hypothesis.configuration import set_hypothesis_home_dir

    with TemporaryDirectory() as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)

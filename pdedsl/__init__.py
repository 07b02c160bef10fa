"""Write a PDE as a short text file and solve it by Deep Adaptive Sampling.

SymPy and torch take seconds to import, so each is loaded only by the first call that needs it.
"""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from pdedsl.errors import FailedSolutionError, InputError
from pdedsl.settings import Settings

if TYPE_CHECKING:
    from pdedsl.bench.comparing import compare
    from pdedsl.problem import Problem
    from pdedsl.residuals import Residuals
    from pdedsl.solution import Solution, open_run
    from pdedsl.solving import solve

__all__ = [
    "FailedSolutionError",
    "InputError",
    "Problem",
    "Residuals",
    "Settings",
    "Solution",
    "compare",
    "load",
    "open_run",
    "parse",
    "solve",
]

_HOMES = {
    "Problem": "problem",
    "Residuals": "residuals",
    "Solution": "solution",
    "compare": "bench.comparing",
    "open_run": "solution",
    "solve": "solving",
}


def load(model: str | PathLike[str], /, **constants: object) -> "Problem":
    """Reads a `.pde` file, or a bundled model by name. Keywords override its constants."""
    from pdedsl import language

    return language.load(model, constants)


def parse(text: str, /, **constants: object) -> "Problem":
    """Reads a model from text. Keywords override its constants."""
    from pdedsl import language

    return language.parse(text, overrides=constants)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pdedsl' has no attribute {name!r}")
    return getattr(import_module(f"pdedsl.{_HOMES[name]}"), name)

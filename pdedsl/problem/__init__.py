"""What the front end hands on: a problem, and the geometry beneath it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdedsl.problem.description import (
        MEASURED,
        VOLUME,
        AcrossInterface,
        AtPoint,
        AtRows,
        AtTime,
        Formula,
        Inside,
        Kink,
        Measure,
        OnBoundary,
        OverSpace,
        Parameter,
        Partial,
        Place,
        Problem,
        Selection,
        Term,
    )

__all__ = [
    "MEASURED",
    "VOLUME",
    "AcrossInterface",
    "AtPoint",
    "AtRows",
    "AtTime",
    "Formula",
    "Inside",
    "Kink",
    "Measure",
    "OnBoundary",
    "OverSpace",
    "Parameter",
    "Partial",
    "Place",
    "Problem",
    "Selection",
    "Term",
]


def __getattr__(name: str) -> Any:
    """On first use, so that importing the geometry does not load SymPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("pdedsl.problem.description"), name)

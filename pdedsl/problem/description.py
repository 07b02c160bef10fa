"""The frozen SymPy description of a problem, which the front end hands on.

Unknowns appear in expressions as plain symbols, one for each partial derivative that is read.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from pdedsl.problem.geometry import Part, Shape
from pdedsl.problem.grids import Grid

MEASURED = sympy.Dummy("measured", real=True)  # in a term at the rows of a table: the row's value
VOLUME = sympy.Dummy("volume", positive=True)  # in a term over space: the measure of the domain


class Partial(NamedTuple):
    """A derivative of one of `Problem.fields`. `axes` is sorted and indexes its inputs: u_xxy is (0, 0, 1), u is ()."""

    unknown: int
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Formula:
    """Scalar expressions in the inputs, the normal and the symbols of `partials`."""

    components: tuple[sympy.Expr, ...]
    partials: Mapping[sympy.Symbol, Partial]


@dataclass(frozen=True)
class Inside:
    """The whole domain, at all times."""


@dataclass(frozen=True)
class Selection:
    """What one `on ... where ...` names. No parts means the whole boundary but for periodic faces."""

    parts: tuple[Part, ...] = ()
    test: Boolean = sympy.true


@dataclass(frozen=True)
class OnBoundary:
    """Part of the boundary, at all times.

    When `rest_of` is not None the condition said `rest`: it holds on `selection.parts` and on all that no
    selection in `rest_of` covers (periodic faces aside), narrowed by `selection.test`.
    """

    selection: Selection = Selection()
    rest_of: tuple[Selection, ...] | None = None


@dataclass(frozen=True)
class AtTime:
    """The whole domain, at one time."""

    time: float


@dataclass(frozen=True)
class AtPoint:
    """One point in space, at all times."""

    point: tuple[float, ...]


@dataclass(frozen=True)
class AcrossInterface:
    """The surface `level = 0` in the domain. The residual there is its jump from one side to the other."""

    level: sympy.Expr


@dataclass(frozen=True)
class OverSpace:
    """At all times. The residual is the mean over space, so `integral(p) = 1` has the residual VOLUME*p - 1."""


@dataclass(frozen=True, eq=False)
class AtRows:
    """The rows of a table that have a value in one column."""

    points: np.ndarray  # (row, input)
    values: np.ndarray  # (row,)
    files: tuple[str, ...] = ()  # where they come from, as the model names them


Place = Inside | OnBoundary | AtTime | AtPoint | AcrossInterface | OverSpace | AtRows


@dataclass(frozen=True)
class Term:
    """`left = right`, component by component, on a set of points."""

    kind: str  # equation, boundary, initial, final, constraint, interface or data
    line: int
    statement: str  # as written, on one line and without comments
    place: Place
    left: tuple[sympy.Expr, ...]
    right: tuple[sympy.Expr, ...]
    partials: Mapping[sympy.Symbol, Partial]
    manufactured: bool = False  # the right side was derived from the exact solution
    # For printing a term over space: its two sides, with their integrals in place.
    written: tuple[tuple[sympy.Expr, ...], tuple[sympy.Expr, ...]] | None = None

    @property
    def residual(self) -> Formula:
        return Formula(tuple(a - b for a, b in zip(self.left, self.right, strict=True)), self.partials)


class Parameter(NamedTuple):
    symbol: sympy.Symbol
    low: float
    high: float


class Kink(NamedTuple):
    """The solution's derivatives of this order and above may jump across `level = 0`."""

    level: sympy.Expr
    order: int


class Measure(NamedTuple):
    """An error that the model asks for: that of each exact field, at the grid's nodes that lie in the domain."""

    norm: str  # mse or relative_l2
    grid: Grid  # over all the inputs


@dataclass(frozen=True)
class Problem:
    name: str
    text: str
    overrides: Mapping[str, str]  # constants set from outside, as text of the language
    constants: Mapping[str, sympy.Expr]
    space: tuple[sympy.Symbol, ...]  # empty for an ODE
    shape: Shape | None  # None for an ODE
    time: sympy.Symbol | None
    time_span: tuple[float, float] | None
    normal: tuple[sympy.Symbol, ...]  # components of the outward normal, one for each of `space`
    unknowns: tuple[str, ...]  # scalar components: `unknown w[2], p` gives w1, w2, p
    terms: tuple[Term, ...]
    periodic: tuple[int, ...] = ()  # axes; the period is the extent of the shape's bounding box
    kinks: tuple[Kink, ...] = ()
    exact: Mapping[str, sympy.Expr] = field(default_factory=dict)  # by scalar component; for reporting only
    parameters: tuple[Parameter, ...] = ()  # scalar components; every place holds for all their values
    inferred: Mapping[str, float] = field(default_factory=dict)  # constants to be found, with their first guesses
    references: Mapping[str, AtRows] = field(default_factory=dict)  # by scalar component; for reporting only
    files: Mapping[str, bytes] = field(default_factory=dict)  # the tables that the model names, by that name
    solver: Mapping[str, object] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # rendered, ready to print
    measures: tuple[Measure, ...] = ()  # for reporting only
    switches: tuple[sympy.Expr, ...] = ()  # levels at which formulas and `where` change; of many inputs, in time
    start_switches: tuple[sympy.Expr, ...] = ()  # those of initial and final values, at that time
    as_html: Callable[["Problem"], str] | None = field(default=None, repr=False)  # the front end's typesetter

    @property
    def inputs(self) -> tuple[sympy.Symbol, ...]:
        """What the unknowns depend on: space, then time, then parameters."""
        time = () if self.time is None else (self.time,)
        return (*self.space, *time, *(parameter.symbol for parameter in self.parameters))

    @property
    def fields(self) -> tuple[str, ...]:
        """All that is solved for. An inferred constant is a field with no derivatives."""
        return (*self.unknowns, *self.inferred)

    def _repr_html_(self) -> str | None:
        return self.as_html(self) if self.as_html else None

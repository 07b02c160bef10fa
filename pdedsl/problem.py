"""The frozen SymPy description of a problem, which the front end hands on.

Unknowns appear in expressions as plain symbols, one for each partial derivative that is read.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy
from sympy.logic.boolalg import Boolean

from pdedsl.geometry import Part, Shape
from pdedsl.grids import Grid


class Partial(NamedTuple):
    """A derivative of one unknown. `axes` is sorted and indexes `Problem.inputs`: u_xxy is (0, 0, 1), u is ()."""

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


Place = Inside | OnBoundary | AtTime | AtPoint | AcrossInterface


@dataclass(frozen=True)
class Term:
    """`left = right`, component by component, on a set of points."""

    kind: str  # equation, boundary, initial, final, constraint or interface
    line: int
    statement: str  # as written, on one line and without comments
    place: Place
    left: tuple[sympy.Expr, ...]
    right: tuple[sympy.Expr, ...]
    partials: Mapping[sympy.Symbol, Partial]
    manufactured: bool = False  # the right side was derived from the exact solution

    @property
    def residual(self) -> Formula:
        return Formula(tuple(a - b for a, b in zip(self.left, self.right, strict=True)), self.partials)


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
    solver: Mapping[str, object] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # rendered, ready to print
    measures: tuple[Measure, ...] = ()  # for reporting only

    @property
    def inputs(self) -> tuple[sympy.Symbol, ...]:
        """What the unknowns depend on: space, then time."""
        return self.space if self.time is None else (*self.space, self.time)

    def _repr_html_(self) -> str:
        from pdedsl.results.notebook import problem_html  # which imports this module

        return str(problem_html(self))

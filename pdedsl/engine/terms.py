"""All that the engine knows about a problem: residual terms, each with its points and the derivatives it reads.

A term is an expression e in the fields' jet, a region of points x, a role, and one of three reductions:

    Pointwise   r(x) = e(x)
    Jump        r(x) = e(x + 0·n) - e(x - 0·n), across a surface with the normal n
    Mean        r(t) = Σ e(x_i, t) over the nodes of a quadrature rule, where e includes the node's share
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar, Protocol

import numpy as np
from torch import Tensor

from pdedsl.engine.taylor.jets import Channels
from pdedsl.problem.geometry import Interior, Region
from pdedsl.problem.geometry.region import Boxes

_MOST_NAMED = 12  # coordinates of a point in a message

# From the corners of boxes of the inputs to a lower and an upper bound on each.
Bounding = Callable[[np.ndarray, np.ndarray], Boxes]


@dataclass(frozen=True)
class _Means:
    """The sizes of a term that is a mean by quadrature."""

    nodes: int = 8192
    nodes_at_many_points: int = 1024
    points_an_axis: int = 128  # of time and the parameters
    most_axes: int = 4


_MEANS = _Means()


class Data(Protocol):
    def __call__(
        self,
        points: Tensor,
        normals: Tensor | None = None,
        measured: Tensor | None = None,
        shares: Tensor | None = None,
        rates: Tensor | None = None,
    ) -> Tensor:
        """From points, (n, input), and their named columns to all that does not depend on the fields, (n, any).

        A surface has `normals`, (n, input); a table, `measured` values, (n,); and quadrature nodes, `shares`, (n,).
        Only a term that `has_branches` takes `rates`, (n, input): one over the lengths on which to balance them.
        """


@dataclass(frozen=True)
class Expression:
    """Generated code for some components, as functions of the points and of the fields' jets there."""

    channels: Channels
    components: int
    # Points (n, input) to the Taylor jet (channel, n, feature) of the inputs and the enrichment functions.
    features: Callable[[Tensor], Tensor]
    data: Data  # computed once for a set of points
    # The fields' jet (channel, n, unknown) and the data to the components, (n, component).
    evaluate: Callable[[Tensor, Tensor], Tensor]
    is_plain: bool = False  # whether the features are just the inputs


@dataclass(frozen=True, eq=False)
class Subformula:
    """A part of a term's data that could make a narrow feature."""

    axes: tuple[int, ...]  # the inputs that it reads
    bounds: Bounding
    argument: Bounding | None = None  # if it is a function of one
    factors: Sequence[Sequence["Subformula"]] = ()  # if it is a product, those inside each factor


@dataclass(frozen=True)
class Centre:
    """Of a part of the domain that has too little volume to get its due."""

    point: Sequence[float]
    axes: Sequence[int]  # the inputs along which the distance from it is measured
    radius: float  # of the part, against the domain's


@dataclass(frozen=True)
class Site:
    """A term's residual is the sum over its sites of `weight` times the expression, `side` off along the normal."""

    weight: float
    side: int


@dataclass(frozen=True, eq=False)
class Rule:
    """A quadrature rule for a mean over space."""

    region: Region
    nodes: np.ndarray  # (node, coordinate)
    shares: np.ndarray  # (node,)


def nodes_for(region: Region) -> int:
    """For a term that holds on that region. With time or parameters there is a mean at each of many points."""
    return _MEANS.nodes_at_many_points if region.cube_dimension else _MEANS.nodes


@dataclass(frozen=True)
class Pointwise:
    sites: ClassVar[Sequence[Site]] = (Site(1.0, 0),)


@dataclass(frozen=True)
class Jump:
    sites: ClassVar[Sequence[Site]] = (Site(1.0, 1), Site(-1.0, -1))


@dataclass(frozen=True)
class Mean:
    """Its site is repeated at each node of the first rule, in place of the point's own place in space."""

    rules: Sequence[Rule]  # the second is for checking
    sites: ClassVar[Sequence[Site]] = Pointwise.sites


Reduction = Pointwise | Jump | Mean


class Role(Enum):
    EQUATION = auto()  # holds throughout the domain
    INSTANT = auto()  # holds throughout space at one time, as initial and final conditions do
    CONDITION = auto()  # holds on a boundary or an interface, at a point, or for a mean
    MEASUREMENT = auto()  # holds at the rows of a table, up to their noise


@dataclass(frozen=True)
class Term:
    label: str
    expression: Expression
    region: Region
    role: Role
    reduction: Reduction
    subformulas: Sequence[Subformula] = ()
    # Those that read the fields' values too, which follow the inputs in their boxes.
    field_subformulas: Sequence[Subformula] = ()
    data_bounds: Sequence[Bounding] = ()  # of each source and coefficient
    has_branches: bool = False  # it is a least or a greatest of several expressions
    is_linear: bool = False  # in the fields
    is_linear_in_unknowns: bool = False  # once the inferred constants have values

    @property
    def interior(self) -> bool:
        return self.role is Role.EQUATION

    @property
    def fills_space(self) -> bool:
        return self.role in (Role.EQUATION, Role.INSTANT)

    @property
    def measured(self) -> bool:
        return self.role is Role.MEASUREMENT

    @property
    def sites(self) -> Sequence[Site]:
        return self.reduction.sites

    @property
    def rules(self) -> Sequence[Rule]:
        return self.reduction.rules if isinstance(self.reduction, Mean) else ()

    @property
    def site_count(self) -> int:
        return len(self.rules[0].nodes) if self.rules else len(self.sites)

    def at_most(self, points: int) -> int:
        """A fixed set is always taken whole, and a term with many sites can afford only few points."""
        if not self.region.cube_dimension:
            return self.region.fixed_count
        return (
            min(points, _MEANS.points_an_axis * min(_MEANS.most_axes, self.region.cube_dimension))
            if self.rules
            else points
        )

    def for_checking(self) -> "Term":
        """With a quadrature rule that training has not seen."""
        return replace(self, reduction=Mean(self.rules[1:])) if self.rules else self


@dataclass(frozen=True)
class System:
    terms: Sequence[Term]
    domain: Interior
    low: Sequence[float]
    high: Sequence[float]
    values: Expression  # the fields themselves: unknowns, then inferred constants
    plain_axes: Sequence[int]  # the inputs that are, as they stand, the network's first features
    arrow: int  # the direction of causality: 1 from initial data, -1 from final data, and otherwise 0
    space: int  # how many of the inputs; time comes next
    names: Sequence[str]  # of the fields
    guesses: Sequence[float]  # of the inferred constants
    inputs: Sequence[str]
    periodic: Sequence[int]  # axes
    centres: Sequence[Centre]

    @property
    def unknowns(self) -> int:
        return len(self.names) - len(self.guesses)

    @property
    def lacks_equations(self) -> bool:
        return sum(term.expression.components for term in self.terms if term.interior) < self.unknowns

    def describe(self, point: Sequence[float]) -> str:
        named = [f"{name} = {value:.6g}" for name, value in zip(self.inputs, point, strict=True)]
        return ", ".join(named if len(named) <= _MOST_NAMED else [*named[: _MOST_NAMED - 1], "...", named[-1]])

    def for_checking(self) -> "System":
        return replace(self, terms=[term.for_checking() for term in self.terms])

"""All that the engine knows about a problem: residual terms, each with its points and the derivatives it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from pdedsl.engine.taylor.jets import Channels
from pdedsl.problem.geometry import Interior, Region
from pdedsl.problem.geometry.region import Boxes

_MOST_NAMED = 12  # coordinates of a point in a message

# From the corners of boxes of the inputs to a lower and an upper bound on each.
Bounding = Callable[[np.ndarray, np.ndarray], Boxes]


@dataclass(frozen=True)
class Expression:
    """Generated code for some components, as functions of the points and of the fields' jets there."""

    channels: Channels
    components: int
    # Points (n, inputs) to the jet (channel, n, feature) of what the network is fed.
    features: Callable[[Tensor], Tensor]
    # Points and normals to all that does not depend on the fields, (n, any); computed once for a set of points.
    # Measured values, or shares in a mean, come in the place of the normals.
    data: Callable[[Tensor, Tensor | None], Tensor]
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
    """For a mean over space."""

    region: Region
    nodes: np.ndarray  # (node, coordinate)
    shares: np.ndarray  # (node,)


def nodes_for(region: Region) -> int:
    """For a term that holds on that region. With time or parameters there is a mean at each of many points."""
    return 1024 if region.cube_dimension else 8192


@dataclass(frozen=True)
class Term:
    label: str
    expression: Expression
    region: Region
    interior: bool
    sites: Sequence[Site]
    subformulas: Sequence[Subformula] = ()
    # Those that read the fields' values too, which follow the inputs in their boxes.
    field_subformulas: Sequence[Subformula] = ()
    data_bounds: Sequence[Bounding] = ()  # of each source and coefficient
    fills_space: bool = False  # it holds throughout space, at all times or at one
    is_linear: bool = False  # in the fields
    measured: bool = False  # it holds at the rows of a table, up to their noise
    # A term with rules has a site at each node of the first, in place of its point's own place in space.
    # The second is for checking.
    rules: Sequence[Rule] = ()

    @property
    def site_count(self) -> int:
        return len(self.rules[0].nodes) if self.rules else len(self.sites)

    def at_most(self, points: int) -> int:
        """A fixed set is always taken whole, and a term with many sites can afford only few points."""
        if not self.region.cube_dimension:
            return self.region.fixed_count
        return min(points, 128 * min(4, self.region.cube_dimension)) if self.rules else points


@dataclass(frozen=True)
class System:
    terms: Sequence[Term]
    domain: Interior
    low: Sequence[float]
    high: Sequence[float]
    values: Expression  # the fields themselves: unknowns, then inferred constants
    plain_axes: Sequence[int]  # the inputs that are, as they stand, the network's first features
    arrow: int  # of time: 1 from initial data, -1 from final data, and otherwise 0
    space: int  # how many of the inputs; time comes next
    names: Sequence[str]  # of the fields
    guesses: Sequence[float]  # of the inferred constants
    inputs: Sequence[str]
    periodic: Sequence[int]  # axes
    centres: Sequence[Centre]

    @property
    def unknowns(self) -> int:
        return len(self.names) - len(self.guesses)

    def describe(self, point: Sequence[float]) -> str:
        named = [f"{name} = {value:.6g}" for name, value in zip(self.inputs, point, strict=True)]
        return ", ".join(named if len(named) <= _MOST_NAMED else [*named[: _MOST_NAMED - 1], "...", named[-1]])

    def for_checking(self) -> "System":
        return replace(self, terms=[replace(term, rules=term.rules[1:]) for term in self.terms])

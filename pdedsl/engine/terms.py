"""All that the engine knows about a problem: residual terms, each with its points and the derivatives it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from pdedsl.engine.jets import Channels
from pdedsl.geometry import Region


@dataclass(frozen=True)
class Expression:
    """Generated code for some components, as functions of the points and of the fields' jets there."""

    channels: Channels
    components: int
    # Points (n, inputs) to the jet (channel, n, feature) of what the network is fed.
    features: Callable[[Tensor], Tensor]
    # Points and normals to all that does not depend on the fields, (n, any); computed once for a set of points.
    data: Callable[[Tensor, Tensor | None], Tensor]
    # The fields' jet (channel, n, unknown) and the data to the components, (n, component).
    evaluate: Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Site:
    """A term's residual is the sum over its sites of `weight` times the expression, `side` off along the normal."""

    weight: float
    side: int


@dataclass(frozen=True)
class Term:
    label: str
    expression: Expression
    region: Region
    interior: bool
    sites: Sequence[Site]
    # Log-heights of peaks in the data, which can be climbed even where the data underflows or is drowned out.
    beacons: Sequence[Callable[[Tensor], Tensor]]


@dataclass(frozen=True)
class System:
    terms: Sequence[Term]
    domain: Region
    low: Sequence[float]
    high: Sequence[float]
    values: Expression  # the unknowns themselves
    plain_axes: Sequence[int]  # the inputs that are, as they stand, the network's first features
    arrow: int  # of time, the last input: 1 from initial data, -1 from final data, and otherwise 0

    @property
    def unknowns(self) -> int:
        return self.values.components

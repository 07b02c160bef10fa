"""Stiffness: how far the highest derivatives of the equations are outweighed by the rest, as in layers and fast waves.

For εu'' + bu' on a domain of half-length L the ratio is 1 + bL/ε, about the Péclet number; for u'' + k²u the rate
is kL. A stiff problem is approached by continuation, from one whose highest derivatives are larger.

Allgower and Georg, Numerical Continuation Methods, 1990.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.taylor.jets import channel_order
from pdedsl.engine.terms import System, Term


@dataclass(frozen=True)
class _Effort:
    """How stiffness is measured, and how much more work it earns."""

    points: int = 500  # of each equation
    free_decades: float = 2  # of the ratio; the factor on the work is the number of further ones, if that is over one
    most: float = 2.5


_EFFORT = _Effort()


@dataclass(frozen=True)
class Stiffness:
    ratio: float  # of the lower derivatives' part in the equations to that of the highest, over the domain's length
    rates: Sequence[float]  # for each input, how many of the operator's own lengths fit in half of the domain

    @property
    def effort(self) -> float:
        """The factor on the allowance of work: layers thinner than a thousandth take more weights."""
        return min(_EFFORT.most, max(1.0, math.log10(self.ratio) - _EFFORT.free_decades))


def stiffness_of(validations: Sequence[Validation], scales: Scales) -> Stiffness:
    ratio, rates = 1.0, [1.0] * len(scales.lengths)
    for parts in _parts(validations, scales):
        top = max(map(len, parts))
        highest = sum(size for axes, size in parts.items() if len(axes) == top)
        ratio = max(ratio, sum(parts.values()) / highest)
        for axis in range(len(rates)):
            order, leading = max((axes.count(axis), size) for axes, size in parts.items())
            for axes, size in parts.items():
                if gap := order - axes.count(axis):
                    rates[axis] = max(rates[axis], (size / leading) ** (1 / gap))
    return Stiffness(ratio, rates)


def _parts(validations: Sequence[Validation], scales: Scales) -> Iterator[dict[tuple[int, ...], float]]:
    """For each scalar equation, the typical size of the part that each partial derivative plays in it."""
    for validation in validations:
        if not validation.term.interior:
            continue
        channels = validation.term.expression.channels
        sizes = scales.sensitivities(validation.term, validation.points[: _EFFORT.points]).sum(-1).median(-1).values
        for component in sizes.tolist():
            parts: dict[tuple[int, ...], float] = {}
            for channel, size in zip(channels.all, component, strict=True):
                rates = {axes: abs(weight) * scales.rate(axes) for weight, axes in channel}
                for axes, rate in rates.items() if size else ():
                    parts[axes] = parts.get(axes, 0) + size * rate / sum(rates.values())
            if parts:
                yield parts


def softened(system: System, gain: float) -> System:
    """A step of continuation, with the equations' highest derivatives times `gain`: more viscous, or slower."""

    def soften(term: Term) -> Term:
        expression = term.expression
        lower = sum(channel_order(channel) < expression.channels.order for channel in expression.channels.all)

        def evaluate(jet: Tensor, data: Tensor) -> Tensor:
            return expression.evaluate(torch.cat([jet[:lower], gain * jet[lower:]]), data)

        return replace(term, expression=replace(expression, evaluate=evaluate))

    return replace(system, terms=[soften(term) if term.interior else term for term in system.terms])

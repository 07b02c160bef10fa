"""Taylor-mode differentiation: derivatives carried forward through pointwise functions, and its adjoint.

A jet is a tensor (channel, point, unit). Channel 0 is the value, first derivatives come next, and every other
channel is a constant combination of partial derivatives of one order, so that a Laplacian costs one channel.
By Faà di Bruno's formula, over the partitions π of the axes α,

    ∂_α f(z) = Σ_π f^(|π|)(z) Π_{β in π} ∂_β z.

Griewank and Walther, Evaluating Derivatives, 2008; Li et al., Forward Laplacian, arXiv 2307.08214.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations

import torch
from torch import Tensor

Axes = tuple[int, ...]
Channel = tuple[tuple[float, Axes], ...]


def partial_channel(axes: Axes) -> Channel:
    return ((1.0, axes),)


def channel_order(channel: Channel) -> int:
    return len(channel[0][1])


def _over_channels(jet: Tensor) -> Tensor:
    """The sum, laid out in memory as the jet is."""
    return jet.sum(0) if jet.stride(-1) == 1 else jet.permute(2, 0, 1).sum(1).T


def mixed(jet: Tensor, weights: Tensor, by_unit: bool) -> Tensor:
    """The product with (column, unit) weights, with channels and points as one axis.

    With each unit's numbers together in memory, a CPU is up to twice as fast.
    """
    flat = jet.flatten(0, 1)
    return (weights.T @ flat.T).T if by_unit else flat @ weights


@cache
def _partitions(axes: Axes) -> Counter[tuple[Axes, ...]]:
    """The terms of Faà di Bruno's formula: each way to split the axes into groups, with its multiplicity."""
    if not axes:
        return Counter({(): 1})
    found: Counter[tuple[Axes, ...]] = Counter()
    for groups, count in _partitions(axes[:-1]).items():
        found[tuple(sorted((*groups, axes[-1:])))] += count
        for i, group in enumerate(groups):
            found[tuple(sorted((*groups[:i], group + axes[-1:], *groups[i + 1 :])))] += count
    return found


@dataclass(frozen=True)
class _Monomial:
    """A product of channels of the input, which adds to one channel of the output."""

    channel: int
    coefficient: float
    factors: tuple[int, ...]

    @property
    def degree(self) -> int:
        return len(self.factors)

    def value(self, z: Tensor) -> Tensor:
        return reduce(torch.mul, (z[factor] for factor in self.factors))

    def pull_back(self, z: Tensor, cotangent: Tensor, into: Tensor) -> None:
        for factor, power in Counter(self.factors).items():
            others = list(self.factors)
            others.remove(factor)
            rest = reduce(torch.mul, (z[other] for other in others))
            into[factor].addcmul_(cotangent, rest, value=self.coefficient * power)


@dataclass(frozen=True)
class _SumOfSquares:
    """Squares of neighbouring first-derivative channels, taken together: what a Laplacian needs."""

    channel: int
    coefficient: float
    run: slice
    degree = 2

    def value(self, z: Tensor) -> Tensor:
        return _over_channels(z[self.run].square())

    def pull_back(self, z: Tensor, cotangent: Tensor, into: Tensor) -> None:
        into[self.run].addcmul_(cotangent, z[self.run], value=2 * self.coefficient)


_Product = _Monomial | _SumOfSquares


def _merge_squares(monomials: Iterable[_Monomial]) -> list[_Product]:
    merged: list[_Product] = []
    for monomial in monomials:
        first, last = monomial.factors[0], merged[-1] if merged else None
        if monomial.factors != (first, first):
            merged.append(monomial)
            continue
        start = first
        if last and (last.channel, last.coefficient) == (monomial.channel, monomial.coefficient):
            if isinstance(last, _SumOfSquares) and last.run.stop == first:
                start = last.run.start
            elif isinstance(last, _Monomial) and last.factors == (first - 1, first - 1):
                start = first - 1
        if start == first:
            merged.append(monomial)
        else:
            merged[-1] = _SumOfSquares(monomial.channel, monomial.coefficient, slice(start, first + 1))
    return merged


@dataclass(frozen=True)
class Trace:
    """What the adjoint needs from a forward pass."""

    z: Tensor
    derivatives: Sequence[Tensor]
    products: Sequence[Tensor]


class Channels:
    """The channels that a residual reads, with the lower ones that the chain rule needs to carry them."""

    def __init__(self, read: Iterable[Channel]) -> None:
        self.read = frozenset({partial_channel(()), *read})
        carried = set(self.read)
        for axes in {axes for channel in carried for _, axes in channel}:
            carried.update(partial_channel(part) for size in range(len(axes)) for part in combinations(axes, size))
        self.all = tuple(sorted(carried, key=lambda channel: (channel_order(channel), channel)))
        self.index = {channel: i for i, channel in enumerate(self.all)}
        self.order = channel_order(self.all[-1])
        self.slope_axes = [channel[0][1][0] for channel in self.all if channel_order(channel) == 1]
        self._products = _merge_squares(self._monomials())

    def __len__(self) -> int:
        return len(self.all)

    @property
    def product_count(self) -> int:
        return len(self._products)

    def _monomials(self) -> list[_Monomial]:
        coefficients: dict[tuple[int, tuple[int, ...]], float] = defaultdict(float)
        for target, channel in enumerate(self.all):
            for weight, axes in channel:
                for groups, count in _partitions(axes).items():
                    if len(groups) > 1:
                        factors = tuple(sorted(self.index[partial_channel(group)] for group in groups))
                        coefficients[target, factors] += weight * count
        return [_Monomial(target, value, factors) for (target, factors), value in sorted(coefficients.items())]

    def compose(self, derivatives: Sequence[Tensor], z: Tensor) -> tuple[Tensor, Trace]:
        """The jet of f(z), given f, f', ... at z[0]. A derivative that is left off the list is zero."""
        if not self.order:
            return derivatives[0][None], Trace(z, derivatives, ())
        y = z * derivatives[1]
        y[0] = derivatives[0]
        values = []
        for product in self._products_below(len(derivatives)):
            values.append(product.value(z))
            y[product.channel].addcmul_(derivatives[product.degree], values[-1], value=product.coefficient)
        return y, Trace(z, derivatives, values)

    def pull_back(self, trace: Trace, cotangent: Tensor) -> Tensor:
        """The adjoint of `compose`, whose derivatives must have gone one order past that of the channels."""
        z, derivatives = trace.z, trace.derivatives
        pulled = cotangent * derivatives[1]
        if self.order:
            pulled[0].addcmul_(_over_channels(cotangent[1:] * z[1:]), derivatives[2])
        for product, value in zip(self._products_below(len(derivatives)), trace.products, strict=True):
            incoming = cotangent[product.channel]
            product.pull_back(z, incoming * derivatives[product.degree], pulled)
            if product.degree + 1 < len(derivatives):
                pulled[0].addcmul_(incoming * derivatives[product.degree + 1], value, value=product.coefficient)
        return pulled

    def _products_below(self, degree: int) -> list[_Product]:
        return [product for product in self._products if product.degree < degree]

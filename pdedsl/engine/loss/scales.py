"""Non-dimensionalisation and row equilibration, measured from the problem so that a change of units changes nothing.

A field is u = offset + size·û, and its derivative ∂_α u is taken to vary by size/L^α, where L are half the domain's
sides. A residual row is divided by what such changes do to it, Σ |∂r/∂(∂_α u)|·size/L^α over the fields and α.
The initial guess is that each field is constant, at its offset.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from pdedsl.engine.loss.residuals import Points, field_gradients
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.taylor.jets import Axes, Channels
from pdedsl.engine.terms import Expression, System, Term

_CHUNK_ENTRIES = 4_000_000


@dataclass(frozen=True)
class _Scaling:
    """How the sizes of the fields and of the rows are measured."""

    condition_weight: float = 5.0  # against an equation's, with up to two inputs
    typical_quantile: float = 0.7  # at which the rows' sizes are cut off for their mean
    least_row_size: float = 1e-3  # against that mean
    offset_points: int = 256  # of each condition, at which its constant root is sought
    newton_steps: int = 200
    newton_tolerance: float = 1e-4
    probes: int = 32  # random changes of the fields, whose effect on a term is averaged
    trace: float = 1e-3  # of a field's size
    most_over_measured: float = 30  # times the size in a table, that a guessed constant may make a field


_SCALING = _Scaling()


@dataclass(frozen=True)
class Scales:
    """Each field is about `offset` ± `size`, and varies over `lengths` along the inputs."""

    offset: Tensor
    size: Tensor
    lengths: Sequence[float]
    trust: dict[str, float] = field(default_factory=dict)  # by label, the factor on a noisy table's rows

    @property
    def condition_weight(self) -> float:
        """An equation's size counts a derivative along every input, which by itself favours the conditions."""
        return _SCALING.condition_weight * min(1, math.sqrt(2 / len(self.lengths)))

    def rate(self, axes: Axes) -> float:
        return 1 / math.prod(self.lengths[axis] for axis in axes)

    def variation(self, channels: Channels) -> Tensor:
        """The typical size of each entry of the fields' jet, (channel, 1, unknown)."""
        rates = [sum(abs(weight) * self.rate(axes) for weight, axes in channel) for channel in channels.all]
        return self.size.new_tensor(rates)[:, None, None] * self.size

    def at_guess(self, expression: Expression, data: Tensor) -> Tensor:
        """The components at the initial guess, or just beside it where that gives 0/0 or the like."""
        variation = self.variation(expression.channels).expand(-1, len(data), -1)
        values = expression.evaluate(_about(self.offset, torch.zeros_like(variation)), data)
        if values.isfinite().all():
            return values
        return torch.where(values.isfinite(), values, expression.evaluate(_about(self.offset, 1e-9 * variation), data))

    def is_stuck_at_guess(self, term: Term, points: Points) -> bool:
        """Whether constant fields leave a component undefined, or deaf to small changes, as in a p-Laplacian."""
        data = points.data.flatten(0, 1)
        still = data.new_zeros(len(term.expression.channels), len(data), len(self.offset))
        values, gradients = field_gradients(term.expression, _about(self.offset, still), data)
        return not (values.isfinite().all() and all(gradient.any() for gradient in gradients))

    def sensitivities(self, term: Term, points: Points) -> Tensor:
        """What a typical change in each entry of the jet does to the residual: (component, channel, site, unknown)."""
        variation = self.variation(term.expression.channels)
        data = points.data.flatten(0, 1)
        _, gradients = field_gradients(term.expression, _about(self.offset, variation.expand(-1, len(data), -1)), data)
        return (torch.stack(gradients) * variation).abs()

    def row_weights(self, term: Term, points: Points) -> Tensor:
        """One over the change in each residual that a typical change in the fields makes, (point, component)."""
        length = max(1, _CHUNK_ENTRIES // (term.site_count * len(term.expression.channels) * len(self.size) ** 2))
        chunks = (points[start : start + length] for start in range(0, len(points), length))
        sizes = torch.cat([self.sensitivities(term, chunk).sum((1, 3)).T for chunk in chunks])
        sizes = (torch.sum if term.rules else torch.amax)(sizes.unflatten(0, (len(points), -1)), 1)
        # Where the operator degenerates, the residual must not be blown up without bound.
        # The mean leaves out the tops of poles, which some points close in on.
        typical = sizes.minimum(sizes.kthvalue(math.ceil(_SCALING.typical_quantile * len(sizes)), 0).values).mean(0)
        sizes = sizes.clamp(min=_SCALING.least_row_size * torch.where(typical > 0, typical, sizes.mean(0)))
        weight = 1 if term.interior else self.condition_weight
        return weight * self.trust.get(term.label, 1) / torch.where(sizes > 0, sizes, 1)


def _about(offset: Tensor, variation: Tensor) -> Tensor:
    return torch.cat([variation[:1] + offset, variation[1:]])


def field_offsets(system: System, points: Sequence[Points]) -> Tensor:
    """The median of the constants that would meet the conditions on each field, such as 293 K."""
    unknowns, offsets = system.unknowns, points[0].data.new_tensor([0] * system.unknowns + list(system.guesses))
    found: list[list[tuple[int, Tensor]]] = [[] for _ in range(unknowns)]
    for term, at in zip(system.terms, points, strict=True):
        if term.interior or term.site_count > 1:
            continue
        data = at.data[: _SCALING.offset_points, 0]
        jet = data.new_zeros(len(term.expression.channels), len(data), len(offsets))
        jet[0] = offsets
        jet[0, :, :unknowns] = 1
        for component, gradient in enumerate(field_gradients(term.expression, jet, data)[1]):
            read = gradient[0, :, :unknowns].any(0).nonzero().flatten().tolist()
            if len(read) == 1:
                roots = _constant_roots(term, component, read[0], jet.clone(), data)
                found[read[0]].append((term.expression.channels.order, roots))
    for unknown, candidates in enumerate(found):
        lowest = min((order for order, roots in candidates if len(roots)), default=None)
        if lowest is not None:
            offsets[unknown] = torch.cat([roots for order, roots in candidates if order == lowest]).median()
    return offsets


def _constant_roots(term: Term, component: int, unknown: int, jet: Tensor, data: Tensor) -> Tensor:
    """Newton's method at each point; the points where it does not settle are left out."""
    value = jet[0, :, unknown]
    for _ in range(_SCALING.newton_steps):
        residual, gradients = field_gradients(term.expression, jet, data)
        step = residual[:, component] / gradients[component][0, :, unknown]
        value -= step
        moving = step.abs() > _SCALING.newton_tolerance * value.abs()
        if not moving.any():
            break
    return value[~moving & value.isfinite()]


def field_sizes(
    system: System, points: Sequence[Points], offset: Tensor, lengths: Sequence[Sequence[float]], random: Random
) -> Tensor:
    """How far each field must move from its offset to balance the data, or else the other fields."""
    probes = [_Probe(*given, offset, random) for given in zip(system.terms, points, lengths, strict=True)]
    sizes = torch.zeros_like(offset)
    claims = [torch.stack([each.balancing(u, each.forcing) for u in range(system.unknowns)], 1) for each in probes]
    alone = torch.cat([each * ((each > 0).sum(1, keepdim=True) == 1) for each in claims]).amax(0)
    # What a trace of one field accounts for, as the far tail of a peak does, says nothing of another's size.
    is_trace = [((each > 0) & (each < _SCALING.trace * alone)).any(1, keepdim=True) & (alone > 0) for each in claims]
    claims = [each.where(~slight, 0) for each, slight in zip(claims, is_trace, strict=True)]
    for unknown in range(system.unknowns):
        by_term = torch.stack([each[:, unknown].max() for each in claims])
        measured = by_term.where(by_term.new_tensor([term.measured for term in system.terms]).bool(), 0).max()
        # A term with a constant to infer is only as right as the guess, which the measurements may belie.
        is_belied = system.guesses and 0 < _SCALING.most_over_measured * measured < by_term.max()
        sizes[unknown] = measured if is_belied else by_term.max()
    # The first guess of a constant is the user's word on its size.
    sizes[system.unknowns :] = offset[system.unknowns :].abs()
    while (missing := (sizes == 0).nonzero().flatten().tolist()) and sizes.any():
        drives = [probe.response(sizes[None])[0] for probe in probes]
        for unknown in missing:
            balances = torch.cat([probe.balancing(unknown, drive) for probe, drive in zip(probes, drives, strict=True)])
            sizes[unknown] = balances.max()
        if not sizes[missing].any():
            break
    return torch.where(sizes > 0, sizes, torch.where(offset != 0, offset.abs(), 1))


def _weightiest(term: Term, points: Points, scales: Scales) -> Tensor:
    """The data at each point's most sensitive site."""
    sites = scales.sensitivities(term, points).sum((0, 1, 3)).unflatten(0, (len(points), -1)).argmax(1)
    return points.data[torch.arange(len(points), device=sites.device), sites]


class _Probe:
    """A term at the points where the constant fields miss it most, under random changes of the fields."""

    def __init__(self, term: Term, points: Points, lengths: Sequence[float], offset: Tensor, random: Random) -> None:
        self._expression, self._offset = term.expression, offset
        scales = Scales(offset, torch.ones_like(offset), lengths)
        unit = scales.variation(term.expression.channels)
        # A node of an integral near the edge may hardly read the fields.
        data = points.data[:, 0] if not term.rules else _weightiest(term, points, scales)
        at_guess = scales.at_guess(term.expression, data).nan_to_num(0, 0, 0)
        self.forcing = at_guess.abs().amax(0)
        worst = (at_guess / self.forcing).nan_to_num(0).abs().amax(-1).argsort(descending=True, stable=True)
        chosen = worst[torch.arange(_SCALING.probes, device=worst.device) % len(worst)]
        self._data, self._at_guess = data[chosen], at_guess[chosen]
        self._unit = unit * random.normal(len(unit), _SCALING.probes, len(offset))

    def response(self, sizes: Tensor) -> Tensor:
        """For each row of field sizes, the mean change in each component."""
        variation = (self._unit[:, None] * sizes[:, None]).flatten(1, 2)
        values = self._expression.evaluate(_about(self._offset, variation), self._data.repeat(len(sizes), 1))
        return (values.unflatten(0, (len(sizes), -1)) - self._at_guess).abs().nanmean(1)

    def balancing(self, unknown: int, drive: Tensor) -> Tensor:
        """For each component, the size of the field at which its response reaches the drive, or else zero."""
        decades = 150 if drive.dtype == torch.float64 else 36
        exponents = torch.arange(-decades, decades + 1, device=drive.device, dtype=drive.dtype)
        sizes = drive.new_zeros(len(exponents), len(self._offset))
        sizes[:, unknown] = 10**exponents
        response = self.response(sizes)
        # The response need not rise steadily, as that of a logarithm does not, so the last crossing counts.
        reached = (response < drive).flip(0).cumsum(0).flip(0) == 0
        reached &= response.isfinite()
        first = reached.to(torch.int8).argmax(0, keepdim=True)
        upper, lower = response.gather(0, first)[0], response.gather(0, (first - 1).clamp(min=0))[0]
        # Between two decades the response is close to a power law.
        overshoot = ((upper / drive).log() / (upper / lower).log()).nan_to_num(0, 0, 0)
        return (10 ** (exponents[first[0]] - overshoot)).where((drive > 0) & reached.any(0), 0)

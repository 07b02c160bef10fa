"""One term's residual at some points, computed by the generated code and by the reference."""

import math
from collections.abc import Sequence
from functools import cached_property

import sympy
import torch
from torch import Tensor

from pdedsl.engine import Batch, Network, weighted_rows
from pdedsl.problem import MEASURED, VOLUME, AcrossInterface, AtRows, OverSpace, Partial
from pdedsl.testing.reference import EPSILON, RANGE, Bounded, Reference
from pdedsl.testing.subjects import Sample, Subject

# The generated code may add and multiply in another order. This leaves about 13 digits to compare.
_MARGIN = 500


class Residuals:
    """Fields come as (site, partial), following `sites` and `subject.partials`. Residuals are (point, component)."""

    def __init__(self, subject: Subject, sample: Sample) -> None:
        self.subject, self.sample = subject, sample
        located = subject.sites(sample)
        self.sites, self._data = located.sites.flatten(0, 1), located.data.flatten(0, 1)
        term = subject.generated
        self._weights = weighted_rows(term, self.sites.new_ones(len(located), term.expression.components))

    def generated(self, fields: Tensor) -> Tensor:
        expression = self.subject.generated.expression
        column_of = {partial: index for index, partial in enumerate(self.subject.partials)}
        # What the term does not state must not be read, and NaN shows it if it is.
        jet = fields.new_full((len(expression.channels), len(fields), len(self.subject.problem.fields)), math.nan)
        for row, channel in enumerate(expression.channels.all):
            for unknown in range(jet.shape[-1]):
                columns = [column_of.get(Partial(unknown, axes), -1) for _, axes in channel]
                if min(columns) >= 0:
                    jet[row, :, unknown] = fields[:, columns] @ fields.new_tensor([weight for weight, _ in channel])
        return (expression.evaluate(jet, self._data).view_as(self._weights) * self._weights).sum(1)

    def batch(self, network: Network) -> Batch:
        term = self.subject.generated
        jet = network.prepare(term.expression.channels, term.expression.features(self.sites))
        return Batch(term, jet, self._data, self._weights)

    def expected(self, fields: Bounded) -> Bounded:
        """The residual, and as its error the tolerance."""
        stated, reference = self.subject.stated, self._reference(fields)
        left, right = reference.bounded(stated.left), reference.bounded(stated.right)
        value = self._over_sites((left.value - right.value) * self._factors)
        error = left.error + right.error + EPSILON * (left.value.abs() + right.value.abs())
        return Bounded(value, _MARGIN * self._over_sites(error * self._factors.abs()) + 1 / RANGE)

    def size_of_parts(self, fields: Bounded) -> Tensor:
        """The largest sum of the sizes of each component's summands, over all the points. A mean is one point."""
        stated, reference = self.subject.stated, self._reference(fields)
        summands: list[Sequence[sympy.Expr]] = [
            (*sympy.Add.make_args(left), *sympy.Add.make_args(right))
            for left, right in zip(stated.left, stated.right, strict=True)
        ]
        sizes = torch.stack([reference.values(each).abs().sum(-1).nan_to_num(0, 0) for each in summands], -1)
        return (self._over_sites(sizes * self._factors.abs()) if self.subject.generated.rules else sizes).amax(0)

    def _over_sites(self, values: Tensor) -> Tensor:
        return values.unflatten(0, (len(self.sample.points), -1)).sum(1)

    @cached_property
    def _positions(self) -> dict[sympy.Symbol, Tensor]:
        problem, normals, place = self.subject.problem, self.sample.normals, self.subject.stated.place
        columns = dict(zip(problem.inputs, self.sites.unbind(-1), strict=True))
        if isinstance(place, AtRows):
            columns[MEASURED] = _looked_up(place, self.sample)
        elif isinstance(place, OverSpace):
            # From the rule and the sample, so that sites at the wrong nodes or times are found out.
            nodes = self.sites.new_tensor(self.subject.generated.rules[0].nodes)
            beyond = self.sample.points[:, len(problem.space) :]
            inputs = torch.cat([torch.cat([nodes, each.expand(len(nodes), -1)], 1) for each in beyond])
            columns = dict(zip(problem.inputs, inputs.unbind(-1), strict=True))
        elif normals is not None:
            normals = normals.repeat_interleave(len(self.sites) // len(normals), 0)
            columns |= dict(zip(problem.normal, normals.unbind(-1), strict=False))
        return columns

    @cached_property
    def _factors(self) -> Tensor:
        """(site, 1): what each site counts for in the residual of its point."""
        match self.subject.stated.place:
            case AcrossInterface(level):
                # A site's side is read off the level, so sites that fail to straddle an interface are found out.
                return Reference(self._positions).values([level]).sign()
            case OverSpace():
                shares = self.sites.new_tensor(self.subject.generated.rules[0].shares)
                return shares.repeat(len(self.sample.points))[:, None]
        return torch.ones_like(self.sites[:, :1])

    def _reference(self, fields: Bounded) -> Reference:
        values, errors = (dict(zip(self.subject.stated.partials, part.unbind(-1), strict=True)) for part in fields)
        if isinstance(self.subject.stated.place, OverSpace):
            volume, bound = (torch.full_like(self.sites[:, 0], each) for each in self.subject.volume)
            values[VOLUME], errors[VOLUME] = volume, EPSILON * volume + bound / _MARGIN
        return Reference(self._positions | values, errors)


def _looked_up(table: AtRows, sample: Sample) -> Tensor:
    """The table's own values at the sample's points. Of several rows at one point, the nearest in value counts."""
    points, values = sample.points.new_tensor(table.points), sample.points.new_tensor(table.values)
    distances = (sample.points[:, None] - points).abs().amax(-1)
    misses = (values - sample.measured[:, None]).abs() if sample.measured is not None else distances
    return values[torch.where(distances == distances.amin(1, keepdim=True), misses, math.inf).argmin(1)]

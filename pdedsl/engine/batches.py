"""A term on a set of points: its weighted residual rows, their Jacobian and their gradient."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import torch
from torch import Tensor

from pdedsl.engine.hardware import hardware_of
from pdedsl.engine.network import MANY_INPUTS, Network, Pass
from pdedsl.engine.ranks import ALONE, Ranks
from pdedsl.engine.terms import Expression, Term


def is_diagonal(network: Network, expression: Expression) -> bool:
    return expression.is_plain and len(network.centre) >= MANY_INPUTS and len(expression.channels.slope_axes) > 1


def prepared(network: Network, expression: Expression, points: Tensor) -> Tensor:
    if is_diagonal(network, expression):
        return network.prepare_diagonal(expression.channels, points)
    return network.prepare(expression.channels, expression.features(points))


def chunk_length(network: Network, expression: Expression) -> int:
    """Bounds both a layer's jet and the chunk's rows of the Jacobian."""
    entries = hardware_of(network.scale).chunk_entries
    widest = len(expression.channels) * max(
        network.width, 0 if is_diagonal(network, expression) else len(network.centre)
    )
    return max(16, entries // max(widest, network.size * expression.components // 50))


def field_gradients(expression: Expression, fields: Tensor, data: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The components, and the gradient of each by the fields' jet at its own point."""
    with torch.enable_grad():
        fields = fields.detach().requires_grad_()
        values = expression.evaluate(fields, data)
        gradients = [
            torch.autograd.grad(column.sum(), fields, retain_graph=True)[0]
            if column.requires_grad
            else torch.zeros_like(fields)
            for column in values.unbind(-1)
        ]
    # A branch that is not taken, or a root at zero, can give NaN where the value is fine.
    return values.detach(), [gradient.nan_to_num(0, 0, 0) for gradient in gradients]


@dataclass(frozen=True)
class Points:
    """Where a term is evaluated: (point, site, any), with the data there."""

    sites: Tensor
    data: Tensor

    def __len__(self) -> int:
        return len(self.sites)

    def __getitem__(self, index: Tensor | slice) -> "Points":
        return Points(self.sites[index], self.data[index])


@dataclass(frozen=True)
class Batch:
    """A chunk of points, ready for the network. `weights` is (point, site, component) and multiplies the rows."""

    term: Term
    jet: Tensor
    data: Tensor
    weights: Tensor

    @property
    def rows(self) -> int:
        return len(self.weights) * self.term.expression.components

    def _weighted(self, values: Tensor) -> Tensor:
        return (values.view_as(self.weights) * self.weights).sum(1)

    def residual(self, network: Network) -> Tensor:
        """(point, component)"""
        fields = network.forward(self.term.expression.channels, self.jet, by_unit=self.jet.is_cpu).fields
        return self._weighted(self.term.expression.evaluate(fields, self.data))

    def _linearised(self, network: Network, by_unit: bool) -> tuple[Tensor, Pass, list[Tensor]]:
        done = network.forward(self.term.expression.channels, self.jet, reversible=True, by_unit=by_unit)
        values, gradients = field_gradients(self.term.expression, done.fields, self.data)
        weights = self.weights.flatten(0, 1).split(1, -1)
        return self._weighted(values), done, [g * weight for g, weight in zip(gradients, weights, strict=True)]

    def linearise(self, network: Network, jacobian: Tensor) -> Tensor:
        """Fills `jacobian`, whose rows follow those of the flattened residual, and returns the residual."""
        residual, done, cotangents = self._linearised(network, by_unit=False)
        for cotangent, rows in zip(cotangents, jacobian.unflatten(0, residual.shape).unbind(1), strict=True):
            network.jacobian(done, cotangent, rows)
        return residual

    def gradient(self, network: Network) -> Tensor:
        """Of the sum of the squared rows."""
        residual, done, cotangents = self._linearised(network, by_unit=self.jet.is_cpu)
        at_sites = residual.repeat_interleave(self.weights.shape[1], 0).split(1, -1)
        cotangent = torch.stack([2 * r * g for r, g in zip(at_sites, cotangents, strict=True)]).sum(0)
        return network.gradient(done, cotangent)


def weighted_rows(term: Term, weights: Tensor) -> Tensor:
    """From (point, component) to (point, site, component)."""
    return torch.stack([weights * site.weight for site in term.sites], 1).expand(-1, term.site_count, -1).contiguous()


def batches_of(term: Term, points: Points, weights: Tensor, network: Network) -> Iterator[Batch]:
    """`weights` is (point, component)."""
    expression = term.expression
    pieces = min(len(points), math.ceil(len(points) * term.site_count / chunk_length(network, expression)))
    for piece in range(pieces):
        part = slice(len(points) * piece // pieces, len(points) * (piece + 1) // pieces)
        jet = prepared(network, expression, points.sites[part].flatten(0, 1))
        yield Batch(term, jet, points.data[part].flatten(0, 1), weighted_rows(term, weights[part]))


@dataclass(frozen=True)
class TrainingSet:
    term: Term
    points: Points
    weights: Tensor  # (point, component)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Tensor | slice) -> "TrainingSet":
        return TrainingSet(self.term, self.points[index], self.weights[index])

    @property
    def rows(self) -> int:
        return self.weights.numel()

    def batches(self, network: Network) -> Iterator[Batch]:
        return batches_of(self.term, self.points, self.weights, network)


def residual_at(term: Term, points: Points, weights: Tensor, network: Network, ranks: Ranks = ALONE) -> Tensor:
    """(point, component). Each rank computes a share, and all get the whole."""
    mine = ranks.share(len(points))
    parts = [batch.residual(network) for batch in batches_of(term, points[mine], weights[mine], network)]
    before, after = (weights.new_zeros(count, weights.shape[1]) for count in (mine.start, len(points) - mine.stop))
    return ranks.sum(torch.cat([before, *parts, after]))


def evaluate(expression: Expression, network: Network, points: Tensor, normals: Tensor | None = None) -> Tensor:
    """The components at any number of points, (point, component)."""
    columns = []
    length = chunk_length(network, expression)
    for chunk, beside in zip(
        points.split(length), repeat(None) if normals is None else normals.split(length), strict=False
    ):
        fields = network.forward(expression.channels, prepared(network, expression, chunk)).fields
        columns.append(expression.evaluate(fields, expression.data(chunk, beside)))
    return torch.cat(columns)

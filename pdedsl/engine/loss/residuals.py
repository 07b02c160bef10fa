"""Least-squares collocation: a term's weighted residual rows at a set of points, their Jacobian and their gradient.

The loss is Σ_i |w_i r(x_i)|², where w_i is the row's scale times the root of the measure that x_i stands for.
With a network as the ansatz this is a PINN: Raissi, Perdikaris and Karniadakis, J. Comput. Phys., 2019.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network, Pass
from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.runtime.ranks import ALONE, Ranks
from pdedsl.engine.terms import Expression, Term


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
    """A term's collocation points, as the sites where it is evaluated: (point, site, any), and the data."""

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


def _chunks(term: Term, count: int, ansatz: Ansatz) -> Iterator[slice]:
    pieces = min(count, math.ceil(count * term.site_count / ansatz.chunk_length(term.expression)))
    return (slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces))


def batches_of(term: Term, points: Points, weights: Tensor, network: Network) -> Iterator[Batch]:
    """`weights` is (point, component)."""
    for part in _chunks(term, len(points), network):
        jet = network.prepared(term.expression, points.sites[part].flatten(0, 1))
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


def residual_at(term: Term, points: Points, weights: Tensor, ansatz: Ansatz, ranks: Ranks = ALONE) -> Tensor:
    """(point, component). Each rank computes a share, and all get the whole."""
    mine = ranks.share(len(points))
    own, factors, parts = points[mine], weights[mine], []
    for part in _chunks(term, len(own), ansatz):
        jet = ansatz.jet(term.expression, own.sites[part].flatten(0, 1))
        values, rows = term.expression.evaluate(jet, own.data[part].flatten(0, 1)), weighted_rows(term, factors[part])
        parts.append((values.view_as(rows) * rows).sum(1))
    before, after = (weights.new_zeros(count, weights.shape[1]) for count in (mine.start, len(points) - mine.stop))
    return ranks.sum(torch.cat([before, *parts, after]))


def evaluate(
    expression: Expression, ansatz: Ansatz, points: Tensor, normals: Tensor | None = None, **columns: Tensor
) -> Tensor:
    """The components at any number of points, (point, component). `columns` are named as `Expression.data` has them."""
    columns |= {} if normals is None else {"normals": normals}
    length, parts = ansatz.chunk_length(expression), []
    for chunk, *beside in zip(*(each.split(length) for each in (points, *columns.values())), strict=True):
        data = expression.data(chunk, **dict(zip(columns, beside, strict=True)))
        parts.append(expression.evaluate(ansatz.jet(expression, chunk), data))
    return torch.cat(parts)

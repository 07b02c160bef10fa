"""A term on a set of points: its weighted residual rows, their Jacobian and their gradient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.network import Network, Pass
from pdedsl.engine.terms import Expression, Term

# Entries of one layer's jet. On a CPU a chunk should stay in cache; a GPU wants few launches.
_CPU_CHUNK_ENTRIES = 200_000
_GPU_CHUNK_ENTRIES = 50_000_000


def chunk_length(network: Network, expression: Expression) -> int:
    entries = _CPU_CHUNK_ENTRIES if network.scale.is_cpu else _GPU_CHUNK_ENTRIES
    return max(16, entries // (len(expression.channels) * max(network.width, len(network.centre))))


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
        fields = network.forward(self.term.expression.channels, self.jet).fields
        return self._weighted(self.term.expression.evaluate(fields, self.data))

    def _linearised(self, network: Network) -> tuple[Tensor, Pass, list[Tensor]]:
        done = network.forward(self.term.expression.channels, self.jet, reversible=True)
        values, gradients = field_gradients(self.term.expression, done.fields, self.data)
        weights = self.weights.flatten(0, 1).split(1, -1)
        return self._weighted(values), done, [g * weight for g, weight in zip(gradients, weights, strict=True)]

    def linearise(self, network: Network, jacobian: Tensor) -> Tensor:
        """Fills `jacobian`, whose rows follow those of the flattened residual, and returns the residual."""
        residual, done, cotangents = self._linearised(network)
        for cotangent, rows in zip(cotangents, jacobian.unflatten(0, residual.shape).unbind(1), strict=True):
            network.jacobian(done, cotangent, rows)
        return residual

    def gradient(self, network: Network) -> Tensor:
        """Of the sum of the squared rows."""
        residual, done, cotangents = self._linearised(network)
        at_sites = residual.repeat_interleave(self.weights.shape[1], 0).split(1, -1)
        cotangent = torch.stack([2 * r * g for r, g in zip(at_sites, cotangents, strict=True)]).sum(0)
        return network.gradient(done, cotangent)


def weighted_rows(term: Term, weights: Tensor) -> Tensor:
    """From (point, component) to (point, site, component)."""
    return weights[:, None] * weights.new_tensor([site.weight for site in term.sites])[:, None]


def batches_of(term: Term, points: Points, weights: Tensor, network: Network) -> Iterator[Batch]:
    """`weights` is (point, component)."""
    expression = term.expression
    pieces = -(-len(points) * len(term.sites) // chunk_length(network, expression))
    length = -(-len(points) // pieces)
    for start in range(0, len(points), length):
        chunk = points[start : start + length]
        jet = network.prepare(expression.channels, expression.features(chunk.sites.flatten(0, 1)))
        yield Batch(term, jet, chunk.data.flatten(0, 1), weighted_rows(term, weights[start : start + length]))


def residual_at(term: Term, points: Points, weights: Tensor, network: Network) -> Tensor:
    return torch.cat([batch.residual(network) for batch in batches_of(term, points, weights, network)])


def stacked_residual(batches: Sequence[Batch], network: Network) -> Tensor:
    return torch.cat([batch.residual(network).flatten() for batch in batches])


def evaluate(expression: Expression, network: Network, points: Tensor) -> Tensor:
    """The components at any number of points, (point, component)."""
    columns = []
    for chunk in points.split(chunk_length(network, expression)):
        fields = network.forward(
            expression.channels, network.prepare(expression.channels, expression.features(chunk))
        ).fields
        columns.append(expression.evaluate(fields, expression.data(chunk, None)))
    return torch.cat(columns)

"""Validation points: a term's residual at points that training has not seen.

With importance weights w, Σ w_i |r(x_i)|² estimates the mean square over the term's whole region. The same points
train the flow, and are the candidates for the next collocation points.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import Points, residual_at, weighted_rows
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.ranks import Ranks
from pdedsl.engine.sampling.annealing import log_square, log_target
from pdedsl.engine.sampling.blending import Blend
from pdedsl.engine.sampling.proposal import Draw
from pdedsl.engine.terms import Jump, Mean, System, Term


def points_of(system: System, term: Term, draw: Draw) -> Points:
    return points_at(system, term, draw.points, draw.normals, draw.measured)


def points_at(
    system: System, term: Term, points: Tensor, normals: Tensor | None, measured: Tensor | None = None, **more: Tensor
) -> Points:
    """The sites that the term's reduction reads for each point, with the data there."""
    count, shares = term.site_count, None
    low, high = points.new_tensor([system.low, system.high])
    # Just far enough that rounding cannot put a site back on the surface.
    gap = 100 * torch.finfo(points.dtype).eps * torch.maximum(low.abs(), high.abs())
    match term.reduction:
        case Jump():
            assert normals is not None
            sides = points.new_tensor([site.side for site in term.sites])[:, None]
            points = (points[:, None] + sides * (gap * normals)[:, None]).flatten(0, 1)
            normals = normals.repeat_interleave(count, 0)
        case Mean([rule, *_]):
            nodes = points.new_tensor(rule.nodes).repeat(len(points), 1)
            shares = points.new_tensor(rule.shares).repeat(len(points))
            points = torch.cat([nodes, points[:, system.space :].repeat_interleave(count, 0)], 1)
    data = term.expression.data(points, normals, measured, shares, **more)
    if not term.rules and not data.isfinite().all():
        # A formula such as x*log(x) has a limit on the boundary, but no value there.
        inward = ((low + high) / 2 - points).sign() if normals is None else -normals
        data = torch.where(
            data.isfinite(), data, term.expression.data(points + gap * inward, normals, measured, **more)
        )
    return Points(points.unflatten(0, (-1, count)), data.unflatten(0, (-1, count)))


@dataclass(frozen=True)
class Validation:
    term: Term
    draw: Draw
    points: Points
    row_weights: Tensor
    residual: Tensor  # (point, component), times the row weights
    blend: Blend

    @staticmethod
    def at_guess(term: Term, draw: Draw, points: Points, scales: Scales) -> "Validation":
        """The residual at the initial guess of constant fields: the data that drives the problem."""
        row_weights = scales.row_weights(term, points)
        values = scales.at_guess(term.expression, points.data.flatten(0, 1)).unflatten(0, (len(points), -1))
        # A table drives the problem as much as ever, however little it weighs by now.
        residual = (values * weighted_rows(term, row_weights)).sum(1) / scales.trust.get(term.label, 1)
        blend = Blend.at_guess(draw, residual)
        return Validation(term, draw.blended(blend.eased_in(draw, residual)), points, row_weights, residual, blend)

    def rescaled(self, scales: Scales) -> "Validation":
        """The same points, at the initial guess in other scales."""
        return Validation.at_guess(self.term, self.draw, self.points, scales)

    def under(self, ansatz: Ansatz, ranks: Ranks) -> "Validation":
        residual = residual_at(self.term, self.points, self.row_weights, ansatz, ranks)
        return replace(self, draw=self.draw.blended(self.blend.eased_in(self.draw, residual)), residual=residual)

    def fully_blended(self) -> "Validation":
        return replace(self, draw=self.draw.blended(self.blend.log_factor))

    def by_measure(self, index: int) -> "Validation":
        """Under the region's own measure (0) or that for its small parts (-1), and not a blend of them."""
        return replace(self, draw=replace(self.draw, log_weights=self.draw.log_measures[index]))

    @cached_property
    def weights(self) -> Tensor:
        return self.draw.log_weights.exp()

    @cached_property
    def loss(self) -> float:
        """The mean square of the residual over the term's whole region."""
        loss = float(self.weights @ self.residual.square().sum(-1))
        return loss if math.isfinite(loss) else math.inf

    @cached_property
    def mean_size(self) -> float:
        """The mean of the residual's size, in which a thin spike counts for little."""
        return float(self.weights @ self.residual.norm(dim=-1)) if math.isfinite(self.loss) else math.inf

    @cached_property
    def log_height(self) -> Tensor:
        return log_square(self.residual)

    @cached_property
    def shares(self) -> Tensor:
        """Each point's share of the loss."""
        return log_target(self.draw, self.log_height).softmax(0)

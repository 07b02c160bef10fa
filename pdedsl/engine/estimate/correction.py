"""The a posteriori error estimate: one Gauss-Newton correction δ = -(JᵀJ + σ²I)⁻¹Jᵀr at validation points.

One factorisation serves three ends: the correction that would cancel the residual, the spread that noise of variance
σ² in the data leaves, and the null-space share, which is the part of a random change that no term notices. All are
sought in a wider network, damped by the noise alone: within the trained network's own reach the correction is zero.

It is a hierarchical estimate, as in Bank and Smith, A posteriori error estimates based on hierarchical bases, 1993.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.ansatz.initialisation import Anchors, widened
from pdedsl.engine.ansatz.network import OUTPUT, Network
from pdedsl.engine.balancing.constants import natural_sizes
from pdedsl.engine.balancing.noise import discount, looks_like_noise, noise_of, row_variance
from pdedsl.engine.estimate.records import Estimate
from pdedsl.engine.estimate.regression import Fit, is_mostly_noise, references_of_constants
from pdedsl.engine.loss.cost_model import factorisation_cost, jacobian_cost
from pdedsl.engine.loss.residuals import Batch, Points, TrainingSet, batches_of, evaluate
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.factors import Factor, lower_gram, ridged_root, whitened
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import Ranks
from pdedsl.engine.sampling.samplers import thinned
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import Expression, Role


@dataclass(frozen=True)
class _Tuning:
    """The size of the linearised problem, and how its solution is read."""

    widening: float = 1.5
    more_points: float = 1.5  # than training would take for as many weights
    least_weights: int = 700  # to correct, however late it is
    draws: int = 3  # random changes, for the spread and the null-space share
    norm_points: int = 20_000  # at which the norms of up to five fields are taken
    most_rows_to_trace: int = 500  # of a table, for its leverage
    surface_share: float = 0.1  # of the error on a boundary, that the estimate is at least
    roundings: float = 10  # that the estimate is at least
    least_norm: float = 0.1  # of a field, against the largest, each in its own scale
    least_removable: float = 0.05  # of the loss; chance alone lets the correction remove about a third


_TUNING = _Tuning()


def estimate_of(
    network: Network,
    validations: Sequence[Validation],
    anchors: Anchors,
    scales: Scales,
    sizes: Sizes,
    work: Budget,
    random: Random,
) -> "tuple[Estimate, Correction | None]":
    """`validations` are of this network, at points that it has not seen."""
    loss, system = sum(validation.loss for validation in validations), sizes.system
    if loss == math.inf:
        return Estimate(math.inf), None
    wider = widened(network, round(network.width * _TUNING.widening), anchors, random).to(torch.float64)
    if not network.layers[OUTPUT].any():
        # Constant fields read none of the hidden units, whose weights would then all seem to be free.
        wider = wider.with_layers({OUTPUT: wider.layers[OUTPUT] + 1e-9 * random.normal(*wider.layers[OUTPUT].shape)})
    free = _free_weights(network, wider, _affordable(wider, sizes, work), random)
    tables = [validation for validation in validations if validation.term.measured]
    variance = max(map(row_variance, tables), default=0.0)
    sets = list(_rows(validations, wider, len(free), sizes, work, random))
    batches = (batch for whole in sets for batch in whole[work.ranks.share(len(whole))].batches(wider))
    linear = Linearised.of(wider, batches, free, variance, work.ranks)
    work.spent += factorisation_cost(len(free), wider)

    inside = next(validation for validation in validations if validation.term.interior)
    # One row of figures for each measure: by volume, and by the distance from the middle or from small parts.
    fields = Fields(system.values, wider, inside.draw.points, torch.stack(inside.draw.log_measures).exp())
    norms = fields.sizes(scales, system.unknowns)
    draws = random.normal(_TUNING.draws, len(free)).double()
    correction = linear.spread([-linear.factor.solve(linear.gradient)])
    # In high dimension a whole boundary, and the layer next to it, can count for nothing by volume.
    surfaces = [s for s in validations if s.term.region.cube_dimension and not (s.term.interior or s.term.rules)]
    on_surfaces = (Fields(system.values, wider, s.draw.points, s.weights[None]) for s in surfaces)
    at_surfaces = (_TUNING.surface_share * each.moved_by(correction) for each in on_surfaces)
    numerical = reduce(torch.maximum, at_surfaces, fields.moved_by(correction))
    numerical = numerical.maximum(_TUNING.roundings * torch.finfo(network.scale.dtype).eps * norms) * bool(loss)
    statistical, is_known, is_noise_known = torch.zeros_like(numerical), [True] * len(system.guesses), True
    if tables:
        fit = Fit.of(tables, [linear.leverage(table, wider) for table in tables])
        statistical = fit.deviation * fields.moved_by(linear.spread(map(linear.factor.backward, draws)))
        for place in range(1, len(system.guesses) + 1):
            deviation, is_known[-place] = fit.standard_error(linear.whitened_unit(-place))
            statistical[:, -place] = deviation * wider.scale[-place]
        is_noise_known, is_known = work.ranks.gather((fit.tells_its_noise, is_known))[0]
    errors = torch.hypot(numerical, statistical)
    values, constants = norms[:, system.unknowns :], errors[:, system.unknowns :]
    natural = natural_sizes(validations, scales, system.unknowns).nan_to_num(0, 0, 0)
    values.copy_(references_of_constants(values, constants, natural))
    in_null_space = fields.moved_by(linear.spread(linear.factor.solve(linear.ridge.sqrt() * draw) for draw in draws))
    in_null_space /= fields.moved_by(linear.spread(draws / linear.ridge.sqrt()))
    in_null_space *= discount(scales)  # a table sees as much as ever, however little it now weighs
    # A network is not stuck if the correction would lower the loss much, or move the fields far.
    removable = torch.maximum(-(correction[0][free] @ linear.gradient) / linear.loss, (numerical / norms).max())
    worst_measure = (errors / norms).where(errors != 0, 0).nan_to_num(math.inf, math.inf).amax(0)
    columns = worst_measure, in_null_space[0].nan_to_num(0)
    figures = torch.stack([*columns, norms[0], errors[0], statistical[0], removable.expand_as(norms[0])])
    relative, null_space_shares, sizes_of_fields, absolute, spreads, (removed, *_) = work.ranks.leading(
        figures
    ).tolist()
    worst = relative.index(max(relative))
    estimate = Estimate(
        relative[worst],
        worst,
        sizes_of_fields,
        is_stuck=bool(loss)
        and removed < _TUNING.least_removable
        and sum(t.loss for t in tables if looks_like_noise(t)) < loss / 2,
        unseen=null_space_shares,
        standard_errors=[
            e if known else math.nan for e, known in zip(absolute[system.unknowns :], is_known, strict=True)
        ],
        noise={table.term.label: noise_of(table) for table in tables},
        is_noise_known=is_noise_known,
        is_mostly_noise=is_mostly_noise(spreads[worst], absolute[worst]),
    )
    starts = [whole for whole in sets if whole.term.role is Role.INSTANT]
    return estimate, Correction(correction[0], linear, starts, fields, norms)


def _affordable(network: Network, sizes: Sizes, work: Budget) -> int:
    """How many weights to correct: fewer once a time limit has passed."""

    def cost(weights: int) -> float:
        counts = (
            (term, round(_TUNING.more_points * sizes.points_for(term, network, weights))) for term in sizes.system.terms
        )
        return sum(jacobian_cost(term, count, network, weights) for term, count in counts)

    weights = min(network.size, sizes.most_for_estimate)
    while weights > _TUNING.least_weights and cost(weights) > work.for_the_estimate:
        weights = weights * 9 // 10
    return weights


def _free_weights(narrow: Network, wide: Network, most: int, random: Random) -> Tensor:
    """The indices of the weights to correct. Those into new units do nothing, since nothing reads those units."""
    order = random.uniform(wide.size)
    for name, block in wide.blocks.views(order).items():
        if name in wide.hidden:
            block[narrow.width :] = math.inf
        elif name != OUTPUT:
            block.zero_()  # never left out
    most = min(int(order.isfinite().sum()), most + int((order == 0).sum()))
    return order.argsort(stable=True)[:most].sort().values


def _rows(
    validations: Sequence[Validation], network: Network, weights: int, sizes: Sizes, work: Budget, random: Random
) -> Iterator[TrainingSet]:
    for validation in validations:
        count = round(_TUNING.more_points * sizes.points_for(validation.term, network, weights))
        chosen, measure = thinned(validation, count, random)
        work.spent += jacobian_cost(validation.term, len(chosen), network, weights)
        points, row_weights = validation.points[chosen], validation.row_weights[chosen] * measure.sqrt()[:, None]
        yield TrainingSet(validation.term, Points(points.sites.double(), points.data.double()), row_weights.double())


@dataclass(frozen=True)
class Linearised:
    """The least-squares problem in the free weights."""

    size: int
    free: Tensor
    loss: Tensor
    gradient: Tensor
    factor: Factor
    ridge: Tensor  # what had to be added to the diagonal against rounding

    @staticmethod
    def of(network: Network, batches: Iterable[Batch], free: Tensor, variance: float, ranks: Ranks) -> "Linearised":
        """Given noise of that variance, the weights are taken to be known to about one, as they were at the start."""
        gradient, loss = network.scale.new_zeros(len(free)), network.scale.new_zeros(())

        def blocks() -> Iterator[Tensor]:
            for batch in batches:
                jacobian = gradient.new_empty(batch.rows, network.size)
                residual = batch.linearise(network, jacobian).flatten()
                jacobian = jacobian[:, free]
                gradient.addmv_(jacobian.T, residual)
                loss.add_(residual @ residual)
                yield jacobian

        gram = ranks.sum(lower_gram(blocks(), len(free), gradient))
        gram.diagonal().add_(variance)
        before = gram.diagonal().clone()
        factor = Factor((ridged_root(gram),))
        return Linearised(network.size, free, ranks.sum(loss), ranks.sum(gradient), factor, gram.diagonal() - before)

    def spread(self, changes: Iterable[Tensor]) -> list[Tensor]:
        """From the free weights to all."""
        return [change.new_zeros(self.size).index_copy(0, self.free, change) for change in changes]

    def whitened_unit(self, weight: int) -> Tensor:
        """Its squared length is a diagonal entry of the matrix's inverse."""
        unit = torch.zeros_like(self.gradient)
        unit[weight] = 1
        return self.factor.forward(unit)

    def leverage(self, table: Validation, network: Network) -> Tensor:
        """The table's rows of the Jacobian, or some that stand for all, where the whole matrix is the identity."""
        some, blocks = slice(None, None, 1 + len(table.points) // _TUNING.most_rows_to_trace), []
        points = Points(table.points.sites[some].double(), table.points.data[some].double())
        for batch in batches_of(table.term, points, table.row_weights[some].double(), network):
            blocks.append(self.gradient.new_empty(batch.rows, self.size))
            batch.linearise(network, blocks[-1])
        return whitened(torch.cat(blocks)[:, self.free], self.factor.triangles[0]) / math.sqrt(len(points))


@dataclass(frozen=True)
class Change:
    """Of a network's weights, taken to first order."""

    network: Network
    vector: Tensor

    def of(self, expression: Expression, points: Tensor) -> Tensor:
        """What it does to an expression that is linear in the fields, (point, component)."""
        # A complex step gives the derivative without the cancellation of a finite difference (Squire and Trapp, 1998).
        step = 1e-8 / self.vector.abs().max().clamp(min=1)
        stepped = self.network.holding(torch.complex(self.network.blocks.vector, step * self.vector))
        return evaluate(expression, stepped, points).imag / step


@dataclass(frozen=True)
class Fields:
    """Root mean squares over some points, (measure, field)."""

    values: Expression
    network: Network
    points: Tensor
    measures: Tensor  # (measure, point)

    def sizes(self, scales: Scales, unknowns: int) -> Tensor:
        """What errors are measured against. For a field that is zero, beside others that are not, that is its scale."""
        fields, typical = evaluate(self.values, self.network, self._some), scales.size[:unknowns]
        moved = self._norms(fields - scales.offset)[:, :unknowns] / typical
        least = pad(_TUNING.least_norm * typical * moved.amax(1, keepdim=True), (0, len(scales.size) - unknowns))
        return torch.maximum(self._norms(fields), least)

    def of_the_fields(self) -> Tensor:
        return self._norms(evaluate(self.values, self.network, self._some))

    def moved_by(self, changes: Sequence[Tensor]) -> Tensor:
        """To first order, and in the mean square over the changes of the weights."""
        moves = [self._norms(Change(self.network, change).of(self.values, self._some)) for change in changes]
        return torch.stack(moves).square().mean(0).sqrt()

    @property
    def _some(self) -> Tensor:
        return self.points[:: self._stride].double()

    def _norms(self, fields: Tensor) -> Tensor:
        weights = self.measures[:, :: self._stride].double()
        return (weights @ fields.square() / weights.sum(1, keepdim=True)).sqrt()

    @property
    def _stride(self) -> int:
        return 1 + len(self.points) * math.ceil(self.values.components / 5) // _TUNING.norm_points


@dataclass(frozen=True)
class Correction:
    """The linearised problem behind an estimate, which can be solved again for a change of the initial data."""

    vector: Tensor  # in the weights of the wider network
    linear: Linearised
    starts: Sequence[TrainingSet]  # the rows of the initial or final conditions
    fields: Fields
    norms: Tensor  # what errors are measured against, (measure, field)

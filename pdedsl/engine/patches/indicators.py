"""The a-posteriori error of a solution on patches, and which cells, axes and places it comes from.

The same rows are solved once more without the two highest degrees. The difference is the error of that lower solution,
and the ratio ρ of the two residuals says how much of it is left: ρ/(1 - ρ) times as much, if errors go as residuals do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import DEGREES_IN_TAIL, partials_of
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.patches.rows.groups import Kind
from pdedsl.engine.patches.rows.linearisation import Linearisation
from pdedsl.engine.patches.rows.weights import responses
from pdedsl.engine.sampling.validation import Validation


@dataclass(frozen=True)
class _Tuning:
    safety: float = 2.0
    # Of the lower solution's error, that the estimate may be: as a rule, and in a window of space and time.
    least_shares: tuple[float, float] = (0.3, 0.1)
    most_share: float = 5.0
    surprise: float = 30.0  # how much larger than a cell's own a residual at a fresh point must be, to count as unseen
    concentrated: float = 0.3  # a spread; that of an even loss is 0.58
    roughening: float = 1.0  # the power of the degree, for each order, by which a tail counts
    shadow: float = 0.25  # of a defect, that it may cause next door
    deviations: float = 3.5  # standard errors, by which their sum must differ from zero
    rounding: float = 1e-12


_TUNING = _Tuning()


@dataclass(frozen=True)
class Indicators:
    error: Tensor  # coefficients of a function that is like the error, and at least as large
    share: float  # of the lower solution's error, that this is
    ratio: float  # of the residual to that of the lower solution
    # By cell, in the units of the fields' sizes.
    defects: Tensor  # the root of the loss
    unseen: Tensor  # the residual's mass at fresh points, where the cell's own points show no sign of it
    shadows: Tensor  # how much of a defect a far larger one next door explains
    tails: Tensor  # (cell, axis)
    centres: Tensor  # (cell, axis), of the loss, in the cell's own coordinates
    spreads: Tensor

    @property
    def is_concentrated(self) -> Tensor:
        """(cell, axis): whether the loss lies at one place, as it does at a singularity or in a layer."""
        return (self.spreads < _TUNING.concentrated) | (self.centres.abs() > 2 * _TUNING.concentrated)


def indicators_of(
    at: Linearisation, patches: Patches, fresh: Sequence[Validation], window: tuple[Patches, Tensor] | None = None
) -> Indicators:
    """For a stage, `window` has the fields at all times, and by cell the residual to be expected between stages."""
    collocation, coefficients = at.collocation, patches.coefficients
    pointwise = at.pointwise(coefficients)
    residual = at.weighted(pointwise)
    difference = at.lowering(coefficients, residual)
    ratio = float((residual.norm() / (residual + at.change(difference)).norm()).nan_to_num(1))
    is_window = bool(collocation.system.arrow and collocation.system.space)
    share = min(_TUNING.most_share, max(_TUNING.least_shares[is_window], _TUNING.safety * ratio / max(1 - ratio, 1e-9)))

    inputs = patches.low.shape[1]
    sums, peaks = residual.new_zeros(len(coefficients), 1 + 2 * inputs), residual.new_zeros(len(coefficients))
    for group, values, weight in zip(collocation.groups, pointwise, at.weights.of_groups, strict=True):
        if group.kind == Kind.MEAN:
            continue
        squares, local = ((values * each[:, None]).square().sum(2) for each in (weight.points, weight.local))
        squares = squares * group.shares / len(group.sides)
        for side in group.sides:
            places = _own_coordinates(patches, side.cells, group.points)
            moments = (squares[:, None] @ torch.cat([places, places.square()], 2))[:, 0]
            sums.index_add_(0, side.cells, torch.cat([squares.sum(1, keepdim=True), moments], 1))
            peaks.scatter_reduce_(0, side.cells, local.amax(1).sqrt(), "amax")
    centres, second = (sums[:, 1:] / sums[:, :1]).nan_to_num(0).split(inputs, 1)
    spreads, unseen = (second - centres.square()).clamp(min=0).sqrt(), torch.zeros_like(peaks)
    defects, tails = sums[:, 0].sqrt(), tails_of(at, coefficients)
    whole, between = window or (patches, 0)
    for validation in fresh:
        cells, places, masses = _unseen(at, whole, validation, peaks + between)
        if len(cells):
            mass = torch.zeros_like(unseen).index_add_(0, cells, masses)
            centre = torch.zeros_like(centres).index_add_(0, cells, masses[:, None] * places) / mass[:, None]
            spread = torch.zeros_like(centres).index_add_(0, cells, masses[:, None] * (places - centre[cells]).square())
            leads = mass > torch.maximum(unseen, 1e-2 * defects)
            centres[leads], spreads[leads] = centre[leads], (spread / mass[:, None]).sqrt()[leads]
            read = {axis for part in validation.term.subformulas for axis in part.axes} or range(inputs)
            tails[leads] = is_read = tails.new_tensor([axis in read for axis in range(inputs)])
            # Several features in one cell are first told apart.
            widest = (spreads * is_read).amax(1, keepdim=True)
            spreads[leads] = widest[leads].where(is_read > 0, 1)
            centres[leads] *= (is_read * (widest < _TUNING.concentrated))[leads]
            unseen += mass
    return Indicators(share * difference, share, ratio, defects, unseen, _shadows(at, defects), tails, centres, spreads)


def _shadows(at: Linearisation, defects: Tensor) -> Tensor:
    pairs = [
        torch.stack([side.cells for side in group.sides]) for group in at.collocation.groups if len(group.sides) > 1
    ]
    shadows = torch.zeros_like(defects)
    for _ in range(3 * bool(pairs)):
        cells = torch.cat(pairs, 1)
        cast = _TUNING.shadow * defects.maximum(shadows)[cells.flip(0).flatten()]
        shadows.scatter_reduce_(0, cells.flatten(), cast, "amax")
    return shadows


def _own_coordinates(patches: Patches, cells: Tensor, points: Tensor) -> Tensor:
    low, high = patches.low[cells, None], patches.high[cells, None]
    return ((2 * points - low - high) / (high - low)).clamp(-1, 1)


def tails_of(at: Linearisation, coefficients: Tensor) -> Tensor:
    """The size of the two highest degrees along each axis, which counts more where the equations differentiate more."""
    collocation = at.collocation
    last = coefficients.new_tensor(collocation.basis.degrees)[:, None] - DEGREES_IN_TAIL
    scaled = coefficients / at.weights.local_sizes[..., None]
    parts = (collocation.mean_squares(scaled * is_last) for is_last in collocation.blank.exponents > last.clamp(min=0))
    orders = coefficients.new_tensor(collocation.mesh.rays.structure.orders).amax(0)
    return torch.stack([part.sum(1).sqrt() for part in parts], 1) * last.T.abs() ** (_TUNING.roughening * orders)


def _unseen(at: Linearisation, patches: Patches, validation: Validation, peaks: Tensor) -> tuple[Tensor, ...]:
    """The fresh points at which the residual is a surprise: their cells, their places there, and what each adds."""
    term, system, tree = validation.term, at.collocation.system, at.collocation.mesh.tree
    points, data = validation.points.sites[:, 0], validation.points.data[:, 0]
    low, high, whole = (points.new_tensor(each) for each in (tree.low[0], tree.high[0], system.high))
    if system.arrow:
        low[system.space], high[system.space] = patches.low[0, system.space], patches.high[0, system.space]
    chosen = ((points >= low) & (points <= high)).all(1).nonzero()[:, 0]
    if not len(chosen):
        return chosen, points[:0], peaks[:0]
    points, data, expression = points[chosen], data[chosen], term.expression
    cells = patches.cells_at(points, patches.materials_at(expression, points))
    if term.has_branches:
        normals = validation.draw.normals
        data = at.collocation.data_of(term, points, None if normals is None else normals[chosen], cells)[:, 0]
    jets = [patches.jet(expression, part) for part in points.split(patches.chunk_length(expression))]
    values, gradients = field_gradients(expression, torch.cat(jets, 1), data)
    partials, weights = map(points.new_tensor, partials_of(expression.channels, points.shape[1]))
    magnitudes = (torch.stack(gradients).permute(2, 0, 3, 1) @ weights).abs()
    local = responses(magnitudes, partials, at.weights.lengths[cells], at.weights.local_sizes[cells]).sum(2)
    extent = (whole - points.new_tensor(system.low))[None] / 2
    distant = responses(magnitudes, partials, extent, at.sizes[None]).sum(2)
    shares = validation.draw.log_measures[0 if term.interior else -1][chosen].exp()
    if term.interior:
        # A spike in a coefficient must not scale its own mass away.
        distant = distant.minimum(distant.median(0).values)
        local = local.minimum(at.weights.equation_responses(term)[cells])
        shares = shares.minimum(at.collocation.volumes[cells] * ((high - low) / 2 / extent).prod())
    values = values.nan_to_num(0, 0, 0)
    is_surprise = values.abs() > local * (_TUNING.surprise * peaks[cells, None] + _TUNING.rounding)
    masses = (shares[:, None] * values / distant).nan_to_num(0, 0, 0)
    # The cell's own rule gives the residual no mass. If these points are sure that it has one, that rule is too coarse.
    sums, squares = (
        masses.new_zeros(len(peaks), masses.shape[1]).index_add_(0, cells, each) for each in (masses, masses**2)
    )
    is_sure = (sums.abs() > _TUNING.deviations * squares.sqrt())[cells] & (values.abs() > local * _TUNING.rounding)
    masses = ((is_surprise | is_sure & term.interior) * masses.abs()).amax(1)
    kept = masses > 0
    return cells[kept], _own_coordinates(patches, cells[kept], points[kept, None])[:, 0], masses[kept]

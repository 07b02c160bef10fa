"""Weighted least squares for measurements, whose noise the equations must not be bent to fit.

A table starts heavy, to lead the fields to the right place. Its weight then falls twentyfold, and further as far as
is needed to keep its misfit level with the equations' residual.

A misfit e passes for noise by its roughness Σ(e_i - e_j)²/2Σe_i², with j the row nearest to i, which is 1 for
independent errors and near 0 for smooth ones: von Neumann's ratio (1941), for scattered points.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation


@dataclass(frozen=True)
class _Noise:
    """What passes for noise, and how a table's weight falls for it."""

    most_rows: int = 2000  # among which neighbours are sought
    least_roughness: float = 0.5
    smooth_by_chance: float = 2.3  # over the root of the rows: how far under one the roughness of noise may fall
    small_misfit: float = 0.1  # against the spread of the measurements
    balance: float = 3  # the data's loss against that of all else
    fastest_fall: float = 4  # a stage, slow enough for the inferred values to follow
    most_lasting_trust: float = 0.05  # any more, and a kink at each measurement costs less than its misfit
    least_discount: float = 0.02  # of that trust, under which the noise limits the accuracy


_NOISE = _Noise()
NOISY = "the noise in the data limits the accuracy"


def looks_like_noise(validation: Validation) -> bool:
    """Noise differs from one measurement to the nearest as much as from zero. A fault of the model is smooth."""
    stride = 1 + len(validation.points) // _NOISE.most_rows
    points, misfit = validation.draw.points[::stride].double(), validation.residual[::stride, 0]
    scaled = ((points - points.mean(0)) / points.std(0, correction=0)).nan_to_num(0, 0, 0)
    nearest = torch.cdist(scaled, scaled).fill_diagonal_(math.inf).argmin(1)

    def roughness(values: Tensor) -> float:
        return float((values - values[nearest]).square().sum() / 2 / values.square().sum())

    assert validation.draw.measured is not None
    signal = validation.draw.measured[::stride] - validation.draw.measured[::stride].mean()
    # Between probes so far apart that the measurements themselves are rough, only a small misfit may pass for noise.
    is_small = noise_of(validation) < _NOISE.small_misfit * float(signal.square().mean().sqrt())
    least = min(_NOISE.least_roughness, 1 - _NOISE.smooth_by_chance / math.sqrt(len(points)))
    return roughness(misfit) > max(0, least) and (is_small or not roughness(signal) > _NOISE.least_roughness)


def balanced(scales: Scales, validations: Sequence[Validation], is_slow: bool) -> Scales:
    """In the end each row counts as one over its table's noise variance, as it does in a maximum-likelihood fit."""
    tables = [validation for validation in validations if validation.term.measured]
    others = sum(validation.loss for validation in validations if not validation.term.measured)
    rows, trust = sum(len(table.points) for table in tables), dict(scales.trust)
    for table in tables:
        fair = _NOISE.balance * others * len(table.points) / rows
        now = trust.get(table.term.label, 1.0)
        wanted = min(now, _NOISE.most_lasting_trust)
        # A smooth misfit may still be on its way out, and needs its weight for that.
        if table.loss > 2 * fair and (is_slow or looks_like_noise(table)):
            wanted = min(wanted, now * math.sqrt(fair / table.loss))
        trust[table.term.label] = max(wanted, now / _NOISE.fastest_fall)
    return scales if trust == scales.trust else replace(scales, trust=trust)


def discount(scales: Scales) -> float:
    """How far noise has lowered the lightest table's weight."""
    return min(1, min(scales.trust.values(), default=1) / _NOISE.most_lasting_trust)


def is_limited_by_noise(scales: Scales) -> bool:
    return discount(scales) < _NOISE.least_discount


def row_variance(table: Validation) -> float:
    """Of the noise in one weighted row. Errors that are smooth do not average out, and count as a single one."""
    return table.loss / (len(table.points) if looks_like_noise(table) else 1)


def noise_of(table: Validation) -> float:
    """The root mean square misfit, in the measurements' own units."""
    return float((table.residual / table.row_weights).square().mean().sqrt())

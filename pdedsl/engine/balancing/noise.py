"""Measurements carry noise, which the equations must not be bent to fit.

A table starts heavy, to lead the fields to the right place. Its weight then falls twentyfold, and further as far as
is needed to keep its misfit level with the equations' residual.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation

_MOST_ROWS = 2000
_LEAST_ROUGHNESS = 0.5
_SMOOTH_BY_CHANCE = 2.3  # over the root of the rows: how far under one the roughness of noise may fall
_BALANCE = 3  # the data's loss against that of all else
_FASTEST_FALL = 4  # a stage, slow enough for the inferred values to follow
_MOST_LASTING_TRUST = 0.05  # any more, and a kink at each measurement costs less than its misfit
_LEAST_DISCOUNT = 0.02
_SMALL_MISFIT = 0.1  # against the spread of the measurements


def looks_like_noise(validation: Validation) -> bool:
    """Noise differs from one measurement to the nearest as much as from zero. A fault of the model is smooth."""
    stride = 1 + len(validation.points) // _MOST_ROWS
    points, misfit = validation.draw.points[::stride].double(), validation.residual[::stride, 0]
    scaled = ((points - points.mean(0)) / points.std(0, correction=0)).nan_to_num(0, 0, 0)
    nearest = torch.cdist(scaled, scaled).fill_diagonal_(math.inf).argmin(1)

    def roughness(values: Tensor) -> float:
        return float((values - values[nearest]).square().sum() / 2 / values.square().sum())

    assert validation.draw.measured is not None
    signal = validation.draw.measured[::stride] - validation.draw.measured[::stride].mean()
    # Between probes so far apart that the measurements themselves are rough, only a small misfit may pass for noise.
    is_small = noise_of(validation) < _SMALL_MISFIT * float(signal.square().mean().sqrt())
    least = min(_LEAST_ROUGHNESS, 1 - _SMOOTH_BY_CHANCE / math.sqrt(len(points)))
    return roughness(misfit) > max(0, least) and (is_small or not roughness(signal) > _LEAST_ROUGHNESS)


def balanced(scales: Scales, validations: Sequence[Validation], is_slow: bool) -> Scales:
    """In the end each row counts as one over its table's noise variance, as it does in a maximum-likelihood fit."""
    tables = [validation for validation in validations if validation.term.measured]
    others = sum(validation.loss for validation in validations if not validation.term.measured)
    rows, trust = sum(len(table.points) for table in tables), dict(scales.trust)
    for table in tables:
        fair = _BALANCE * others * len(table.points) / rows
        now = trust.get(table.term.label, 1.0)
        wanted = min(now, _MOST_LASTING_TRUST)
        # A smooth misfit may still be on its way out, and needs its weight for that.
        if table.loss > 2 * fair and (is_slow or looks_like_noise(table)):
            wanted = min(wanted, now * math.sqrt(fair / table.loss))
        trust[table.term.label] = max(wanted, now / _FASTEST_FALL)
    return scales if trust == scales.trust else replace(scales, trust=trust)


def discount(scales: Scales) -> float:
    """How far noise has lowered the lightest table's weight."""
    return min(1, min(scales.trust.values(), default=1) / _MOST_LASTING_TRUST)


def is_limited_by_noise(scales: Scales) -> bool:
    return discount(scales) < _LEAST_DISCOUNT


def row_variance(table: Validation) -> float:
    """Of the noise in one weighted row. Errors that are smooth do not average out, and count as a single one."""
    return table.loss / (len(table.points) if looks_like_noise(table) else 1)


def noise_of(table: Validation) -> float:
    """The root mean square misfit, in the measurements' own units."""
    return float((table.residual / table.row_weights).square().mean().sqrt())

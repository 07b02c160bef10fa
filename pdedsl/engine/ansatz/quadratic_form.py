"""A whole quadratic form in many inputs, added to a field. Hidden units would need twice its weights to span it.

The form is xᵀUx, and its weights are the upper triangle U, row by row.
The inputs have the slopes `rates` along their own axes.
"""

import torch
from torch import Tensor

from pdedsl.engine.taylor.diagonal import layout_of, split
from pdedsl.engine.taylor.jets import Channels


def form_jet(channels: Channels, weights: Tensor, inputs: Tensor, rates: Tensor) -> Tensor:
    """(channel, point, 1)"""
    layout, upper = layout_of(channels, inputs), weights.new_zeros(len(rates), len(rates))
    upper = upper.index_put(tuple(_pairs(rates)), weights[0])
    hessian = upper + upper.T
    gradient = inputs @ hessian
    higher = layout.weights @ (hessian * rates.outer(rates))[layout.first, layout.second]
    value, slopes = (gradient * inputs).sum(-1) / 2, (gradient * rates)[:, layout.slope_axes].T
    return torch.cat([value[None], slopes, higher[:, None].expand(-1, inputs.shape[0])])[..., None]


def form_rows(channels: Channels, cotangent: Tensor, inputs: Tensor, rates: Tensor) -> Tensor:
    """(point, 1, weight)"""
    layout, count = layout_of(channels, inputs), len(rates)
    value, slopes, higher = split(channels, cotangent, count)
    slopes = slopes[:, 0] * rates
    rows = torch.stack([value * inputs + slopes, inputs], -1) @ torch.stack([inputs, slopes], 1)
    first, second = layout.first, layout.second
    rows[:, first, second] += (
        higher[..., 0].T @ layout.weights * (rates[first] * rates[second] * (1 + (first == second)))
    )
    first, second = _pairs(rates)
    return rows.flatten(1).index_select(1, first * count + second)[:, None]


def _pairs(rates: Tensor) -> Tensor:
    return torch.triu_indices(len(rates), len(rates), device=rates.device)

"""Sparse Taylor mode for the first layer, where ∂x_i/∂x_j = δ_ij.

With many inputs, their jet is nearly all zeros, and a pass would cost the square of their number.
Each input, and its square, has a slope along its own axis alone. A diagonal jet keeps just that one, so all the
slope channels become one: (value, own slope, higher channels...).
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.taylor.jets import Channel, Channels, channel_order


class Layout(NamedTuple):
    slope_axes: Tensor
    # The second derivatives that occur, by their two axes, and the weight of each in each higher channel.
    first: Tensor
    second: Tensor
    weights: Tensor


def layout_of(channels: Channels, like: Tensor) -> Layout:
    return _layout(channels.all, like.device, like.dtype)


@lru_cache(maxsize=256)
def _layout(channels: tuple[Channel, ...], device: torch.device, dtype: torch.dtype) -> Layout:
    higher = [{axes: weight for weight, axes in channel} for channel in channels if channel_order(channel) > 1]
    pairs = sorted({axes for channel in higher for axes in channel if len(axes) == 2})
    slopes = [channel[0][1][0] for channel in channels if channel_order(channel) == 1]
    weights = torch.tensor([[each.get(pair, 0.0) for pair in pairs] for each in higher], device=device, dtype=dtype)
    first, second = torch.tensor(pairs, device=device, dtype=torch.long).reshape(-1, 2).T
    return Layout(
        torch.tensor(slopes, device=device, dtype=torch.long), first, second, weights.reshape(len(higher), len(pairs))
    )


def diagonal_jet(channels: Channels, inputs: Tensor, rates: Tensor, with_squares: bool) -> Tensor:
    """Of inputs that have those slopes, and perhaps of their squares after them."""
    _, first, second, weights = layout_of(channels, inputs)
    jet = torch.cat([inputs[None], rates.expand(1, *inputs.shape), inputs.new_zeros(len(weights), *inputs.shape)])
    if not with_squares:
        return jet
    axes = torch.arange(len(rates), device=rates.device)
    curvatures = weights @ ((first[:, None] == axes) & (second[:, None] == axes)).to(rates) * 2 * rates.square()
    squares = [inputs.square()[None], (2 * rates * inputs)[None], curvatures[:, None].expand(-1, *inputs.shape)]
    return torch.cat([jet, torch.cat(squares)], -1)


def times(channels: Channels, jet: Tensor, weights: Tensor, inputs: int) -> Tensor:
    """The full jet of the product with (column, unit) weights."""
    axes, others = layout_of(channels, jet).slope_axes, jet @ weights
    own, factors = jet[1].T.unflatten(0, (-1, inputs))[:, axes, :, None], weights.unflatten(0, (-1, inputs))[:, axes]
    # A batched product would make a tiny call for each axis.
    slopes = own[0] * factors[0, :, None]
    for part, factor in zip(own[1:], factors[1:], strict=True):
        slopes = slopes.addcmul(part, factor[:, None])
    return torch.cat([others[:1], slopes, others[2:]])


def outer(channels: Channels, cotangent: Tensor, jet: Tensor, inputs: int) -> Tensor:
    """(point, unit, column): the sum over the channels of cotangent ⊗ jet."""
    value, slopes, higher = split(channels, cotangent, inputs)
    rows = torch.cat([value[None], higher]).permute(1, 2, 0) @ torch.cat([jet[:1], jet[2:]]).transpose(0, 1)
    rows.unflatten(-1, (-1, inputs)).addcmul_(slopes[:, :, None], jet[1].unflatten(-1, (-1, inputs))[:, None])
    return rows


def split(channels: Channels, cotangent: Tensor, inputs: int) -> tuple[Tensor, Tensor, Tensor]:
    """Its value channel, its slopes as (point, unit, input), and its higher channels."""
    axes = layout_of(channels, cotangent).slope_axes
    slopes = cotangent.new_zeros(*cotangent.shape[1:], inputs)
    slopes[..., axes] = cotangent[1 : 1 + len(axes)].permute(1, 2, 0)
    return cotangent[0], slopes, cotangent[1 + len(axes) :]

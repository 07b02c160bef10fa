"""Initialisation and widening of a network.

A new first-layer unit σ(s·d·(x - c)) is centred at a point c of large residual, with a random direction d and a slope
s that suits the residual's length there: a residual-driven form of Nguyen and Widrow's rule (1990).
Widening preserves the function, as in Chen, Goodfellow and Shlens, Net2Net, 2016.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from pdedsl.engine.ansatz.blocks import Blocks
from pdedsl.engine.ansatz.network import CONSTANTS, MANY_INPUTS, OUTPUT, PRODUCTS, PROJECTION, Network, hidden_name
from pdedsl.engine.runtime.random_numbers import Random


@dataclass(frozen=True)
class _Initialisation:
    """The mix of new first-layer units."""

    most_for_all_products: int = 4  # features, up to which every unit gets a whole quadratic of its own
    matched_share: float = 0.5  # of the units, whose slope or wavelength is the local one
    matched_slope: float = 0.55  # the least, over the residual's length; the most is twice that
    bowl_share: float = 0.6  # of the units, given squared inputs
    bowl_bias: float = 0.3
    least_wavenumber: float = 4.0  # that the range of the unmatched waves reaches
    repulsion: float = 0.1  # the factor on the chance of an anchor for each chosen one within reach


_INITIALISATION = _Initialisation()


@dataclass(frozen=True)
class Anchors:
    """Normalised features at places of large residual, each with the length over which the residual varies there."""

    centres: Tensor
    lengths: Tensor
    rates: Tensor | float = 1.0  # for each feature, the wavenumber that the operator itself suggests


def empty_network(features: Tensor, unknowns: int, depth: int, kind: str, constants: int = 0) -> Network:
    """A network with no hidden units, whose inputs span [-1, 1] on the given values of the features."""
    low, high = features.aminmax(dim=0)
    count = len(low)
    forms = features.new_zeros(count, count).fill_diagonal_(1)
    layers = {}
    if kind != "quadratic":
        forms = forms[:0]
    elif count <= _INITIALISATION.most_for_all_products:
        first, second = torch.triu_indices(count, count, 1, device=forms.device)
        forms = torch.cat([forms, (forms[first] + forms[second]) / math.sqrt(2)])
    elif count < MANY_INPUTS:
        layers[PROJECTION], forms = pad(forms, (0, 1)), forms[:0]
    layers[hidden_name(0)] = features.new_zeros(0, count + len(forms) + len(layers.get(PROJECTION, ())) + 1)
    layers |= {hidden_name(index): features.new_zeros(0, 1) for index in range(1, depth)}
    layers[OUTPUT] = features.new_zeros(unknowns, 1 if kind == "mlp" else count + 1)
    if kind == "products":
        layers[PRODUCTS] = features.new_zeros(1, count * (count + 1) // 2)
    if constants:
        layers[CONSTANTS] = features.new_zeros(constants, 1)
    return Network(
        Blocks.of(layers),
        centre=(low + high) / 2,
        radius=torch.where(high > low, (high - low) / 2, 1),
        offset=low.new_zeros(unknowns + constants),
        scale=low.new_ones(unknowns + constants),
        forms=forms,
        first_activation="sine" if kind == "sine" else "tanh",
        skips=kind != "mlp",
    )


def glorot_network(empty: Network, width: int, random: Random) -> Network:
    """Glorot and Bengio (2010): uniform weights that keep the variance from layer to layer, and no biases."""
    layers = {}
    for name, (units, columns) in empty.outline(width).blocks.shapes.items():
        layers[name] = pad((2 * random.uniform(units, columns - 1) - 1) * math.sqrt(6 / (units + columns - 1)), (0, 1))
    return empty.with_layers(layers)


def widened(network: Network, width: int, anchors: Anchors, random: Random) -> Network:
    """New units feed only other new units, so the network's values stay as they were."""
    network = network.with_skips()
    if PROJECTION in network.layers and not network.width:
        centred = torch.cat([network.layers[PROJECTION][:, :-1], -anchors.centres.mean(0)[:, None]], 1)
        network = network.with_layers({PROJECTION: centred})
    added = width - network.width
    first, *deeper = network.hidden
    place = _waves if network.first_activation == "sine" else _ridges_and_bowls
    layers = {first: torch.cat([network.layers[first], place(network, added, anchors, random)])}
    for name in deeper:
        old = _with_new_inputs(network.layers[name], [network.width], added)
        layers[name] = torch.cat([old, random.normal(added, width + 1) / math.sqrt(width + 1)])
    ends = [len(network.centre) + network.width * (index + 1) for index in range(len(network.hidden))]
    layers[OUTPUT] = _with_new_inputs(network.layers[OUTPUT], ends, added)
    return network.with_layers(layers)


def _with_new_inputs(layer: Tensor, places: list[int], count: int) -> Tensor:
    *parts, bias = layer.tensor_split(places, 1)
    return torch.cat([*(pad(part, (0, count)) for part in parts), bias], 1)


def _spread_out(anchors: Anchors, count: int, random: Random) -> Tensor:
    """Random anchors, favouring those out of reach of the ones before, so that no peak goes without a unit."""
    appeal, chosen = torch.ones_like(anchors.lengths), []
    for _ in range(count):
        chosen.append(random.choice(appeal, 1))
        covered = (anchors.centres - anchors.centres[chosen[-1]]).norm(dim=1) < 2 * anchors.lengths[chosen[-1]]
        appeal = torch.where(covered, appeal * _INITIALISATION.repulsion, appeal)
        appeal /= appeal.max()
    return torch.cat(chosen)


def _first(share: float, count: int, random: Random) -> Tensor:
    return torch.arange(count, device=random.device)[:, None] < share * count


def _slopes(count: int, anchors: Anchors, random: Random) -> tuple[Tensor, Tensor, Tensor]:
    """For each new unit: an anchor, a slope and a direction. Half the slopes match the anchor; the rest are gentler."""
    chosen = _spread_out(anchors, count, random)
    local, power = (1 / anchors.lengths[chosen, None]).clamp(min=1), random.uniform(count, 1)
    is_matched = _first(_INITIALISATION.matched_share, count, random)
    slopes = torch.where(is_matched, _INITIALISATION.matched_slope * local * 2**power, local**power)
    return anchors.centres[chosen], slopes, normalize(random.normal(count, anchors.centres.shape[1]), dim=1)


def _waves(network: Network, count: int, anchors: Anchors, random: Random) -> Tensor:
    """Half have the operator's own wavelength, and the others a range of longer and shorter ones."""
    _, slopes, directions = _slopes(count, anchors, random)
    natural = _first(_INITIALISATION.matched_share, count, random)
    spread = (anchors.rates * slopes).clamp(min=_INITIALISATION.least_wavenumber) * random.uniform(count, 1)
    return torch.cat([directions * torch.where(natural, anchors.rates, spread), math.pi * random.uniform(count, 1)], 1)


def _ridges_and_bowls(network: Network, count: int, anchors: Anchors, random: Random) -> Tensor:
    """Ridges pass through their anchors. Given squared inputs, some units are bowls round theirs instead."""
    centres, slopes, directions = _slopes(count, anchors, random)
    affine = network.layers.get(PROJECTION, pad(network.forms, (0, 1)))
    forms, projected = affine[:, :-1], pad(centres, (0, 1), value=1.0) @ affine.T
    is_bowl = _first(_INITIALISATION.bowl_share, count, random) & bool(len(forms))
    curvature = is_bowl * slopes.square() / (2 * forms.square().sum(1))
    curvature[:, centres.shape[1] :] = 0
    linear = slopes * directions / (1 + 4 * is_bowl) - 2 * (curvature * projected) @ forms
    at_centre = (linear * centres).sum(1, keepdim=True) + (curvature * projected.square()).sum(1, keepdim=True)
    bias = random.normal(count, 1) / 2 + _INITIALISATION.bowl_bias * is_bowl.to(linear) - at_centre
    return torch.cat([linear, curvature, bias], 1)

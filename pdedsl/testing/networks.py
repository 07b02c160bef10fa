"""Small random networks, and their derivatives by nested autograd."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from hypothesis import strategies as st
from torch import Tensor

from pdedsl.engine import Anchors, Channels, Network, System, empty_network, glorot_network, widened
from pdedsl.lowering.features import features_of
from pdedsl.problem import Partial, Problem
from pdedsl.testing.fields import AMPLITUDES
from pdedsl.testing.reference import EPSILON, Bounded, Reference, nested_partials
from pdedsl.testing.subjects import SEEDS, centre_and_radius, double_random, uniform_draw, unit_rates

_WIDTH, _DEPTH = 4, 2
_ROUNDINGS = 100  # lost in a pass through the network


class RandomNetwork(NamedTuple):
    """The arguments of `random_network`, which are what shrinks and is shown."""

    seed: int
    amplitude: float
    kind: str

    def __repr__(self) -> str:
        return f"random_network(seed={self.seed}, amplitude={self.amplitude:g}, kind={self.kind!r})"


def networks() -> st.SearchStrategy[RandomNetwork]:
    return st.builds(RandomNetwork, SEEDS, AMPLITUDES, st.sampled_from(["quadratic", "sine", "plain", "mlp"]))


def random_network(system: System, seed: int = 0, amplitude: float = 1.0, kind: str = "quadratic") -> Network:
    """The solver's own architecture, with every weight random so that no path through it is idle."""
    random = double_random(seed)
    features = system.values.features(uniform_draw(system.domain, 64, seed).points)[0]
    network = empty_network(features, system.unknowns, _DEPTH, kind, len(system.guesses))
    if kind == "mlp":  # widening would give it skips
        network = glorot_network(network, _WIDTH, random)
    else:
        centres = (features - network.centre) / network.radius
        network = widened(network, _WIDTH, Anchors(centres, torch.ones_like(centres[:, 0])), random)
    layers = {name: random.normal(*old.shape) / math.sqrt(old.shape[1]) for name, old in network.layers.items()}
    offset, scale = amplitude * (0.5 + random.uniform(2, len(system.names)))
    return replace(network.with_layers(layers), offset=offset, scale=scale)


def network_partials(problem: Problem, network: Network, points: Tensor, partials: Sequence[Partial]) -> Bounded:
    """(point, partial). Only values go through the network here, and no generated code is run."""
    features, values_only = features_of(problem), Channels([])

    def fields(inputs: Tensor) -> Tensor:
        columns = inputs[:, list(features.axes)]
        if features.extra:
            reference = Reference(dict(zip(problem.inputs, inputs.unbind(-1), strict=True)))
            columns = torch.cat([columns, reference.values(features.extra)], -1)
        return network.forward(values_only, network.prepare(values_only, columns[None])).fields[0]

    values = nested_partials(fields, points, partials)
    centre, radius = centre_and_radius(problem)
    sizes = values.abs() + network.scale[[unknown for unknown, _ in partials]] * unit_rates(problem, partials)
    roundings = _ROUNDINGS + (centre / radius).abs().max()  # a domain far from the origin has coarser points
    return Bounded(values, (roundings * EPSILON * sizes).nan_to_num(math.inf, math.inf))

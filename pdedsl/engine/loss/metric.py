"""The norm in which a Gauss-Newton step is kept short.

A sharp unit far from the origin has huge weights that must move together. So in the first layer a step is measured
by how much it changes each unit's input where that unit is not saturated, which does not depend on place or width.
For a unit z = w·x̂, where x̂ is the input with a one appended, that is ‖δw‖² = Σ a(z)(δw·x̂)² / Σ a(z) over the points,
with a(z) = (1 + z²)⁻², or one for a sine.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.ansatz.network import OUTPUT, PROJECTION, Network
from pdedsl.engine.loss.residuals import TrainingSet
from pdedsl.engine.optimisers.dense import Metric
from pdedsl.engine.terms import Expression


@dataclass(frozen=True)
class _Tuning:
    # Against the plain length of the step in the other layers.
    first_layer_weight: float = 0.3
    weight_with_projection: float = 0.03
    # Added to each block's diagonal.
    first_layer_ridge: float = 1e-6
    projection_ridge: float = 0.1
    most_points: int = 2000


_TUNING = _Tuning()


def step_metric(network: Network, values: Expression, sets: Sequence[TrainingSet], bias_damping: float) -> Metric:
    points = torch.cat([whole.points.sites[:, 0] for whole in sets])
    inputs = network.prepared(values, points[:: 1 + len(points) // _TUNING.most_points])
    done = network.forward(values.channels, inputs, reversible=True)
    first = network.hidden[0]
    z = done.traces[first].z[0]
    activity = torch.ones_like(z) if network.first_activation == "sine" else (1 + z.square()) ** -2
    weight = _TUNING.weight_with_projection if PROJECTION in network.layers else _TUNING.first_layer_weight
    activity *= weight / activity.sum(0)
    stacks = [_second_moments(done.inputs[first][0], activity, _TUNING.first_layer_ridge)]
    if PROJECTION in network.layers:
        # A linear form reaches the units through its square.
        reach = activity @ network.layers[first][:, -1 - len(network.layers[PROJECTION]) : -1].square()
        reach *= done.traces[PROJECTION].derivatives[1].square()
        stacks.insert(0, _second_moments(done.inputs[PROJECTION][0], reach, _TUNING.projection_ridge))
    leading, diagonal = _block_diagonal(stacks), torch.ones_like(network.blocks.vector)
    network.blocks.views(diagonal)[OUTPUT][:, -1] = bias_damping
    return Metric(leading, diagonal[len(leading) :])


def _block_diagonal(stacks: Sequence[Tensor]) -> Tensor:
    """From stacks of blocks, without a copy for each block."""
    return torch.block_diag(*(stack.permute(1, 2, 0).diag_embed(0, 0, 2).flatten(2).flatten(0, 1) for stack in stacks))


def _second_moments(inputs: Tensor, weights: Tensor, ridge: float) -> Tensor:
    """For each column of weights, the weighted second moments of the inputs and the bias."""
    inputs = pad(inputs, (0, 1), value=1.0)
    moments = (weights.T[:, :, None] * inputs).mT @ inputs
    moments.diagonal(dim1=1, dim2=2).mul_(1 + 1e3 * torch.finfo(inputs.dtype).eps).add_(ridge)
    return moments

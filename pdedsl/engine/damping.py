"""The norm in which a Gauss-Newton step is kept short.

A sharp unit far from the origin has huge weights that must move together. So in the first layer a step is measured
by how much it changes each unit's input where that unit is not saturated, which does not depend on place or width.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.jets import Channels
from pdedsl.engine.network import PROJECTION, Network

# Against the plain length of the step in the other layers, without and with a projection.
_FIRST_LAYER_WEIGHTS = 0.3, 0.03
_MOST_POINTS = 2000


def step_metric(network: Network, inputs: Tensor) -> Tensor:
    """A positive definite matrix over the weights. `inputs` holds the prepared values at the training points."""
    done = network.forward(Channels(()), inputs[None, :: 1 + len(inputs) // _MOST_POINTS], reversible=True)
    first = network.hidden[0]
    z = done.traces[first].z[0]
    activity = torch.ones_like(z) if network.first_activation == "sine" else (1 + z.square()) ** -2
    activity *= _FIRST_LAYER_WEIGHTS[PROJECTION in network.layers] / activity.sum(0)
    blocks = _second_moments(done.inputs[first][0], activity, 1e-6)
    if PROJECTION in network.layers:
        # A linear form reaches the units through its square.
        reach = activity @ network.layers[first][:, -1 - len(network.layers[PROJECTION]) : -1].square()
        reach *= done.traces[PROJECTION].derivatives[1].square()
        blocks = _second_moments(done.inputs[PROJECTION][0], reach, 0.1) + blocks
    leading = torch.block_diag(*blocks)
    metric = inputs.new_zeros(network.size, network.size).fill_diagonal_(1)
    metric[: len(leading), : len(leading)] = leading
    return metric


def _second_moments(inputs: Tensor, weights: Tensor, ridge: float) -> list[Tensor]:
    """For each column of weights, the weighted second moments of the inputs and the bias."""
    inputs = pad(inputs, (0, 1), value=1.0)
    moments = (weights.T[:, :, None] * inputs).mT @ inputs
    moments.diagonal(dim1=1, dim2=2).mul_(1 + 1e3 * torch.finfo(inputs.dtype).eps).add_(ridge)
    return list(moments)

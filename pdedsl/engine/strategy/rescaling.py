"""The fields' sizes are first guessed from the data. After a stage they can be measured."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.balancing.constants import natural_sizes
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.strategy.start import Start


def remeasured(
    start: Start, scales: Scales, network: Network, validations: Sequence[Validation], residual: float
) -> tuple[Scales, Network]:
    """As they are, unless a size is out by more than a factor of two. `residual` is the network's relative one."""
    points = torch.cat([validation.draw.points[:: 1 + len(validation.points) // 1000] for validation in validations])
    values, first = evaluate(start.system.values, network, points).nan_to_num(0, 0, 0), start.scales
    # A field that is still forming, or is truly constant, must not drag its scale to zero.
    size = (values - first.offset).abs().amax(0).maximum(first.size / (30 if residual < 1e-2 else 1))
    is_constant = torch.arange(len(size), device=size.device) >= start.system.unknowns
    unknowns = start.system.unknowns
    # A guess that was far too large says nothing of a constant's size.
    usual = torch.cat([size[:unknowns], first.size[unknowns:].fmin(10 * natural_sizes(validations, scales, unknowns))])
    size = torch.where(is_constant, values[0].abs().maximum(1e-4 * usual), size)
    if (size / scales.size).log().abs().max() <= math.log(2):
        return scales, network
    # The rows follow a constant's value. Its steps must not, or one that passes zero would stay there.
    network = network.rescaled(torch.where(is_constant, size.maximum(usual), size))
    return replace(scales, offset=torch.where(is_constant, values[0], first.offset), size=size), network

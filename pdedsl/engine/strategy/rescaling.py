"""The fields' sizes are first guessed from the data. After a stage they can be measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.balancing.constants import natural_sizes
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.strategy.start import Start


@dataclass(frozen=True)
class _Tuning:
    points: int = 1000  # of each term
    tolerated: float = 2  # the factor by which a size may be out
    solved: float = 1e-2  # the relative residual under which a field's size may fall below the first guess
    most_fall: float = 30  # then
    # An inferred constant's usual size is at most this many times its natural one, and its scale at least this share.
    most_over_natural: float = 10
    least_share_of_usual: float = 1e-4


_TUNING = _Tuning()


def remeasured(
    start: Start, scales: Scales, network: Network, validations: Sequence[Validation], residual: float
) -> tuple[Scales, Network]:
    """As they are, unless a size is out by too large a factor. `residual` is the network's relative one."""
    points = torch.cat([each.draw.points[:: 1 + len(each.points) // _TUNING.points] for each in validations])
    values, first = evaluate(start.system.values, network, points).nan_to_num(0, 0, 0), start.scales
    # A field that is still forming, or is truly constant, must not drag its scale to zero.
    size = (
        (values - first.offset)
        .abs()
        .amax(0)
        .maximum(first.size / (_TUNING.most_fall if residual < _TUNING.solved else 1))
    )
    is_constant = torch.arange(len(size), device=size.device) >= start.system.unknowns
    unknowns = start.system.unknowns
    # A guess that was far too large says nothing of a constant's size.
    most = _TUNING.most_over_natural * natural_sizes(validations, scales, unknowns)
    usual = torch.cat([size[:unknowns], first.size[unknowns:].fmin(most)])
    size = torch.where(is_constant, values[0].abs().maximum(_TUNING.least_share_of_usual * usual), size)
    if (size / scales.size).log().abs().max() <= math.log(_TUNING.tolerated):
        return scales, network
    # The rows follow a constant's value. Its steps must not, or one that passes zero would stay there.
    network = network.rescaled(torch.where(is_constant, size.maximum(usual), size))
    return replace(scales, offset=torch.where(is_constant, values[0], first.offset), size=size), network

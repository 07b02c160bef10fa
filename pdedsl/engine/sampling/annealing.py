"""Annealed importance sampling: fits a flow to a height h when the points at hand see too little of it.

Each round fits the flow to h^β by cross-entropy, with the largest β ≤ 1 for which the importance weights w ∝ h^β/p
keep an effective sample size (Σw)²/Σw², and then draws from that flow.

Neal, Annealed importance sampling, 2001; Rubinstein and Kroese, The Cross-Entropy Method, 2004.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.proposal import Draw, Proposal

SEARCH_POINTS = 20_000  # in a round


@dataclass(frozen=True)
class _Annealing:
    """The schedule, and the size of the flows that are fitted."""

    most_rounds: int = 12
    least_effective_size: int = 500  # among the points of a round
    least_acceptance: float = 0.05  # a region that rejects more of its cube gets a flow, whatever the height
    least_power: float = 1e-30
    bisections: int = 10  # of the power's logarithm
    steps: int = 50  # of Adam, in a round
    couplings: int = 2
    width: int = 24


_ANNEALING = _Annealing()


def log_square(values: Tensor) -> Tensor:
    """Of the largest component at each point; in logarithms, because the square of a peak's far tail underflows."""
    return 2 * values.abs().nan_to_num(0, 0, 0).amax(-1).log()


def effective_size(log_weights: Tensor) -> float:
    return float(1 / log_weights.softmax(0).square().sum())


def log_target(draw: Draw, log_height: Tensor, power: float = 1.0) -> Tensor:
    """Log-weights under which the points follow a power of the height; uniformly, if that is zero throughout."""
    return draw.log_weights + power * log_height if log_height.isfinite().any() else draw.log_weights


def tempering(draw: Draw, log_height: Tensor, least_size: float) -> float:
    """The largest power, up to one, that leaves an effective sample of `least_size`, or half of what is possible."""
    least_size = min(least_size, effective_size(log_target(draw, log_height, _ANNEALING.least_power)) / 2)
    if effective_size(log_target(draw, log_height)) >= least_size:
        return 1.0
    enough, too_much = _ANNEALING.least_power, 1.0
    for _ in range(_ANNEALING.bisections):
        power = math.sqrt(enough * too_much)
        fits = effective_size(log_target(draw, log_height, power)) >= least_size
        enough, too_much = (power, too_much) if fits else (enough, power)
    return enough


def fitted_flow(start: Flow | None, draw: Draw, log_weights: Tensor, steps: int, random: Random) -> Flow:
    if start is None:
        start = Flow.initial(draw.cube.shape[1], _ANNEALING.couplings, _ANNEALING.width, random)
    return start.fitted(draw.cube, log_weights.softmax(0), steps, random)


def is_concentrated(draw: Draw, log_height: Tensor) -> bool:
    """Whether a round of uniform points would see too little of the height."""
    if not log_height.isfinite().any():
        return False
    mean, mean_square = (float((draw.log_weights + power * log_height).logsumexp(0)) for power in (1, 2))
    return 2 * mean - mean_square < math.log(_ANNEALING.least_effective_size / SEARCH_POINTS)


def annealed(proposal: Proposal, log_height: Callable[[Draw], Tensor], random: Random) -> Proposal:
    """Adds a flow that follows the height, unless uniform points and the flows that there are see enough of it."""
    if not proposal.region.cube_dimension:
        return proposal
    flow, current = None, proposal
    for _ in range(_ANNEALING.most_rounds):
        draw = current.draw(SEARCH_POINTS, random)
        if not len(draw.points):
            break
        heights = log_height(draw).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        seen = effective_size(log_target(draw, heights))
        is_seen = seen > _ANNEALING.least_effective_size if proposal.flows else not is_concentrated(draw, heights)
        if flow is None and is_seen and draw.acceptance > _ANNEALING.least_acceptance:
            break
        power = tempering(draw, heights, _ANNEALING.least_effective_size)
        flow = fitted_flow(flow, draw, log_target(draw, heights, power), _ANNEALING.steps, random)
        current = replace(current, flows=(flow,))
        if power == 1 and seen > _ANNEALING.least_effective_size / 2:
            break
    return proposal if flow is None else replace(proposal, flows=(*proposal.flows, flow))

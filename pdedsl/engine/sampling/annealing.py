"""Fits flows to where a function is large, by annealing when the points at hand see too little of it."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.proposal import Draw, Proposal

SEARCH_POINTS = 20_000
_MOST_ROUNDS = 12
_LEAST_EFFECTIVE_SIZE = 500
_STEPS = 50
_LEAST_POWER = 1e-30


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
    least_size = min(least_size, effective_size(log_target(draw, log_height, _LEAST_POWER)) / 2)
    if effective_size(log_target(draw, log_height)) >= least_size:
        return 1.0
    enough, too_much = _LEAST_POWER, 1.0
    for _ in range(10):
        power = math.sqrt(enough * too_much)
        fits = effective_size(log_target(draw, log_height, power)) >= least_size
        enough, too_much = (power, too_much) if fits else (enough, power)
    return enough


def fitted_flow(start: Flow | None, draw: Draw, log_weights: Tensor, steps: int, random: Random) -> Flow:
    if start is None:
        start = Flow.initial(draw.cube.shape[1], couplings=2, width=24, random=random)
    return start.fitted(draw.cube, log_weights.softmax(0), steps, random)


def is_concentrated(draw: Draw, log_height: Tensor) -> bool:
    """Whether that many uniform points would see too little of the height."""
    if not log_height.isfinite().any():
        return False
    mean, mean_square = (float((draw.log_weights + power * log_height).logsumexp(0)) for power in (1, 2))
    return 2 * mean - mean_square < math.log(_LEAST_EFFECTIVE_SIZE / SEARCH_POINTS)


def focused(proposal: Proposal, log_height: Callable[[Draw], Tensor], random: Random) -> Proposal:
    """Adds a flow that follows the height, unless uniform points and the flows that there are see enough of it."""
    if not proposal.region.cube_dimension:
        return proposal
    flow, current = None, proposal
    for _ in range(_MOST_ROUNDS):
        draw = current.draw(SEARCH_POINTS, random)
        if not len(draw.points):
            break
        heights = log_height(draw).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        seen = effective_size(log_target(draw, heights))
        is_seen = seen > _LEAST_EFFECTIVE_SIZE if proposal.flows else not is_concentrated(draw, heights)
        if flow is None and is_seen and draw.acceptance > 0.05:
            break
        power = tempering(draw, heights, _LEAST_EFFECTIVE_SIZE)
        flow = fitted_flow(flow, draw, log_target(draw, heights, power), _STEPS, random)
        current = replace(current, flows=(flow,))
        if power == 1 and seen > _LEAST_EFFECTIVE_SIZE / 2:
            break
    return proposal if flow is None else replace(proposal, flows=(*proposal.flows, flow))

"""Finds the largest value of a function on a region, by an evolution strategy from the best of a sample."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.proposal import Draw
from pdedsl.problem.geometry import Region

_STARTS, _TRIALS, _PARENTS = 6, 24, 6
_FIRST_STEP = 0.02
_MOST_ROUNDS = 80
_PATIENCE = 6  # rounds without a gain of a thousandth

Height = Callable[[Tensor, Tensor | None], Tensor]  # of points and normals


class Summit(NamedTuple):
    height: float
    point: list[float]


def highest(region: Region, height: Height, draw: Draw, random: Random) -> Summit:
    """One start is the cube's centre, which no sample comes near in high dimension. NaN counts as lowest."""
    heights = height(draw.points, draw.normals).nan_to_num(-math.inf, math.inf, -math.inf)
    summit = Summit(float(heights.max()), draw.points[heights.argmax()].tolist())
    if not region.cube_dimension:
        return summit
    order = heights.argsort(descending=True, stable=True)
    # Not just the very best, which tend to share one hill.
    cube = torch.cat(
        [
            draw.cube[order[: 2**_STARTS][[2**k - 1 for k in range(_STARTS - 1) if 2**k <= len(order)]]],
            0 * draw.cube[:1] + 0.5,
        ]
    )
    steps, rows = cube.new_full((len(cube), 1, 1), _FIRST_STEP), torch.arange(len(cube), device=cube.device)[:, None]
    best, edge, idle = cube, torch.finfo(cube.dtype).eps, 0
    for _ in range(_MOST_ROUNDS):
        # Each trial has a step of its own, so the step adapts by selection too.
        tried = steps * 10 ** (1.5 * random.uniform(len(cube), _TRIALS, 1) - 0.9)
        trials = (cube[:, None] + tried * random.normal(len(cube), _TRIALS, cube.shape[1])).clamp(edge, 1 - edge)
        trials[:, 0], trials[:, 1] = best, cube
        placed = region.place(trials.flatten(0, 1))
        heights = torch.full_like(placed.log_measure, -math.inf)
        if len((kept := placed.rows(placed.accepted)).points):
            heights[placed.accepted] = height(kept.points, kept.normals).nan_to_num(-math.inf, math.inf, -math.inf)
        top = float(heights.max())
        idle = 0 if top > summit.height + 1e-3 * abs(summit.height) else idle + 1
        summit = max(summit, Summit(top, placed.points[heights.argmax()].tolist()))
        if idle > _PATIENCE + math.sqrt(cube.shape[1]):
            break
        parents = heights.view(len(cube), -1).argsort(descending=True, stable=True)[:, :_PARENTS]
        best, cube = trials[rows, parents][:, 0], trials[rows, parents].mean(1)
        steps = 2 * tried[rows, parents].log().mean(1, keepdim=True).exp().clamp(max=0.2)
    return summit

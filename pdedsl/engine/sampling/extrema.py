"""The largest value of a function on a region, by a (μ/μ, λ) evolution strategy from the best of a sample.

Each round tries x + σ·N(0, I), each trial with a σ of its own, and moves x and log σ to their means over the best.
Beyer and Schwefel, Evolution strategies: a comprehensive introduction, 2002.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.proposal import Draw
from pdedsl.problem.geometry import Region


@dataclass(frozen=True)
class _Evolution:
    """Steps are in the region's unit cube."""

    starts: int = 6
    trials: int = 24  # λ
    parents: int = 6  # μ
    first_step: float = 0.02
    step_decades: float = 1.5  # over which the trials' steps are spread
    decades_below: float = 0.9  # of those, under the present step
    most_mean_step: float = 0.2  # of the parents; the next step is twice their mean
    most_rounds: int = 80
    least_gain: float = 1e-3  # relative
    patience: int = 6  # rounds without such a gain, besides the root of the dimension


_EVOLUTION = _Evolution()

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
    ranks = [2**k - 1 for k in range(_EVOLUTION.starts - 1) if 2**k <= len(order)]
    cube = torch.cat([draw.cube[order[ranks]], 0 * draw.cube[:1] + 0.5])
    steps, rows = (
        cube.new_full((len(cube), 1, 1), _EVOLUTION.first_step),
        torch.arange(len(cube), device=cube.device)[:, None],
    )
    best, edge, idle = cube, torch.finfo(cube.dtype).eps, 0
    for _ in range(_EVOLUTION.most_rounds):
        # Each trial has a step of its own, so the step adapts by selection too.
        decades = _EVOLUTION.step_decades * random.uniform(len(cube), _EVOLUTION.trials, 1)
        tried = steps * 10 ** (decades - _EVOLUTION.decades_below)
        trials = (cube[:, None] + tried * random.normal(len(cube), _EVOLUTION.trials, cube.shape[1])).clamp(
            edge, 1 - edge
        )
        trials[:, 0], trials[:, 1] = best, cube
        placed = region.place(trials.flatten(0, 1))
        heights = torch.full_like(placed.log_measure, -math.inf)
        if len((kept := placed.rows(placed.accepted)).points):
            heights[placed.accepted] = height(kept.points, kept.normals).nan_to_num(-math.inf, math.inf, -math.inf)
        top = float(heights.max())
        idle = 0 if top > summit.height + _EVOLUTION.least_gain * abs(summit.height) else idle + 1
        summit = max(summit, Summit(top, placed.points[heights.argmax()].tolist()))
        if idle > _EVOLUTION.patience + math.sqrt(cube.shape[1]):
            break
        parents = heights.view(len(cube), -1).argsort(descending=True, stable=True)[:, : _EVOLUTION.parents]
        best, cube = trials[rows, parents][:, 0], trials[rows, parents].mean(1)
        steps = 2 * tried[rows, parents].log().mean(1, keepdim=True).exp().clamp(max=_EVOLUTION.most_mean_step)
    return summit

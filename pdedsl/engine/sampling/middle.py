"""A measure that is uniform in the distance from a centre, for the places that volume hides.

In ten dimensions the inner half of a ball has a thousandth of its volume. If ρ is the factor by which the cube must
shrink towards a centre, along k of its axes, to touch a point, then the density ρ^(1-k)/k makes ρ uniform.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.terms import Centre, System
from pdedsl.problem.geometry import Region
from pdedsl.problem.geometry.region import inside_unit


@dataclass(frozen=True)
class _Centring:
    """How the centres are found in the cube, and how points gather about them."""

    close_share: float = 0.5  # of the points about a small part, whose distance is uniform in its logarithm
    newton_starts: int = 256  # points, from the nearest of which a centre's place in the cube is sought
    newton_steps: int = 30


_CENTRING = _Centring()


@dataclass(frozen=True)
class Middle:
    centres: Tensor  # (centre, axis), in the cube
    shrinks: Tensor  # (centre, axis): which axes
    radii: Tensor  # (centre,): ρ at the surface of the part that the centre belongs to

    def sample(self, count: int, random: Random) -> Tensor:
        which, cube = random.choice(torch.ones_like(self.radii), count), random.uniform(count, self.centres.shape[1])
        centres, shrinks, radii, along = (
            self.centres[which],
            self.shrinks[which],
            self.radii[which],
            random.uniform(count),
        )
        wanted = torch.where((random.uniform(count) < _CENTRING.close_share) & (radii < 1), radii**along, along)
        return torch.where(shrinks, centres.lerp(cube, (wanted / _gauge(cube, centres, shrinks))[:, None]), cube)

    def log_densities(self, cube: Tensor) -> tuple[Tensor, Tensor]:
        """Of the measure, and of `sample`."""
        measure = drawn = cube.new_full((len(cube),), -math.inf)
        for centre, shrinks, radius in zip(self.centres, self.shrinks, self.radii.tolist(), strict=True):
            distance, axes = (
                _gauge(cube, centre, shrinks).clamp(min=torch.finfo(cube.dtype).tiny),
                shrinks.sum().to(cube),
            )
            own = (1 - axes) * distance.log() - (axes * len(self.radii)).log()
            close = (distance > radius) / (distance * -math.log(radius)) if radius < 1 else torch.ones_like(own)
            measure, drawn = (
                measure.logaddexp(own),
                drawn.logaddexp(own + (1 + _CENTRING.close_share * (close - 1)).log()),
            )
        return measure, drawn


def _gauge(cube: Tensor, centres: Tensor, shrinks: Tensor) -> Tensor:
    """In chunks, which stay in cache."""

    def of_chunk(cube: Tensor, centres: Tensor, shrinks: Tensor) -> Tensor:
        offsets = cube - centres
        return (shrinks * offsets / torch.where(offsets > 0, 1 - centres, -centres)).amax(-1)

    length = 1 + hardware_of(cube).chunk_entries // cube.shape[1]
    chunks = zip(*(each.expand_as(cube).split(length) for each in (cube, centres, shrinks)), strict=True)
    return torch.cat([of_chunk(*chunk) for chunk in chunks])


def middle_of(system: System, region: Region, like: Tensor) -> Middle | None:
    """For a region that fills space, at all times or at one: its cube has an axis for each input that varies."""
    if not system.centres:
        return None
    axes = [axis for axis in range(len(system.low)) if region.cube_dimension == len(system.low) or axis != system.space]
    return Middle(
        like.new_tensor(np.array([_preimage(region, centre, axes) for centre in system.centres])),
        like.new_tensor([[axis in centre.axes for axis in axes] for centre in system.centres]).bool(),
        like.new_tensor([centre.radius for centre in system.centres]),
    )


def _preimage(region: Region, centre: Centre, axes: Sequence[int]) -> np.ndarray:
    """By Newton's method from the nearest of some points. Short of that, any point near it will do."""
    goal, step = np.array(centre.point)[axes], 1e-7
    starts = inside_unit(np.random.default_rng(0).random((_CENTRING.newton_starts, len(axes))))
    starts[0] = 0.5
    images = region.place(starts).points[:, axes]
    extent = np.ptp(images, axis=0)
    best = cube = starts[np.linalg.norm((images - goal) / extent, axis=1).argmin()]
    least = math.inf
    for _ in range(_CENTRING.newton_steps):
        here, *beside = (
            region.place(cube + step * np.eye(len(axes) + 1, len(axes), -1)).points[:, axes] - goal
        ) / extent
        if (miss := float(np.linalg.norm(here))) < least:
            best, least = cube, miss
        if miss < 1e-12:
            break
        move = step * np.linalg.lstsq((beside - here).T, here)[0]
        cube = (cube - move).clip(cube / 2, 1 - (1 - cube) / 2).clip(2 * step, 1 - 2 * step)
    return best

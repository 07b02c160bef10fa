"""A surface that is given by an equation, such as the interface between two materials."""

from collections.abc import Callable

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, epsilon, flags, namespace, row_norms, row_sums
from pdedsl.problem.geometry.region import Placement, Region
from pdedsl.problem.geometry.shape import Shape

# From afar, Newton's method only halves the distance to a small inclusion at each step.
_MOST_STEPS = 40
_LONGEST_STEP = 0.5  # relative to the shape


class LevelSet(Region):
    """Where a function vanishes strictly inside `shape`, found by Newton's method from the points of `starts`.

    `evaluate(points)` gives the function and its gradient over the shape's axes; further columns, such as time,
    stay as they are. The points are not uniform, and count with unit measure.
    """

    log_cover = 0.0

    def __init__(self, starts: Region, shape: Shape, evaluate: Callable[[Array], tuple[Array, Array]]) -> None:
        self._starts, self._shape, self._evaluate = starts, shape, evaluate
        self.cube_dimension = starts.cube_dimension

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        points = self._starts.place(cube).points
        space, others = points[:, : self._shape.dimension], points[:, self._shape.dimension :]
        low, high = np.array(self._shape.bounds)
        extent = constant(high - low, cube)
        precision = constant(8 * epsilon(cube) * np.maximum(abs(low), abs(high)) + 1e-12 * (high - low), cube)
        arrived, lost = flags(False, cube), flags(False, cube)
        with np.errstate(all="ignore"):  # a start may wander to where the function is undefined
            for _ in range(_MOST_STEPS):
                value, gradient = self._evaluate(xp.concat([space, others], axis=1))
                # Steps are measured against the shape's extent, since each axis may have its own unit.
                direction, slope = _split(gradient * extent)
                distance = value / slope
                lost = lost | ~xp.isfinite(distance + row_sums(direction))
                step = xp.clip(distance, -_LONGEST_STEP, _LONGEST_STEP)[:, None] * direction * extent
                space = xp.where((arrived | lost)[:, None], space, space - step)
                arrived = arrived | xp.all(xp.abs(step) <= precision, axis=1)
                if xp.all(arrived | lost):
                    break
            points = xp.concat([space, others], axis=1)
            normals, _ = _split(self._evaluate(points)[1])
            kept = arrived & ~lost & xp.isfinite(row_sums(normals)) & self._shape.encloses(space)
        normals = xp.concat([xp.where(kept[:, None], normals, 0.0), xp.zeros_like(others)], axis=1)
        return self._accept(points, normals).keeping(kept)


def _split(vectors: Array) -> tuple[Array, Array]:
    """Directions and lengths, without squaring numbers that single precision could not hold."""
    xp = namespace(vectors)
    largest = xp.max(xp.abs(vectors), axis=1)
    scaled = vectors / largest[:, None]
    lengths = row_norms(scaled)
    return scaled / lengths[:, None], largest * lengths

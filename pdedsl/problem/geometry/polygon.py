"""Simple polygons, convex or not."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, filled, flags, is_traced, namespace
from pdedsl.problem.geometry.shape import ROUNDING, Bounds, Point, Shape, ShapeError, Tolerance, as_point

_PAIRS_AT_ONCE = 2**17  # of a point and an edge; bounds the memory used
_EDGES_AT_ONCE = 16  # where the number of points is not known


def cross(first: Array, second: Array) -> Array:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


@dataclass(frozen=True, init=False)
class Polygon(Shape):
    """Vertices go round in either direction, and the last may repeat the first."""

    vertices: tuple[Point, ...]

    def __init__(self, vertices: Iterable[Iterable[float]]) -> None:
        ring = tuple(as_point(vertex, "polygon") for vertex in vertices)
        if len(ring) > 1 and ring[0] == ring[-1]:
            ring = ring[:-1]
        if any(len(vertex) != 2 for vertex in ring):
            raise ShapeError("each vertex of a polygon needs two coordinates")
        if len(ring) < 3:
            raise ShapeError(f"a polygon needs at least three different vertices, not {len(ring)}")
        _require_simple(np.array(ring))
        object.__setattr__(self, "vertices", ring)

    @cached_property
    def bounds(self) -> Bounds:
        columns = list(zip(*self.vertices, strict=True))
        return tuple(map(min, columns)), tuple(map(max, columns))

    @cached_property
    def signed_area(self) -> float:
        """Positive if the vertices go round anticlockwise."""
        ring = np.array(self.vertices) - self.vertices[0]
        return float(cross(ring, np.roll(ring, -1, axis=0)).sum() / 2)

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The starts and ends of the edges, anticlockwise."""
        ring = np.array(self.vertices if self.signed_area > 0 else self.vertices[::-1])
        return ring, np.roll(ring, -1, axis=0)

    def level(self, points: Array) -> Array:
        return self._signed_distance(points, np.ones(2))

    def clearance(self, points: Array, tolerance: Tolerance) -> Array:
        return self._signed_distance(points, math.sqrt(2) * tolerance.by_axis(self.bounds))

    def _signed_distance(self, points: Array, units: Array) -> Array:
        xp = namespace(points)
        starts, ends = (constant(corners / units, points) for corners in self.edges)
        points = points / constant(units, points)
        x, y = points[:, 0], points[:, 1]
        squared = filled(x.shape, math.inf, points)
        inside = flags(False, points)
        batch = _EDGES_AT_ONCE if is_traced(points) else max(1, _PAIRS_AT_ONCE // max(1, points.shape[0]))
        for first in range(0, len(self.vertices), batch):
            start, end = starts[first : first + batch, :, None], ends[first : first + batch, :, None]
            run, rise = end[:, 0] - start[:, 0], end[:, 1] - start[:, 1]
            dx, dy = x - start[:, 0], y - start[:, 1]
            along = xp.clip((dx * run + dy * rise) / (run * run + rise * rise), 0.0, 1.0)
            squared = xp.minimum(squared, xp.min((dx - along * run) ** 2 + (dy - along * rise) ** 2, axis=0))
            # A ray to the right crosses an odd number of edges from inside.
            crossed = ((start[:, 1] > y) != (end[:, 1] > y)) & ((run * dy > rise * dx) == (rise > 0))
            inside = inside ^ (xp.count_nonzero(crossed, axis=0) % 2 == 1)
        return xp.where(inside, -xp.sqrt(squared), xp.sqrt(squared))


def _require_simple(ring: Array) -> None:
    count = len(ring)
    starts, ends = ring, np.roll(ring, -1, axis=0)
    slack = ROUNDING * abs(ring).max(axis=0)

    def side(start: Array, end: Array, point: Array) -> Array:
        """1 to the left of the line, -1 to the right and 0 on it."""
        turn = cross(end - start, point - start)
        return np.sign(turn) * (abs(turn) > abs(end - start) @ slack[::-1])

    if (repeats := np.flatnonzero((starts == ends).all(axis=1))).size:
        raise ShapeError(f"this polygon is degenerate: vertex {repeats[0] + 1} is repeated")
    previous = np.roll(ring, 1, axis=0)
    straight = side(previous, starts, ends) == 0
    if straight.all():
        raise ShapeError("this polygon is degenerate: its vertices lie on one line")
    if (spikes := np.flatnonzero(straight & (((starts - previous) * (ends - starts)).sum(axis=1) < 0))).size:
        raise ShapeError(f"this polygon is degenerate: it doubles back on itself at vertex {spikes[0] + 1}")

    low, high = np.minimum(starts, ends), np.maximum(starts, ends)
    for edge in range(count - 2):
        others = np.arange(edge + 2, count - (edge == 0))
        others = others[((low[others] <= high[edge]) & (high[others] >= low[edge])).all(axis=1)]
        if not others.size:
            continue
        a, b, c, d = starts[edge], ends[edge], starts[others], ends[others]
        meeting = others[(side(a, b, c) * side(a, b, d) <= 0) & (side(c, d, a) * side(c, d, b) <= 0)]
        if meeting.size:
            raise ShapeError(
                f"this polygon intersects itself: the edges after vertices {edge + 1} and {meeting[0] + 1} meet"
            )

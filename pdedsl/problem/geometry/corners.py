"""The re-entrant corners of a plane shape, at which solutions are singular."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdedsl.problem.geometry.arrays import Array
from pdedsl.problem.geometry.patches import face_planes, rectangle_edges
from pdedsl.problem.geometry.polygon import Polygon, cross
from pdedsl.problem.geometry.shape import ROUNDING, Ball, Point, Shape, Tolerance, touching

_SAME_ANGLE = 1e-6
_PROBE_DISTANCE = 1000  # in units of the distance at which two points count as one


class Corner(NamedTuple):
    point: Point
    bisector: Point  # the unit vector into the domain that halves `angle`
    angle: float  # measured through the domain


class _Curves(NamedTuple):
    """Segments and circles that include a boundary."""

    starts: Array
    steps: Array
    centres: Array
    radii: Array


def reentrant_corners(shape: Shape) -> list[Corner]:
    """The vertices of a 2-D shape with an interior angle above pi, in order of their coordinates."""
    if shape.dimension != 2:
        return []
    low, high = np.array(shape.bounds)
    slack = float(np.max(1e-10 * (high - low) + Tolerance(ROUNDING).by_axis(shape.bounds)))
    by_atom = [_curves_of(atom) for atom in shape.atoms]
    curves = _Curves(*map(np.concatenate, zip(*by_atom, strict=True)))
    boxes = np.array([atom.bounds for atom in shape.atoms])
    candidates = [curves.starts]
    for index, atom in enumerate(shape.atoms):
        for other in np.flatnonzero(touching(boxes[:index], atom.bounds)):
            candidates += _crossings(by_atom[index], by_atom[other])
    vertices = _distinct(np.concatenate(candidates), slack)

    # The curves through a vertex cut its surroundings into sectors, and one probe tells whether each is inside.
    fans = [(vertex, rays) for vertex in vertices if len(rays := _rays(curves, vertex, slack)) > 1]
    if not fans:
        return []
    probes = [vertex + _PROBE_DISTANCE * slack * _unit(rays + _sector_widths(rays) / 2) for vertex, rays in fans]
    inside = np.split(shape.level(np.concatenate(probes)) < 0, np.cumsum([len(rays) for _, rays in fans]))
    return [
        Corner(tuple(vertex.tolist()), tuple(_unit(first + angle / 2).tolist()), angle)
        for (vertex, rays), filled in zip(fans, inside, strict=False)
        for first, angle in _wedges(rays, filled)
        if angle > math.pi + _SAME_ANGLE
    ]


def _curves_of(atom: Shape) -> _Curves:
    nothing = np.empty((0, 2))
    if isinstance(atom, Ball):
        return _Curves(nothing, nothing, np.array([atom.centre]), np.array([atom.radius]))
    if isinstance(atom, Polygon):
        starts, ends = atom.edges
    else:
        # A box, or a product of sets of intervals: a grid of rectangles.
        planes = face_planes(atom)
        xs, ys = (sorted(plane.value for plane in planes if plane.axis == axis) for axis in (0, 1))
        cells = [
            rectangle_edges(((xs[i], ys[j]), (xs[i + 1], ys[j + 1])))
            for i in range(len(xs) - 1)
            for j in range(len(ys) - 1)
        ]
        starts, ends = map(np.concatenate, zip(*cells, strict=True))
    return _Curves(starts, ends - starts, nothing, np.empty(0))


def _crossings(a: _Curves, b: _Curves) -> Iterator[Array]:
    """Points where two sets of curves cross. One that only touches makes no corner."""
    turn = cross(a.steps[:, None], b.steps)
    gap = b.starts - a.starts[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        along_a, along_b = cross(gap, b.steps) / turn, cross(gap, a.steps[:, None]) / turn
    i, j = np.nonzero((abs(along_a - 0.5) <= 0.5) & (abs(along_b - 0.5) <= 0.5))
    yield a.starts[i] + along_a[i, j, None] * a.steps[i]

    for lines, circles in ((a, b), (b, a)):
        lengths = np.hypot(*lines.steps.T)
        directions = lines.steps / lengths[:, None]
        for centre, radius in zip(circles.centres, circles.radii, strict=True):
            foot = ((centre - lines.starts) * directions).sum(axis=1)
            half_chord_squared = radius**2 - cross(directions, centre - lines.starts) ** 2
            for sign in (-1, 1):
                along = foot + sign * np.sqrt(half_chord_squared.clip(0))
                met = (half_chord_squared > (_SAME_ANGLE * radius) ** 2) & (along >= 0) & (along <= lengths)
                yield (lines.starts + along[:, None] * directions)[met]

    for centre, radius in zip(a.centres, a.radii, strict=True):
        for other_centre, other_radius in zip(b.centres, b.radii, strict=True):
            gap = other_centre - centre
            if (distance := math.hypot(*gap)) > 0:
                foot = (distance**2 + radius**2 - other_radius**2) / (2 * distance)
                if (half_chord_squared := radius**2 - foot**2) > (_SAME_ANGLE * radius) ** 2:
                    across = math.sqrt(half_chord_squared) * np.array([[-gap[1], gap[0]], [gap[1], -gap[0]]])
                    yield centre + (foot * gap + across) / distance


def _distinct(points: Array, slack: float) -> Array:
    points = np.unique(points, axis=0)
    first_close = np.searchsorted(points[:, 0], points[:, 0] - slack)
    return points[[i for i, j in enumerate(first_close) if not (abs(points[j:i, 1] - points[i, 1]) <= slack).any()]]


def _rays(curves: _Curves, vertex: Array, slack: float) -> Array:
    """The distinct angles at which curves leave `vertex`, in increasing order."""
    lengths = np.hypot(*curves.steps.T)
    directions = curves.steps / lengths[:, None]
    along = ((vertex - curves.starts) * directions).sum(axis=1)
    through = (abs(cross(directions, vertex - curves.starts)) <= slack) & (along >= -slack) & (along <= lengths + slack)
    spokes = vertex - curves.centres
    tangents = spokes[abs(np.hypot(*spokes.T) - curves.radii) <= slack][:, ::-1] * [-1, 1]
    forwards, backwards = directions[through & (along < lengths - slack)], -directions[through & (along > slack)]
    rays = np.concatenate([forwards, backwards, tangents, -tangents])
    angles = np.sort(np.arctan2(rays[:, 1], rays[:, 0]))
    return angles[_sector_widths(angles) > _SAME_ANGLE]


def _sector_widths(rays: Array) -> Array:
    return np.diff(rays, append=rays[:1] + math.tau)


def _wedges(rays: Array, filled: Array) -> Iterator[tuple[float, float]]:
    """The first ray and the width of each run of filled sectors."""
    widths = _sector_widths(rays)
    for first in np.flatnonzero(filled & ~np.roll(filled, 1)):
        count = np.argmin(np.roll(filled, -first))
        yield float(rays[first]), float(np.roll(widths, -first)[:count].sum())


def _unit(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)

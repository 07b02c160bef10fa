"""Maps from the unit cube onto the surfaces of boxes, polygons and balls, trimmed to what is wanted."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, filled, indices, namespace
from pdedsl.problem.geometry.interior import enclose_radial, gaussian_directions, log_ball_volume
from pdedsl.problem.geometry.parts import Plane
from pdedsl.problem.geometry.polygon import Polygon, cross
from pdedsl.problem.geometry.region import Boxes, Placement, Region, Shares, hull_of_corners
from pdedsl.problem.geometry.shape import ROUNDING, Ball, Bounds, Product, Shape, Tolerance, overlap


@dataclass(frozen=True)
class FaceChoice:
    """Which faces of a surface are wanted."""

    only: tuple[Plane, ...] | None = None  # a face along the axes must lie in one of these
    never: tuple[Plane, ...] = ()
    others: bool = True  # slanted and curved faces

    def wants(self, axes: Array, values: Array) -> Array:
        wanted = ~_in_planes(axes, values, self.never)
        return wanted if self.only is None else wanted & _in_planes(axes, values, self.only)

    def from_axis(self, first: int) -> "FaceChoice":
        """The same choice for a factor of a product, whose axes start at `first`."""
        only = None if self.only is None else _shifted(self.only, -first)
        return FaceChoice(only, _shifted(self.never, -first), self.others)


def _shifted(planes: Iterable[Plane], by: int) -> tuple[Plane, ...]:
    return tuple(Plane(plane.axis + by, plane.value) for plane in planes)


def _in_planes(axes: Array, values: Array, planes: tuple[Plane, ...]) -> Array:
    plane_axes, plane_values = np.array([(plane.axis, plane.value) for plane in planes], float).reshape(-1, 2).T
    close = abs(values[:, None] - plane_values) <= ROUNDING * abs(plane_values)
    return np.any(close & (axes[:, None] == plane_axes), axis=1)


def face_planes(shape: Shape) -> tuple[Plane, ...]:
    """Every plane along the axes in which `shape` may have a face."""
    planes: list[Plane] = []
    for atom in shape.atoms:
        if isinstance(atom, Product):
            planes += face_planes(atom.a) + _shifted(face_planes(atom.b), atom.a.dimension)
        elif isinstance(atom, Polygon):
            starts, ends = atom.edges
            planes += (Plane(int(axis), float(starts[edge, axis])) for edge, axis in np.argwhere(starts == ends))
        elif not isinstance(atom, Ball) or atom.dimension == 1:
            planes += (Plane(axis, value) for corner in atom.bounds for axis, value in enumerate(corner))
    return tuple(dict.fromkeys(planes))


def rectangle_edges(bounds: Bounds) -> tuple[Array, Array]:
    (left, bottom), (right, top) = bounds
    ring = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    return ring, np.roll(ring, -1, axis=0)


def patch_of(atom: Shape, choice: FaceChoice, window: Bounds) -> Region | None:
    """Covers the chosen faces of a box, polygon or ball within `window`. None if there are none."""
    if isinstance(atom, Polygon):
        return _edges(*atom.edges, choice, window)
    if isinstance(atom, Ball) and atom.dimension > 1:
        return _sphere(atom, window) if choice.others else None
    # Walking round a rectangle is continuous, which the faces of a box in general cannot be.
    if atom.dimension == 2:
        return _edges(*rectangle_edges(atom.bounds), choice, window)
    return _faces(atom.bounds, choice, window)


def _padded(window: Bounds) -> tuple[Array, Array]:
    slack = Tolerance(ROUNDING).by_axis(window)
    return np.array(window[0]) - slack, np.array(window[1]) + slack


def _faces(bounds: Bounds, choice: FaceChoice, window: Bounds) -> Region | None:
    low, high = np.array(overlap(bounds, window))
    axes = np.repeat(np.arange(len(low)), 2)
    values, signs = np.array(bounds).T.ravel(), np.tile([-1.0, 1.0], len(low))
    flat = high == low
    log_extents = np.log(np.where(flat, 1.0, high - low))
    window_low, window_high = _padded(window)
    in_window = (window_low[axes] <= values) & (values <= window_high[axes])
    kept = choice.wants(axes, values) & in_window & (flat.sum() == flat[axes])
    if not kept.any():
        return None
    log_areas = log_extents.sum() - log_extents[axes]
    return _Faces(low, high, axes[kept], values[kept], signs[kept], Shares(log_areas[kept]))


@dataclass(eq=False)
class _Faces(Region):
    low: Array
    high: Array
    axes: Array
    values: Array
    signs: Array
    shares: Shares

    def __post_init__(self) -> None:
        self.cube_dimension = max(len(self.low) - 1, int(len(self.axes) > 1))
        self.log_cover = self.shares.log_total

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        if self.cube_dimension == 0:
            cube = filled((cube.shape[0], 1), 0.5, cube)
        face, along = self.shares.pick(cube[:, 0])
        dimension = len(self.low)
        axis = indices(self.axes, cube)[face][:, None]
        column = indices(np.arange(dimension), cube)
        # The free coordinates fill the columns on either side of the face's own. The padding is never used.
        padded = xp.concat([along[:, None], along[:, None], cube[:, 1:], along[:, None]], axis=1)
        points = xp.where(column < axis, padded[:, 1 : dimension + 1], padded[:, :dimension])
        points *= constant(self.high - self.low, cube)
        points += constant(self.low, cube)
        normals, own = xp.zeros_like(points), (indices(np.arange(len(face)), cube), axis[:, 0])
        points[own], normals[own] = constant(self.values, cube)[face], constant(self.signs, cube)[face]
        return self._accept(points, normals)

    def seams(self, axis: int) -> np.ndarray:
        return self.shares.seams(axis)


def _edges(starts: Array, ends: Array, choice: FaceChoice, window: Bounds) -> Region | None:
    steps = ends - starts
    fixed = steps == 0
    axes = fixed.argmax(axis=1)
    wanted = np.where(fixed.any(axis=1), choice.wants(axes, starts[np.arange(len(axes)), axes]), choice.others)
    low, high = _padded(window)
    wanted &= np.all(~fixed | ((low <= starts) & (starts <= high)), axis=1)
    # The fractions of each edge at which it enters and leaves the window.
    crossings = (np.array(window)[:, None] - starts) / np.where(fixed, 1.0, steps)
    enter = np.where(fixed, 0.0, crossings.min(axis=0)).max(axis=1).clip(0, 1)[:, None]
    leave = np.where(fixed, 1.0, crossings.max(axis=0)).min(axis=1).clip(0, 1)[:, None]
    wanted &= (enter < leave)[:, 0]
    return _Edges((starts + enter * steps)[wanted], ((leave - enter) * steps)[wanted]) if wanted.any() else None


class _Edges(Region):
    """Segments that have the inside on their left."""

    cube_dimension = 1

    def __init__(self, starts: Array, steps: Array) -> None:
        lengths = np.hypot(*steps.T)
        self._starts, self._steps = starts, steps
        self._normals = steps[:, ::-1] * [1, -1] / lengths[:, None]
        self._shares = Shares(np.log(lengths))
        self.log_cover = self._shares.log_total

    def place(self, cube: Array) -> Placement:
        edge, along = self._shares.pick(cube[:, 0])
        points = constant(self._starts, cube)[edge] + along[:, None] * constant(self._steps, cube)[edge]
        return self._accept(points, constant(self._normals, cube)[edge])

    def seams(self, axis: int) -> np.ndarray:
        return self._shares.seams(axis)


def _sphere(ball: Ball, window: Bounds) -> Region | None:
    low, high = np.array(window) - ball.centre
    nearest, farthest = np.linalg.norm(np.clip(0, low, high)), np.linalg.norm(np.maximum(-low, high))
    if not nearest < ball.radius < farthest:
        return None
    if ball.dimension > 2 or nearest == 0:
        return _Sphere(ball)
    # A circle with its centre outside the window needs only the arc that faces it.
    corners, middle = rectangle_edges((tuple(low), tuple(high)))[0], (low + high) / 2
    angles = math.atan2(middle[1], middle[0]) + np.arctan2(cross(middle, corners), corners @ middle)
    return _Sphere(ball, float(angles.min()), float(np.ptp(angles))) if np.ptp(angles) > 0 else None


class _Sphere(Region):
    def __init__(self, ball: Ball, first_angle: float = 0.0, sweep: float = math.tau) -> None:
        self._ball, self._first_angle, self._sweep = ball, first_angle, sweep
        dimension = ball.dimension
        self.cube_dimension = dimension - 1 if dimension <= 3 else dimension
        self.log_cover = log_ball_volume(dimension, ball.radius) + math.log(dimension / ball.radius * sweep / math.tau)

    def place(self, cube: Array) -> Placement:
        normals = gaussian_directions(cube)[0] if self._ball.dimension > 3 else self._by_angle(cube)
        return self._accept(constant(self._ball.centre, cube) + self._ball.radius * normals, normals)

    def seams(self, axis: int) -> np.ndarray:
        if self._ball.dimension > 3:
            return np.empty(0)
        quarters = (np.arange(-8, 9) * math.pi / 2 - self._first_angle) / self._sweep
        return np.array([0.5]) if axis else quarters[(quarters > 1e-9) & (quarters < 1 - 1e-9)]

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        if self._ball.dimension > 3:
            return enclose_radial(low, high, self._ball, lambda _: self._ball.radius)
        return hull_of_corners(self, low, high) if self._ball.dimension == 3 else super().enclose(low, high)

    def _by_angle(self, cube: Array) -> Array:
        xp = namespace(cube)
        angle = self._first_angle + self._sweep * cube[:, 0]
        if self._ball.dimension == 2:
            return xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)
        height = 2 * cube[:, 1] - 1  # Archimedes: zones of equal height have equal area
        ring = xp.sqrt(1 - height * height)
        return xp.stack([ring * xp.cos(angle), ring * xp.sin(angle), height], axis=1)

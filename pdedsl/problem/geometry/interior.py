"""Maps from the unit cube onto the inside of a shape."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, namespace, row_norms, special_functions
from pdedsl.problem.geometry.composite import Composite, Difference, Operation, Union
from pdedsl.problem.geometry.polygon import Polygon
from pdedsl.problem.geometry.region import (
    Boxes,
    DoublePrecision,
    Filtered,
    Nowhere,
    Placement,
    ProductRegion,
    Region,
    Shares,
    hull_of_corners,
    inside_unit,
    side_by_side,
)
from pdedsl.problem.geometry.shape import Ball, Bounds, Box, Product, Shape, has_volume, touching

# A flow learns best on a continuous map, which is worth rejecting up to three points in four.
_LOG_WASTE_ALLOWED = math.log(4)
_FIRST_RADIAL_DIMENSION = 4


class Interior(DoublePrecision):
    """The inside of a shape, uniform by volume."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(_interior(shape))
        self.shape = shape


def _interior(shape: Shape) -> Region:
    if not has_volume(shape.bounds):
        return Nowhere(shape.bounds[0])
    box = _AffineMap(shape.bounds)
    match shape:
        case Box():
            return box
        case Product():
            return ProductRegion(_interior(shape.a), _interior(shape.b))
        case Ball() if shape.dimension >= _FIRST_RADIAL_DIMENSION:
            return _RadialMap(shape)
        case Polygon() if box.log_cover > math.log(abs(shape.signed_area)) + _LOG_WASTE_ALLOWED:
            return _Trapezoids(shape)
        case Composite():
            return _composite_interior(shape, box)
    return _within(box, shape)


def _within(cover: Region, shape: Shape, taken: Sequence[Shape] = ()) -> Region:
    def keep(points: Array, _normals: Array | None) -> Array:
        kept = shape.level(points) < 0
        for other in taken:
            kept = kept & (other.level(points) >= 0)
        return kept

    return Filtered(cover, keep)


def _composite_interior(shape: Composite, box: Region) -> Region:
    maps = {atom: _interior(atom) for atom in shape.atoms}

    def log_cover(atoms: list[Shape]) -> float:
        return float(np.logaddexp.reduce([maps[atom].log_cover for atom in atoms]))

    def covering(operation: Operation, a: list[Shape], b: list[Shape]) -> list[Shape]:
        if operation is Union:
            return a + b
        return a if operation is Difference else min(a, b, key=log_cover)

    candidates = dict.fromkeys(shape.fold(lambda atom: [atom], covering))
    nearby = {atom: near for atom in candidates if (near := shape.near(atom.bounds)) is not None}
    atoms = [atom for atom in nearby if maps[atom].log_cover > -math.inf]
    if not atoms:
        return Nowhere(shape.bounds[0])
    if box.log_cover <= log_cover(atoms) + (_LOG_WASTE_ALLOWED if len(atoms) > 1 else 0):
        return _within(box, shape)
    boxes = np.array([atom.bounds for atom in atoms])
    pieces = []
    for index, atom in enumerate(atoms):
        earlier = [atoms[other] for other in np.flatnonzero(touching(boxes[:index], atom.bounds))]
        pieces.append(_within(maps[atom], nearby[atom], taken=earlier))
    return side_by_side(pieces)


class _AffineMap(Region):
    def __init__(self, bounds: Bounds) -> None:
        self._low, self._extent = np.array(bounds[0]), np.subtract(bounds[1], bounds[0])
        self.cube_dimension = len(self._low)
        self.log_cover = float(np.log(self._extent).sum())

    def place(self, cube: Array) -> Placement:
        points = constant(self._extent, cube) * cube
        points += constant(self._low, cube)
        return self._accept(points)


def log_ball_volume(dimension: int, radius: float) -> float:
    return dimension * math.log(radius * math.sqrt(math.pi)) - math.lgamma(dimension / 2 + 1)


def gaussian_directions(cube: Array) -> tuple[Array, Array]:
    """The direction and length of the standard normal vectors whose quantiles are `cube`."""
    vectors = special_functions(cube).ndtri(inside_unit(cube))
    vectors[:, 0] += 1e-100  # the centre of the cube needs a direction too
    lengths = row_norms(vectors)
    return vectors / lengths[:, None], lengths


def enclose_radial(low: np.ndarray, high: np.ndarray, ball: Ball, radii: Callable[[Array], Array]) -> Boxes:
    """For a map that moves each such vector to the ball's centre plus its direction times `radii(length)`."""
    ends = special_functions(low).ndtri(inside_unit(np.stack([low, high])))
    shortest, longest = row_norms(np.clip(0, *ends)) + 1e-100, row_norms(abs(ends).max(0)) + 1e-100
    # The longer a vector is, the less it is stretched.
    images = np.concatenate([ends * (radii(length) / length)[:, None] for length in (shortest, longest)])
    images = images.clip(-ball.radius, ball.radius) + ball.centre
    return images.min(0), images.max(0)


class _RadialMap(Region):
    """Cube to Gaussian to ball: smooth, and uniform with no rejection in any dimension."""

    def __init__(self, ball: Ball) -> None:
        self._ball = ball
        self.cube_dimension = ball.dimension
        self.log_cover = log_ball_volume(ball.dimension, ball.radius)

    def place(self, cube: Array) -> Placement:
        directions, lengths = gaussian_directions(cube)
        return self._accept(constant(self._ball.centre, cube) + self._radii(lengths)[:, None] * directions)

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        return enclose_radial(low, high, self._ball, self._radii)

    def _radii(self, lengths: Array) -> Array:
        xp = namespace(lengths)
        half, energy = self.cube_dimension / 2, lengths * lengths / 2
        enclosed = special_functions(lengths).gammainc(constant(half, lengths), energy)
        # In high dimension that probability underflows, and the first term of its series takes over.
        first_term = half * xp.log(energy) - energy - math.lgamma(half + 1)
        log_enclosed = xp.where(enclosed > 1e-290, xp.log(xp.clip(enclosed, 1e-290, 1.0)), first_term)
        return self._ball.radius * xp.exp(log_enclosed / self.cube_dimension)


class _Trapezoids(Region):
    """A slender polygon, cut by a vertical line through each vertex."""

    cube_dimension = 2

    def __init__(self, polygon: Polygon) -> None:
        starts, ends = polygon.edges
        rows = []
        for left, right in pairwise(np.unique(starts[:, 0])):
            spanning = (starts[:, 0] <= left) != (ends[:, 0] <= left)
            start, step = starts[spanning], (ends - starts)[spanning]
            heights = start[:, 1:] + step[:, 1:] * (np.array([left, right]) - start[:, :1]) / step[:, :1]
            heights = heights[np.argsort(heights.sum(axis=1))]
            for floor, ceiling in zip(heights[::2], heights[1::2], strict=True):
                if (gaps := np.maximum(ceiling - floor, 0)).any():
                    rows.append((left, right - left, *floor, *gaps))
        self._table = np.array(rows)
        self._shares = Shares(np.log(self._table[:, 1] * self._table[:, 4:].mean(axis=1)))
        self.log_cover = self._shares.log_total

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        piece, share = self._shares.pick(cube[:, 0])
        left, width, left_floor, right_floor, left_gap, right_gap = constant(self._table, cube)[piece].T
        # The area to the left of a vertical cut is linear in the square of the cut's length.
        gap = xp.sqrt((1 - share) * left_gap**2 + share * right_gap**2)
        along = share * (left_gap + right_gap) / (left_gap + gap)
        floor = left_floor + along * (right_floor - left_floor)
        return self._accept(xp.stack([left + along * width, floor + cube[:, 1] * gap], axis=1))

    def seams(self, axis: int) -> np.ndarray:
        return self._shares.seams(axis)

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        return hull_of_corners(self, low, high)

"""Sets of points as maps from the unit cube, and ways to combine them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, filled, namespace, widened

_INSIDE_UNIT = (2.0**-53, 1 - 2.0**-53)
_OFF_A_SEAM = 2.0**-47

Boxes = tuple[np.ndarray, np.ndarray]  # lowest and highest corners, (box, coordinate)


class Placement(NamedTuple):
    points: Array  # (n, d); finite even where rejected
    log_measure: Array  # (n,) log of measure per unit of cube volume; -inf where the point is rejected
    normals: Array | None = None  # (n, d), on a surface
    measured: Array | None = None  # (n,), at the rows of a table

    @property
    def accepted(self) -> Array:
        return self.log_measure > -math.inf

    def keeping(self, kept: Array) -> "Placement":
        """The same points, with all others than `kept` rejected."""
        return self._replace(log_measure=namespace(kept).where(kept, self.log_measure, -math.inf))

    def transformed(self, change: Callable[[Array], Array]) -> "Placement":
        """With `change` applied to each array."""
        normals, measured = (None if column is None else change(column) for column in (self.normals, self.measured))
        return Placement(change(self.points), change(self.log_measure), normals, measured)

    def rows(self, selection: Array) -> "Placement":
        return self.transformed(lambda array: array[selection])


def concatenate(placements: Sequence[Placement]) -> Placement:
    xp = namespace(placements[0].points)
    return Placement._make(None if parts[0] is None else xp.concat(parts) for parts in zip(*placements, strict=True))


class Region(ABC):
    """A deterministic map from the open unit cube that covers a set evenly, and may reject what else it covers."""

    cube_dimension: int
    log_cover: float  # of the measure of all that it covers; if evenly, also `log_measure` at every accepted point
    fixed_count = 1  # of its points, if the cube has no dimensions

    @abstractmethod
    def place(self, cube: Array) -> Placement:
        """The images of `cube`, (n, cube_dimension), with its dtype and on its device."""

    def seams(self, axis: int) -> np.ndarray:
        """Where along an axis of the cube the map jumps or turns back, in rising order."""
        return np.empty(0)

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        """Boxes round the images of boxes of the cube that cross no seam.

        Two corners will do where each coordinate rises or falls with just one of the cube's.
        """
        ends = self.place(low + _OFF_A_SEAM).points, self.place(high - _OFF_A_SEAM).points
        return np.minimum(*ends), np.maximum(*ends)

    def _accept(self, points: Array, normals: Array | None = None) -> Placement:
        return Placement(points, filled((points.shape[0],), self.log_cover, points), normals)


class Within(Region):
    """Puts each point where another region does, and may reject more."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self.cube_dimension, self.log_cover = region.cube_dimension, region.log_cover

    def seams(self, axis: int) -> np.ndarray:
        return self._region.seams(axis)

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        return self._region.enclose(low, high)


class DoublePrecision(Within):
    """Works in double precision and rounds once, so that single precision rejects the same points."""

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        return self._region.place(widened(cube)).transformed(lambda array: xp.astype(array, cube.dtype, copy=False))


class FixedPoint(Region):
    cube_dimension = 0
    log_cover = 0.0

    def __init__(self, point: Sequence[float]) -> None:
        self._point = tuple(map(float, point))

    def place(self, cube: Array) -> Placement:
        return self._accept(filled((cube.shape[0], 1), 0.0, cube) + constant(self._point, cube))


class Listed(Region):
    """Given points, in order, each with its measured value."""

    cube_dimension = 0
    log_cover = 0.0

    def __init__(self, points: np.ndarray, values: np.ndarray) -> None:
        self._rows, self.fixed_count = np.column_stack([points, values]), len(points)

    def place(self, cube: Array) -> Placement:
        rows = constant(self._rows[: cube.shape[0]].copy(), cube)
        return self._accept(rows[:, :-1])._replace(measured=rows[:, -1])


class Nowhere(Region):
    """The empty set: everything lands on `point` and is rejected."""

    cube_dimension = 1
    log_cover = -math.inf

    def __init__(self, point: Sequence[float], *, has_normals: bool = False) -> None:
        self._point, self._has_normals = FixedPoint(point), has_normals

    def place(self, cube: Array) -> Placement:
        points = self._point.place(cube).points
        return self._accept(points, namespace(cube).zeros_like(points) if self._has_normals else None)


class ProductRegion(Region):
    """Coordinates from `first`, then from `second`. At most one of them is a surface."""

    def __init__(self, first: Region, second: Region) -> None:
        self._first, self._second = first, second
        self.cube_dimension = first.cube_dimension + second.cube_dimension
        self.log_cover = first.log_cover + second.log_cover

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        split = self._first.cube_dimension
        a, b = self._first.place(cube[:, :split]), self._second.place(cube[:, split:])
        normals = None
        if a.normals is not None or b.normals is not None:
            normals = xp.concat([xp.zeros_like(p.points) if p.normals is None else p.normals for p in (a, b)], axis=1)
        return Placement(xp.concat([a.points, b.points], axis=1), a.log_measure + b.log_measure, normals)

    def seams(self, axis: int) -> np.ndarray:
        split = self._first.cube_dimension
        return self._first.seams(axis) if axis < split else self._second.seams(axis - split)

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        split = self._first.cube_dimension
        a = self._first.enclose(low[:, :split], high[:, :split])
        b = self._second.enclose(low[:, split:], high[:, split:])
        return np.hstack([a[0], b[0]]), np.hstack([a[1], b[1]])


class Filtered(Within):
    """The points of `region` for which `keep(points, normals)` is true."""

    def __init__(self, region: Region, keep: Callable[[Array, Array | None], Array]) -> None:
        super().__init__(region)
        self._keep = keep

    def place(self, cube: Array) -> Placement:
        placement = self._region.place(cube)
        return placement.keeping(self._keep(placement.points, placement.normals))


class Shares:
    """Divides the unit interval among pieces in proportion to their measures."""

    def __init__(self, log_measures: Array) -> None:
        largest = np.max(log_measures)
        running = np.cumsum(np.exp(np.asarray(log_measures) - largest))
        self.log_total = float(largest + np.log(running[-1]))
        self.ends = np.concatenate([[0.0], running / running[-1]])

    def seams(self, axis: int) -> np.ndarray:
        """Of a region that divides its first axis so."""
        return np.empty(0) if axis else self.ends[1:-1]

    def pick(self, coordinate: Array) -> tuple[Array, Array]:
        """The piece that each coordinate falls in, and how far along it, which is again uniform."""
        xp = namespace(coordinate)
        ends = constant(self.ends, coordinate)
        coordinate = inside_unit(coordinate)
        piece = xp.searchsorted(ends, coordinate, side="right") - 1
        return piece, inside_unit((coordinate - ends[piece]) / (ends[piece + 1] - ends[piece]))


def inside_unit(values: Array) -> Array:
    """Moves double-precision values that have rounded to 0 or 1 back into the open interval."""
    return namespace(values).clip(values, *_INSIDE_UNIT)


class Mixture(Region):
    """Regions that do not overlap, side by side along the first cube coordinate.

    Each has at least `fairness` times an equal share of the cube, and the `log_measure` that makes up for it.
    """

    def __init__(self, pieces: Sequence[Region], fairness: float = 0.0) -> None:
        self._pieces = pieces
        covers = np.array([piece.log_cover for piece in pieces])
        self.cube_dimension = max(1, *(piece.cube_dimension for piece in pieces))
        self.log_cover = Shares(covers).log_total
        claims = np.maximum(covers, self.log_cover + math.log(fairness / len(pieces))) if fairness else covers
        self._shares = Shares(claims)
        self._log_measures = self._shares.log_total + np.minimum(covers - claims, 0)

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        chosen, along = self._shares.pick(cube[:, 0])
        order = xp.argsort(chosen)
        grouped = xp.concat([along[:, None], cube[:, 1:]], axis=1)[order]
        placements: list[Placement] = []
        start = 0
        # The first piece runs even with no rows, so that an empty cube gives arrays of the right widths.
        for piece, count in zip(self._pieces, xp.bincount(chosen, minlength=len(self._pieces)).tolist(), strict=True):
            if count or not placements:
                placements.append(piece.place(grouped[start : start + count, : piece.cube_dimension]))
            start += count
        placement = concatenate(placements).rows(xp.argsort(order))
        return placement._replace(log_measure=constant(self._log_measures, cube)[chosen]).keeping(placement.accepted)

    def seams(self, axis: int) -> np.ndarray:
        inner = [piece.seams(axis) if axis < piece.cube_dimension else np.empty(0) for piece in self._pieces]
        if not axis:
            inner = [a + (b - a) * seams for (a, b), seams in zip(pairwise(self._shares.ends), inner, strict=True)]
        return np.unique(np.concatenate([self._shares.seams(axis), *inner]))

    def enclose(self, low: np.ndarray, high: np.ndarray) -> Boxes:
        chosen, _ = self._shares.pick((low[:, 0] + high[:, 0]) / 2)
        boxes = np.empty((2, len(low), self.place(low[:0]).points.shape[1]))
        for index in np.unique(chosen):
            piece, rows, (start, end) = self._pieces[index], chosen == index, self._shares.ends[index : index + 2]
            corners = np.stack([low[rows], high[rows]])
            corners[..., 0] = (corners[..., 0] + [[_OFF_A_SEAM], [-_OFF_A_SEAM]] - start) / (end - start)
            boxes[:, rows] = piece.enclose(*corners[..., : piece.cube_dimension])
        return boxes[0], boxes[1]


def side_by_side(pieces: Sequence[Region], fairness: float = 0.0) -> Region:
    return pieces[0] if len(pieces) == 1 else Mixture(pieces, fairness)


def hull_of_corners(region: Region, low: np.ndarray, high: np.ndarray) -> Boxes:
    """`enclose` for a map of the unit square whose coordinates each rise or fall along both axes."""
    ends = low + _OFF_A_SEAM, high - _OFF_A_SEAM
    corners = np.stack([region.place(np.column_stack([a[:, 0], b[:, 1]])).points for a in ends for b in ends])
    return corners.min(0), corners.max(0)


_MOST_DRAWS = 400_000
_MOST_COORDINATES = 4_000_000


def sample(region: Region, count: int, rng: np.random.Generator, patience: float = 1.0) -> Placement:
    """Up to `count` accepted points, as NumPy arrays; fewer or none if the region is empty or nearly so."""
    budget = max(20 * count, int(patience * min(_MOST_DRAWS, _MOST_COORDINATES // max(1, region.cube_dimension))))
    rounds: list[Placement] = []
    found, drawn, batch = 0, 0, count
    while True:
        placement = region.place(inside_unit(rng.random((batch, region.cube_dimension))))
        rounds.append(placement.rows(placement.accepted))
        found, drawn = found + len(rounds[-1].points), drawn + batch
        if found >= count or drawn >= budget or region.cube_dimension == 0 or region.log_cover == -math.inf:
            return concatenate(rounds).rows(slice(count))
        batch = min(budget - drawn, 16 + math.ceil(1.2 * (count - found) * drawn / max(found, 1)))

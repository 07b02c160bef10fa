"""What every shape offers, and the simplest shapes: boxes, balls and products."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdedsl.errors import InputError
from pdedsl.problem.geometry.arrays import Array, constant, epsilon, namespace, row_norms, widened

Point = tuple[float, ...]
Bounds = tuple[Point, Point]

ROUNDING = 64 * sys.float_info.epsilon  # the relative error of a short calculation in double precision
MAX_DIMENSION = 1000


class ShapeError(InputError):
    """A shape that cannot be built."""


class Tolerance(NamedTuple):
    """How far from a surface a point may be and still lie on it, relative to the size of its coordinates."""

    rounding: float
    writing: float = 0.0  # digits lost in a text file

    @classmethod
    def of_computed(cls, points: Array) -> "Tolerance":
        return cls(epsilon(points) + ROUNDING)

    @classmethod
    def of_given(cls, points: Array) -> "Tolerance":
        return cls(4 * epsilon(points) + ROUNDING, writing=1e-9)

    def distance(self, magnitude: Array, size: Array) -> Array:
        # Far from the origin, the allowance for lost digits must not swallow the shape.
        return np.maximum(self.rounding * magnitude, np.minimum(self.writing * magnitude, 1e-3 * size))

    def by_axis(self, bounds: Bounds) -> Array:
        low, high = np.array(bounds)
        return self.distance(np.maximum(abs(low), abs(high)), high - low)


class Shape(ABC):
    """A closed set that is the closure of its interior. Immutable, and compared by value."""

    @property
    @abstractmethod
    def bounds(self) -> Bounds:
        """The lowest and highest corner of a box around the shape."""

    @abstractmethod
    def level(self, points: Array) -> Array:
        """Roughly the signed distance: negative inside. Zero also on seams and on removed faces."""

    @abstractmethod
    def clearance(self, points: Array, tolerance: Tolerance) -> Array:
        """Below -1 inside, above 1 outside, and in between only on the true boundary. Takes double precision."""

    @property
    def dimension(self) -> int:
        return len(self.bounds[0])

    @property
    def atoms(self) -> tuple["Shape", ...]:
        """The distinct shapes that unions, differences and intersections combine into this one."""
        return (self,)

    def near(self, window: Bounds) -> "Shape | None":
        """A shape that is the same within `window` and quicker to test; None if nothing is there."""
        return self if touching(np.array([self.bounds]), window)[0] else None

    def contains(self, points: Array) -> Array:
        """Which points are inside or on the boundary."""
        return self.clearance(widened(points), Tolerance.of_given(points)) <= 1

    def encloses(self, points: Array) -> Array:
        """Which points are inside and not on the boundary."""
        return self.clearance(widened(points), Tolerance.of_given(points)) < -1


def touching(boxes: Array, window: Bounds) -> Array:
    """Which of `boxes`, an (n, 2, d) NumPy array of bounds, meet `window` to rounding."""
    low, high = np.array(window)
    slack = Tolerance(ROUNDING).by_axis(window)
    return np.all((boxes[:, 0] <= high + slack) & (boxes[:, 1] >= low - slack), axis=1)


def overlap(first: Bounds, second: Bounds) -> Bounds:
    """The common part of two boxes; flat along any axis on which they miss each other."""
    low = tuple(map(max, first[0], second[0]))
    return low, tuple(map(max, low, map(min, first[1], second[1])))


def has_volume(bounds: Bounds) -> bool:
    return all(low < high for low, high in zip(*bounds, strict=True))


def as_point(coordinates: Iterable[float], owner: str) -> Point:
    point = tuple(float(value) for value in coordinates)
    if not 1 <= len(point) <= MAX_DIMENSION:
        raise ShapeError(f"a {owner} needs between 1 and {MAX_DIMENSION:,} dimensions, not {len(point):,}")
    if not all(map(math.isfinite, point)):
        raise ShapeError(f"the coordinates of a {owner} must be finite")
    return point


@dataclass(frozen=True, init=False)
class Box(Shape):
    low: Point
    high: Point

    def __init__(self, low: Iterable[float], high: Iterable[float]) -> None:
        object.__setattr__(self, "low", as_point(low, "box"))
        object.__setattr__(self, "high", as_point(high, "box"))
        if len(self.low) != len(self.high):
            raise ShapeError(f"the corners of this box have different dimensions, {len(self.low)} and {len(self.high)}")
        for axis, (start, end) in enumerate(zip(self.low, self.high, strict=True), 1):
            if start >= end:
                fault = "reversed" if start > end else "flat"
                raise ShapeError(f"this box is {fault}: coordinate {axis} runs from {start:.12g} to {end:.12g}")

    @property
    def bounds(self) -> Bounds:
        return self.low, self.high

    def level(self, points: Array) -> Array:
        return namespace(points).max(self._excess(points), axis=1)

    def clearance(self, points: Array, tolerance: Tolerance) -> Array:
        # Each axis has its own tolerance, because each may have its own unit.
        return namespace(points).max(self._excess(points) / constant(tolerance.by_axis(self.bounds), points), axis=1)

    def _excess(self, points: Array) -> Array:
        return namespace(points).maximum(constant(self.low, points) - points, points - constant(self.high, points))


@dataclass(frozen=True, init=False)
class Ball(Shape):
    centre: Point
    radius: float

    def __init__(self, centre: Iterable[float], radius: float) -> None:
        object.__setattr__(self, "centre", as_point(centre, "ball"))
        object.__setattr__(self, "radius", float(radius))
        if not 0 < self.radius < math.inf:
            raise ShapeError(f"the radius of a ball must be positive and finite, not {self.radius:.12g}")
        if not has_volume(self.bounds):
            raise ShapeError(f"a radius of {self.radius:.12g} is lost in rounding this far from the origin")

    @cached_property
    def bounds(self) -> Bounds:
        return tuple(c - self.radius for c in self.centre), tuple(c + self.radius for c in self.centre)

    def level(self, points: Array) -> Array:
        return row_norms(points - constant(self.centre, points)) - self.radius

    def clearance(self, points: Array, tolerance: Tolerance) -> Array:
        return self.level(points) / float(tolerance.distance(math.hypot(*self.centre) + self.radius, 2 * self.radius))


@dataclass(frozen=True)
class Product(Shape):
    """The points whose first coordinates lie in `a` and whose last lie in `b`."""

    a: Shape
    b: Shape

    def __post_init__(self) -> None:
        if self.dimension > MAX_DIMENSION:
            raise ShapeError(f"this product has {self.dimension:,} dimensions; the limit is {MAX_DIMENSION:,}")

    @cached_property
    def bounds(self) -> Bounds:
        return self.a.bounds[0] + self.b.bounds[0], self.a.bounds[1] + self.b.bounds[1]

    def level(self, points: Array) -> Array:
        split = self.a.dimension
        return namespace(points).maximum(self.a.level(points[:, :split]), self.b.level(points[:, split:]))

    def clearance(self, points: Array, tolerance: Tolerance) -> Array:
        split = self.a.dimension
        return namespace(points).maximum(
            self.a.clearance(points[:, :split], tolerance), self.b.clearance(points[:, split:], tolerance)
        )


def atoms_within(shape: Shape, first: int = 0) -> list[tuple[int, Shape]]:
    """Each with its first axis. The factors of a product have atoms of their own."""
    atoms = [(first, atom) for atom in shape.atoms]
    for product in (atom for atom in shape.atoms if isinstance(atom, Product)):
        atoms += atoms_within(product.a, first) + atoms_within(product.b, first + product.a.dimension)
    return atoms

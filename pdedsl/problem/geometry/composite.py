"""Unions, differences and intersections.

Hundreds of holes make a tree hundreds deep, so nothing here recurses: `fold` walks the tree with a stack.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, filled, is_traced, namespace
from pdedsl.problem.geometry.shape import Ball, Bounds, Box, Shape, ShapeError, Tolerance, overlap, touching

MAX_PIECES = 10_000

Value = TypeVar("Value")
Operation = type["Composite"]


@dataclass(frozen=True, eq=False, repr=False)
class Composite(Shape):
    a: Shape
    b: Shape

    noun: ClassVar[str]

    def __post_init__(self) -> None:
        if self.a.dimension != self.b.dimension:
            raise ShapeError(
                f"the shapes in this {self.noun} have different dimensions, {self.a.dimension} and {self.b.dimension}"
            )
        if self.piece_count > MAX_PIECES:
            raise ShapeError(f"this {self.noun} has more than {MAX_PIECES:,} pieces, which is the limit")
        _ = self.bounds  # cached while the operands' bounds are at hand, so that it never recurses

    @staticmethod
    @abstractmethod
    def merge_levels(first: Array, second: Array) -> Array: ...

    @abstractmethod
    def _merge_bounds(self) -> Bounds: ...

    @cached_property
    def bounds(self) -> Bounds:
        return self._merge_bounds()

    @cached_property
    def piece_count(self) -> int:
        return sum(side.piece_count if isinstance(side, Composite) else 1 for side in (self.a, self.b))

    @cached_property
    def postfix(self) -> tuple[Shape | Operation, ...]:
        backwards: list[Shape | Operation] = []
        pending: list[Shape] = [self]
        while pending:
            shape = pending.pop()
            if isinstance(shape, Composite):
                backwards.append(type(shape))
                pending += (shape.a, shape.b)
            else:
                backwards.append(shape)
        return tuple(reversed(backwards))

    @cached_property
    def atoms(self) -> tuple[Shape, ...]:
        return tuple(dict.fromkeys(step for step in self.postfix if not isinstance(step, type)))

    def fold(self, of_atom: Callable[[Shape], Value], merge: Callable[[Operation, Value, Value], Value]) -> Value:
        """Evaluate the tree, visiting its atoms from left to right."""
        return _fold(self.postfix, of_atom, merge)

    def level(self, points: Array) -> Array:
        return self.fold(lambda atom: atom.level(points), lambda operation, a, b: operation.merge_levels(a, b))

    def clearance(self, points: Array, tolerance: Tolerance) -> Array:
        xp = namespace(points)
        # How many surfaces pass through each point. Spheres are counted apart: they never share a face with a flat one.
        surfaces = {is_sphere: filled((points.shape[0],), 0.0, points) for is_sphere in (False, True)}

        def of_atom(atom: Shape) -> Array:
            clearance = atom.clearance(points, tolerance)
            surfaces[isinstance(atom, Ball) and atom.dimension > 1] += xp.abs(clearance) <= 1
            return clearance

        clearance = self.fold(of_atom, lambda operation, a, b: operation.merge_levels(a, b))
        doubtful = (xp.abs(clearance) <= 1) & ((surfaces[False] > 1) | (surfaces[True] > 1))
        if is_traced(points) or xp.any(doubtful):
            clearance[doubtful] = self._probe(points[doubtful], tolerance)
        return clearance

    def _probe(self, points: Array, tolerance: Tolerance) -> Array:
        """Where surfaces coincide, only the surroundings tell a seam, a removed face and true boundary apart."""
        xp = namespace(points)
        steps = constant(16 * tolerance.by_axis(self.bounds) * _probe_directions(self.dimension), points)
        probes = xp.reshape(points[:, None, :] + steps, (points.shape[0] * len(steps), self.dimension))
        inside = xp.reshape(self.level(probes) < 0, (points.shape[0], len(steps)))
        clearance = filled((points.shape[0],), 0.0, points)
        clearance[xp.all(inside, axis=1)] = -2.0
        # A union removes nothing, even at a tip too sharp for any probe to enter.
        if Difference in self.postfix or Intersection in self.postfix:
            clearance[~xp.any(inside, axis=1)] = 2.0
        return clearance

    @cached_property
    def _piece_bounds(self) -> Array:
        return np.array([step.bounds for step in self.postfix if not isinstance(step, type)])

    def near(self, window: Bounds) -> Shape | None:
        present = iter(touching(self._piece_bounds, window).tolist())
        return self.fold(lambda atom: atom if next(present) else None, _merge_present)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Composite) and self.postfix == other.postfix

    def __hash__(self) -> int:
        return hash(self.postfix)

    def __repr__(self) -> str:
        return self.fold(repr, lambda operation, a, b: f"{operation.__name__}({a}, {b})")

    def __reduce__(self) -> tuple[Callable[..., Shape], tuple[object, ...]]:
        return _from_postfix, (self.postfix,)


class Union(Composite):
    noun = "union"

    @staticmethod
    def merge_levels(first: Array, second: Array) -> Array:
        return namespace(first).minimum(first, second)

    def _merge_bounds(self) -> Bounds:
        (a_low, a_high), (b_low, b_high) = self.a.bounds, self.b.bounds
        return tuple(map(min, a_low, b_low)), tuple(map(max, a_high, b_high))


class Intersection(Composite):
    noun = "intersection"

    @staticmethod
    def merge_levels(first: Array, second: Array) -> Array:
        return namespace(first).maximum(first, second)

    def _merge_bounds(self) -> Bounds:
        return overlap(self.a.bounds, self.b.bounds)


class Difference(Composite):
    noun = "difference"

    @staticmethod
    def merge_levels(first: Array, second: Array) -> Array:
        return namespace(first).maximum(first, -second)

    def _merge_bounds(self) -> Bounds:
        """Those of `a`, less a slab that a box slices off one end."""
        low, high = map(list, self.a.bounds)
        if isinstance(cut := self.b, Box):
            unspanned = [i for i in range(len(low)) if cut.low[i] > low[i] or cut.high[i] < high[i]]
            if len(unspanned) == 1:
                (i,) = unspanned
                if cut.low[i] <= low[i] < cut.high[i]:
                    low[i] = cut.high[i]
                elif cut.low[i] < high[i] <= cut.high[i]:
                    high[i] = cut.low[i]
        return tuple(low), tuple(high)


def _fold(
    postfix: Iterable[Shape | Operation],
    of_atom: Callable[[Shape], Value],
    merge: Callable[[Operation, Value, Value], Value],
) -> Value:
    stack: list[Value] = []
    for step in postfix:
        if isinstance(step, type):
            second = stack.pop()
            stack[-1] = merge(step, stack[-1], second)
        else:
            stack.append(of_atom(step))
    return stack[0]


def _from_postfix(postfix: Iterable[Shape | Operation]) -> Shape:
    return _fold(postfix, lambda atom: atom, lambda operation, a, b: operation(a, b))


def _merge_present(operation: Operation, a: Shape | None, b: Shape | None) -> Shape | None:
    if a is None:
        return b if operation is Union else None
    if b is None:
        return None if operation is Intersection else a
    return operation(a, b)


def _probe_directions(dimension: int) -> Array:
    """Directions into every orthant of up to six dimensions, with slopes that no face is likely to have."""
    probe, axis = np.arange(64)[:, None], np.arange(dimension)
    signs = 1 - 2 * ((probe >> (axis % 6)) & 1)
    return signs * (0.15 + 0.85 * ((probe + 1) * np.sqrt(axis + np.pi) % 1))

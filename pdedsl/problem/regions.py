"""Turns the places of a problem into regions over all of its inputs: space, then time, then parameters."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import sympy

from pdedsl.problem import (
    AcrossInterface,
    AtPoint,
    AtRows,
    AtTime,
    Inside,
    OnBoundary,
    OverSpace,
    Place,
    Problem,
    Selection,
)
from pdedsl.problem.geometry import (
    Array,
    Boundary,
    Box,
    Filtered,
    FixedPoint,
    Interior,
    LevelSet,
    Listed,
    Nowhere,
    Part,
    Plane,
    Product,
    ProductRegion,
    Region,
    Shape,
    lies_on,
)
from pdedsl.problem.geometry.arrays import flags, namespace
from pdedsl.problem.geometry.shape import ROUNDING, Bounds, Tolerance

Compiled = Callable[[Array, Array | None], Sequence[Array]]
Test = Callable[[Array, Array | None], Array]
Compiler = Callable[[Sequence[sympy.Basic]], Compiled]

_SIX_DIGITS = Tolerance(ROUNDING, writing=1e-5)
_FAIRNESS = 0.3  # a condition on a pinhole decides as much as one on a wall


def input_bounds(problem: Problem) -> Bounds:
    return _input_shape(problem).bounds


def domain_of(problem: Problem) -> Interior:
    return Interior(_input_shape(problem))


def in_domain(problem: Problem, points: Array) -> Array:
    """Which points lie in the closed domain of all the inputs, to rounding."""
    return _input_shape(problem).contains(points)


def near_domain(problem: Problem, points: Array) -> Array:
    """Like `in_domain`, but a point of the boundary may have been written down with only six digits."""
    return _input_shape(problem).clearance(points, _SIX_DIGITS) <= 1


def region_of(problem: Problem, place: Place, compile: Compiler) -> Region:
    """`compile` turns expressions in the inputs and the normal into a function of points and normals."""
    shape = problem.shape
    match place:
        case Inside():
            return domain_of(problem)
        case AtRows(points, values):
            return Listed(points, values)
        case OverSpace() if shape is not None:
            # Only the time and the parameters count; the nodes of a rule take the place of this point in space.
            return _throughout(FixedPoint(np.mean(shape.bounds, 0)), _ranges_beyond_space(problem))
        case AtTime(time):
            instant = _throughout(FixedPoint([time]), _parameter_ranges(problem))
            return instant if shape is None else ProductRegion(Interior(shape), instant)
        case AtPoint(point):
            return _throughout(FixedPoint(point), _ranges_beyond_space(problem))
        case OnBoundary() if shape is not None:
            return _on_boundary(problem, shape, place, compile)
        case AcrossInterface(level) if shape is not None:
            return _across_interface(problem, shape, level, compile)
    return Nowhere(input_bounds(problem)[0], has_normals=True)  # an ODE has no surfaces


def _input_shape(problem: Problem) -> Shape:
    if ranges := _ranges_beyond_space(problem):
        return _box(ranges) if problem.shape is None else Product(problem.shape, _box(ranges))
    if problem.shape is None:
        raise ValueError("a problem needs a domain or a time span")
    return problem.shape


def _parameter_ranges(problem: Problem) -> list[tuple[float, float]]:
    return [(parameter.low, parameter.high) for parameter in problem.parameters]


def _ranges_beyond_space(problem: Problem) -> list[tuple[float, float]]:
    return ([problem.time_span] if problem.time_span else []) + _parameter_ranges(problem)


def _box(ranges: Sequence[tuple[float, float]]) -> Box:
    return Box(*zip(*ranges, strict=True))


def _throughout(region: Region, ranges: Sequence[tuple[float, float]]) -> Region:
    return ProductRegion(region, Interior(_box(ranges))) if ranges else region


def selector(problem: Problem, place: OnBoundary, compile: Compiler) -> Test:
    """Which points of the boundary, given with their normals, belong to the place."""
    named, (all_but, tests) = place.selection.parts, _selection(problem, place, compile)

    def selects(points: Array, normals: Array | None) -> Array:
        found = _on_any(named, points, normals)
        found = found if all_but is None else found | ~_on_any(all_but, points, normals)
        for test in tests:
            found = found & test(points, normals)
        return found

    return selects


def _on_boundary(problem: Problem, shape: Shape, place: OnBoundary, compile: Compiler) -> Region:
    named, (all_but, tests) = place.selection.parts, _selection(problem, place, compile)
    if not named and all_but is None:
        return Nowhere(input_bounds(problem)[0], has_normals=True)
    return reduce(
        Filtered, tests, _throughout(Boundary(shape, named, all_but, _FAIRNESS), _ranges_beyond_space(problem))
    )


def _selection(problem: Problem, place: OnBoundary, compile: Compiler) -> tuple[list[Part] | None, list[Test]]:
    """Beside its named parts, a place may take all but some others. Its points must then pass some tests."""
    assert problem.shape
    named, others, shape = place.selection.parts, place.rest_of, problem.shape
    if others is not None and Selection() in others:
        # Another condition takes the whole boundary, so `rest` adds nothing.
        if not named:
            return None, []
        others = None

    all_but: list[Part] | None = None
    if others is not None or not named:
        all_but = [Plane(axis, corner[axis]) for axis in problem.periodic for corner in shape.bounds]
        # Parts that are taken whole are never sampled, so that a tiny rest still gets its points.
        all_but += (part for other in others or () if other.test == sympy.true for part in other.parts)
    narrowed = [other for other in others or () if other.test != sympy.true]
    tests = [_not_covered(narrowed, named, compile)] if narrowed else []
    if place.selection.test != sympy.true:
        test = compile([place.selection.test])
        tests.append(lambda points, normals: test(points, normals)[0])
    return all_but, tests


def _not_covered(others: Sequence[Selection], named: Sequence[Part], compile: Compiler) -> Test:
    """The points that lie on `named`, or that none of `others` selects."""
    tests = compile([other.test for other in others])

    def keep(points: Array, normals: Array | None) -> Array:
        covered = flags(False, points)
        for other, passed in zip(others, tests(points, normals), strict=True):
            covered = covered | (passed & _on_any(other.parts, points, normals) if other.parts else passed)
        return ~covered | _on_any(named, points, normals)

    return keep


def _on_any(parts: Sequence[Part], points: Array, normals: Array) -> Array:
    found = flags(False, points)
    for part in parts:
        found = found | lies_on(part, points, normals)
    return found


def _across_interface(problem: Problem, shape: Shape, level: sympy.Expr, compile: Compiler) -> Region:
    compiled = compile([level, *(classical_derivative(level, coordinate) for coordinate in problem.space)])

    def evaluate(points: Array) -> tuple[Array, Array]:
        value, *gradient = compiled(points, None)
        return value, namespace(points).stack(gradient, axis=1)

    return LevelSet(domain_of(problem), shape, evaluate)


def classical_derivative(expression: sympy.Expr, coordinate: sympy.Symbol) -> sympy.Expr:
    """The derivative away from kinks and jumps, using only functions that the language has."""
    # SymPy leaves the derivative of `abs` and `sign` unevaluated unless it can prove their argument real.
    by_cases = expression.replace(sympy.Abs, lambda a: sympy.Piecewise((a, a > 0), (-a, True)))
    by_cases = by_cases.replace(sympy.sign, lambda a: sympy.Piecewise((1, a > 0), (-1, True)))
    derivative = by_cases.diff(coordinate).replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    return derivative.replace(sympy.Heaviside, lambda argument, *_: (1 + sympy.sign(argument)) / 2)

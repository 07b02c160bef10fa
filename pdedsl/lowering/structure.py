"""Reads off a problem what patches need to know: its orders, its interfaces, and where its formulas switch."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import sympy

from pdedsl.engine import Interface, Structure
from pdedsl.lowering.features import Features
from pdedsl.lowering.system import lower_pointwise
from pdedsl.problem import AcrossInterface, AtPoint, AtTime, Inside, OnBoundary, Problem, Selection
from pdedsl.problem.regions import classical_derivative, input_bounds, selector

_SAMPLES = 20_001  # along an input, between which a formula may switch
_MOST_EDGES = 16


def patch_features(problem: Problem) -> Features:
    """The inputs, and the level of each interface. A plane with no condition across it needs only a face."""
    conditioned = {term.place.level for term in problem.terms if isinstance(term.place, AcrossInterface)}
    levels = [level for level, _ in problem.kinks if level in conditioned or len(level.free_symbols) > 1]
    # No number of cells would give a start with a curved edge its due mass, unless that edge cuts them.
    edges = [
        level
        for level in problem.start_switches
        if 1 < len(level.free_symbols) == len(level.free_symbols & set(problem.inputs))
    ]
    levels += edges * (len(edges) <= _MOST_EDGES)
    return Features(tuple(range(len(problem.inputs))), tuple(dict.fromkeys(levels)))


def structure_of(problem: Problem) -> Structure:
    inputs, levels, places = problem.inputs, patch_features(problem).extra, [term.place for term in problem.terms]
    interfaces = [
        Interface(
            [i for i, place in enumerate(places) if place == AcrossInterface(level)], dict(problem.kinks).get(level, 0)
        )
        for level in levels
    ]
    slopes = _columns(problem, [classical_derivative(level, symbol) for level in levels for symbol in inputs])
    in_levels = set().union(*(level.free_symbols for level in levels))
    on_faces = {
        index: _at_time(problem, place) if isinstance(place, AtTime) else _on_boundary(problem, place)
        for index, place in enumerate(places)
        if isinstance(place, AtTime | OnBoundary)
    }
    return Structure(
        orders_of(problem),
        [breaks_along(problem, axis) for axis in range(len(inputs))],
        interfaces,
        _columns(problem, levels),
        lambda points: slopes(points).reshape(len(points), len(levels), len(inputs)),
        cut_axes=[axis for axis, symbol in enumerate(inputs) if symbol in problem.space or symbol in in_levels],
        is_moving=problem.time in in_levels.union(*(each.test.free_symbols for each in _selections(problem))),
        on_faces=on_faces,
        at_points={index: place.point for index, place in enumerate(places) if isinstance(place, AtPoint)},
    )


def orders_of(problem: Problem) -> list[list[int]]:
    """(unknown, axis): the highest derivative in any equation."""
    read = [partial for term in problem.terms if term.place == Inside() for partial in term.partials.values()]
    inputs = range(len(problem.inputs))
    return [
        [max((axes.count(axis) for each, axes in read if each == unknown), default=0) for axis in inputs]
        for unknown in range(len(problem.unknowns))
    ]


def _columns(problem: Problem, expressions: Sequence[sympy.Expr]) -> Callable[[np.ndarray], np.ndarray]:
    compiled = lower_pointwise(problem, expressions)
    return lambda points: np.stack(compiled(points, None), 1) if expressions else points[:, :0]


def _at_time(problem: Problem, place: AtTime) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    axis = len(problem.space)
    return lambda points, normals: (abs(normals[:, axis]) == 1) & (points[:, axis] == place.time)


def _on_boundary(problem: Problem, place: OnBoundary) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    selects = selector(problem, place, lambda tests: lower_pointwise(problem, tests))
    return lambda points, normals: normals[:, : len(problem.space)].any(1) & selects(points, normals)


def _selections(problem: Problem) -> Iterator[Selection]:
    return (term.place.selection for term in problem.terms if isinstance(term.place, OnBoundary))


def breaks_along(problem: Problem, axis: int) -> list[float]:
    """The roots of each switch that reads this input alone."""
    if not (levels := [level for level in problem.switches if level.free_symbols == {problem.inputs[axis]}]):
        return []
    compiled, (start, end) = _columns(problem, levels), np.array(input_bounds(problem))[:, axis]

    def signs(coordinates: np.ndarray) -> np.ndarray:
        return compiled(coordinates[:, None].repeat(len(problem.inputs), 1)) > 0

    grid = np.linspace(start, end, _SAMPLES)
    places, which = np.diff(signs(grid), axis=0).nonzero()
    low, high, each = grid[places], grid[places + 1], np.arange(len(places))
    first = signs(low)[each, which]
    for _ in range(50):
        middle = (low + high) / 2
        is_before = signs(middle)[each, which] == first
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    roots = np.sort(np.where(first, high, low))
    least = 1e-11 * max(abs(start), abs(end))
    return roots[(np.diff(roots, prepend=start) > least) & (roots < end - least)].tolist()

"""Warns of a part of the boundary that has fewer conditions than the operator needs there."""

from collections.abc import Sequence

import numpy as np
import sympy

from pdedsl.language.semantics.terms import Stated
from pdedsl.language.symbolic.agreement import point_name
from pdedsl.language.symbolic.algebra import symbols_in
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.symbolic.derivatives import coefficients_of
from pdedsl.language.symbolic.numeric import Values, columns_of
from pdedsl.language.syntax.diagnostics import Report, counted
from pdedsl.problem import AtPoint, OnBoundary, OverSpace, Partial, Selection
from pdedsl.problem.geometry import Part, Plane, lies_on
from pdedsl.problem.geometry.region import concatenate

_POINTS, _FEWEST_POINTS = 64, 8  # on each piece
_FULL_PIECES = 24  # more share the work of this many, since each point is tested against every piece
_NEGLIGIBLE = 1e-7
_TYPICAL_VALUE = 0.7  # stands in for the unknowns in a nonlinear coefficient


def warn_of_open_boundary(stated: Sequence[Stated], calculus: Calculus, report: Report) -> None:
    frame = calculus.frame
    equations = [each for each in stated if each.term.kind == "equation"]
    conditions = [(each.term.place, len(each.term.left)) for each in stated if isinstance(each.term.place, OnBoundary)]
    operator = _Operator([each for equation in equations for each in equation.term.residual.components], calculus)
    everywhere = sum(count for place, count in conditions if place == OnBoundary())
    if frame.shape is None or everywhere >= operator.most_conditions:
        return
    survey = _Survey([place for place, _ in conditions], calculus)
    if not len(survey.points):
        return
    given = sum((count * survey.holds(place) for place, count in conditions), np.zeros(len(survey.points), int))
    if given.min() >= operator.most_conditions:
        return
    is_backward = any(each.term.kind == "final" for each in stated)
    surplus = given - operator.conditions_needed(survey.points, survey.normals, is_backward)
    pinned = sum(len(each.term.left) for each in stated if isinstance(each.term.place, AtPoint | OverSpace))
    if len(frame.space) == 1 and (pinned or frame.time is None):  # on a line, conditions count wherever they are
        ends = [surplus[survey.normals[:, 0] * side > 0] for side in (-1, 1)]
        if sum(end.min(initial=end.max(initial=0)) for end in ends) + pinned >= 0:
            return
    if surplus.min() < 0:
        worst = int(np.argmin(surplus))
        has = counted(given[worst], "condition") if given[worst] else "no condition"
        needs = given[worst] - surplus[worst]
        where, part = survey.describe(worst)
        message = f"the boundary {where} has {has}, and the operator needs {needs}"
        report.warn(equations[0].node.children[0].span, message, f"add `boundary ... on {part}`; there is no default")


class _Survey:
    """Points on every piece of the boundary, however small, and the conditions that hold at each."""

    def __init__(self, places: Sequence[OnBoundary], calculus: Calculus) -> None:
        self._frame = frame = calculus.frame
        assert frame.shape is not None
        named = tuple(place.selection for place in places if place.selection != Selection())
        pieces = [OnBoundary(Selection((atom,))) for atom in frame.shape.atoms[1:]]
        pieces += [OnBoundary(selection) for selection in named]
        share = _FULL_PIECES / max(_FULL_PIECES, len(pieces))
        count = max(_FEWEST_POINTS, int(share * _POINTS))
        broad = [calculus.probes.on(place, _POINTS) for place in (OnBoundary(), OnBoundary(rest_of=named))]
        found = concatenate([*broad, *(calculus.probes.on(piece, count, patience=share**2) for piece in pieces)])
        assert found.normals is not None
        joined = [Plane(axis, corner[axis]) for axis in frame.periodic for corner in frame.shape.bounds]
        self.points, self.normals = found.points, found.normals
        open_faces = ~self._on_any(joined)
        self.points, self.normals = self.points[open_faces], self.normals[open_faces]
        self._values = calculus.probes.at(self.points, self.normals)

    def holds(self, place: OnBoundary) -> np.ndarray:
        if place.rest_of is None:
            return self._selects(place.selection)
        rest = np.logical_and.reduce([self._values(sympy.true), *(~self._selects(other) for other in place.rest_of)])
        return (rest | self._on_any(place.selection.parts)) & self._values(place.selection.test)

    def describe(self, index: int) -> tuple[str, str]:
        """The place in words, and as a part."""
        point, normal = self.points[index], self.normals[index]
        if np.count_nonzero(normal) != 1:
            return f"near {point_name(self._frame, point)}", "rest"
        axis = int(np.flatnonzero(normal)[0])
        plane = f"{self._frame.space[axis]} = {point[axis]:.15g}"
        return f"at {plane}", plane

    def _selects(self, selection: Selection) -> np.ndarray:
        return self._values(selection.test) & (self._on_any(selection.parts) if selection.parts else True)

    def _on_any(self, parts: Sequence[Part]) -> np.ndarray:
        nowhere = np.zeros(len(self.points), bool)
        return np.logical_or.reduce([nowhere, *(lies_on(part, self.points, self.normals) for part in parts)])


class _Operator:
    def __init__(self, residuals: Sequence[sympy.Expr], calculus: Calculus) -> None:
        self._residuals = residuals
        self._calculus = calculus
        self._dimension = len(calculus.frame.space)
        self._partials = calculus.partials_in(*residuals)
        self._orders: dict[int, int] = {}
        for partial in calculus.unknowns_in(*residuals).values():
            self._orders[partial.unknown] = max(self._orders.get(partial.unknown, 0), len(self._in_space(partial)))
        self._is_transport = len(residuals) == 1 and list(self._orders.values()) == [1]
        self.most_conditions = 1 if self._is_transport else sum(order // 2 for order in self._orders.values())

    def conditions_needed(self, points: np.ndarray, normals: np.ndarray, is_backward: bool) -> np.ndarray:
        """Half the order across the boundary, and none where the operator degenerates, as at a pole."""
        edge, inside = self._values(points), self._values(self._calculus.probes.uniform)
        across: dict[tuple[int, int, int], np.ndarray] = {}  # by unknown, order and equation
        singular = np.zeros(len(points), bool)
        with np.errstate(all="ignore"):
            for row, residual in enumerate(self._residuals):
                partials = self._calculus.partials_in(residual)
                for partial, coefficient in zip(partials.values(), coefficients_of(partials, residual), strict=True):
                    axes = self._in_space(partial)
                    if self._is_transport and symbols_in(coefficient) & self._partials.keys() and partial.axes:
                        return np.zeros(len(points), int)  # which way a nonlinear flow goes depends on the solution
                    typical = np.median(abs(inside(coefficient)))
                    singular |= ~(abs(edge(coefficient)) * _NEGLIGIBLE <= typical) & (typical > 0)
                    strength = np.where(abs(edge(coefficient)) > _NEGLIGIBLE * typical, edge(coefficient), 0)
                    if partial.axes:
                        key = partial.unknown, len(axes), row
                        across[key] = across.get(key, 0) + strength * np.prod(normals[:, axes], axis=1)
        return np.where(
            singular, 0, self._inflow(across, is_backward) if self._is_transport else self._half_order(across)
        )

    def _half_order(self, across: dict[tuple[int, int, int], np.ndarray]) -> np.ndarray:
        needed: dict[int, np.ndarray] = {}
        for (unknown, order, _), strength in across.items():
            needed[unknown] = np.maximum(needed.get(unknown, 0), order // 2 * (strength != 0))
        return np.sum(list(needed.values()), axis=0)

    def _inflow(self, across: dict[tuple[int, int, int], np.ndarray], is_backward: bool) -> np.ndarray:
        """A steady flow can be integrated either way, so it is only followed when there is time."""
        by_order = {order: strength for (_, order, _), strength in across.items()}
        if self._dimension == 1 and 0 not in by_order:
            return (by_order[1] < 0).astype(int)
        return (by_order.get(0, 0) * by_order[1] * (-1 if is_backward else 1) < 0).astype(int)

    def _in_space(self, partial: Partial) -> list[int]:
        return [axis for axis in partial.axes if axis < self._dimension]

    def _values(self, points: np.ndarray) -> Values:
        unknowns = dict.fromkeys(self._partials, np.full(len(points), _TYPICAL_VALUE))
        return Values(columns_of(self._calculus.frame, points) | unknowns)

"""Where each statement holds: `on`, `where`, `at`, the ends of time, and periodic faces."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from pdedsl.language.semantics import shapes
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.semantics.relations import refuse_integrals
from pdedsl.language.symbolic import algebra, tensors
from pdedsl.language.syntax import spelling
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal, counted, independently
from pdedsl.language.syntax.source import Span
from pdedsl.language.syntax.tree import Node, Script
from pdedsl.problem import AtPoint, AtTime, Inside, OnBoundary, Place, Selection
from pdedsl.problem.geometry import Box, Part, Plane, Shape


class Places:
    def __init__(self, script: Script, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        periodic: set[int] = set()
        for coordinate in (each for statement in script.all("periodic") for each in statement.children):
            with evaluator.report.attempt(coordinate.span):
                periodic.update(self._periodic_axes(coordinate))
        if periodic:
            evaluator.calculus.join_faces(tuple(sorted(periodic)))
        self._selections: dict[Node, Selection] = {}
        for statement in script.all("boundary"):
            with evaluator.report.attempt(statement.span):
                self._selections[statement] = self._selection(statement)

    def of(self, statement: Node) -> Place:
        frame = self._evaluator.calculus.frame
        if statement.kind == "equation":
            return Inside()
        if statement.kind == "boundary":
            return self._on_boundary(statement)
        if statement.kind == "constraint":
            return self._at_point(statement)
        if frame.time_span is None:
            raise Refusal(f"`{statement.kind}` needs a `time` statement", "add `time t in [0, 1]`", _word(statement))
        return AtTime(frame.time_span[statement.kind == "final"])

    def _shape(self, node: Node) -> Shape:
        shape = self._evaluator.calculus.frame.shape
        if shape is None:
            help = "without one the problem is an ODE, whose conditions are `initial` and `final`"
            raise Refusal("this needs a `domain`", help, node.span)
        return shape

    def _periodic_axes(self, node: Node) -> list[int]:
        value = self._evaluator.tensor(node, {})
        frame = self._evaluator.calculus.frame
        if frame.time in tensors.entries(value):
            raise Refusal("periodicity in time is not supported yet", "declare it in `domain`, as a coordinate")
        if not set(tensors.entries(value)) <= set(frame.space):
            raise Refusal(f"`{node.text}` is not a coordinate", "write `periodic x, y`; every unknown is then periodic")
        axes, shape = [frame.space.index(entry) for entry in tensors.entries(value)], self._shape(node)
        for axis in () if isinstance(shape, Box) else axes:
            if not all(self._is_on_boundary(Plane(axis, corner[axis])) for corner in shape.bounds):
                raise Refusal(f"the domain has no flat faces at the two ends of `{frame.space[axis]}` to join")
        return axes

    def _selection(self, statement: Node) -> Selection:
        self._shape(statement)
        parts, where = statement.child("parts"), statement.child("where")
        named = [part for part in (parts.children if parts else ()) if part.kind != "rest"]
        *found, test = independently(self._located, [*named, where])
        return Selection(tuple(found), test)

    def _located(self, node: Node | None) -> Any:
        if node is None:
            return sympy.true
        with self._evaluator.report.at(node.span):
            return self._test(node.children[0]) if node.kind == "where" else self._part(node)

    def _test(self, node: Node) -> sympy.Basic:
        test, calculus = self._evaluator.test(node, {}), self._evaluator.calculus
        calculus.refuse_deltas(test)
        refuse_integrals(self._evaluator, node, [test])
        if inferred := calculus.inferred_in(test):
            help = "blend the two conditions in one statement, with `tanh`"
            raise Refusal(f"`where` has no gradient, so `{inferred[0]}` could not be inferred from it", help, node.span)
        if unknowns := calculus.partials_in(test):
            help = "for a condition that depends on the solution, use `if`, `min` or `max` in it"
            raise Refusal(f"`where` cannot depend on the unknown `{next(iter(unknowns))}`", help, node.span)
        return test

    def _part(self, node: Node) -> Part:
        if node.kind in ("comparison", "all", "any", "not"):
            raise Refusal("`on` takes planes and shapes, not a test", f"write `where {node.text}`")
        shape = self._shape(node)
        part = self._plane(node) if node.kind == "relation" else shapes.shape_of(self._evaluator, node, {})
        if isinstance(part, Shape) and part.dimension != shape.dimension:
            raise Refusal(
                f"this shape has {counted(part.dimension, 'dimension')}, but the domain has {shape.dimension}"
            )
        if not self._is_on_boundary(part):
            help = "name a shape that the domain is built from"
            if isinstance(part, Plane):
                low, high = (corner[part.axis] for corner in shape.bounds)
                help = f"`{self._evaluator.calculus.frame.space[part.axis]}` runs from {low:.15g} to {high:.15g}"
            raise Refusal(f"`{node.text}` is not on the boundary", help)
        return part

    def _plane(self, node: Node) -> Plane:
        sides = independently(lambda side: self._evaluator.scalar(side, {}), node.children)
        frame = self._evaluator.calculus.frame
        coordinate, value = sides if algebra.symbols_in(sides[0]) else sides[::-1]
        if coordinate == frame.time:
            is_last = (
                frame.time_span and not algebra.symbols_in(value) and algebra.as_float(value) == frame.time_span[1]
            )
            relation = node.span.lines().text.removeprefix("boundary").partition(" on ")[0].strip()
            raise Refusal(
                "a time is not a part of the boundary", f"write `{'final' if is_last else 'initial'} {relation}`"
            )
        fixed = [each.symbol.name for each in frame.parameters] + list(frame.inferred)
        if moving := [
            symbol for side in sides for symbol in sorted(map(str, algebra.symbols_in(side))) if symbol in fixed
        ]:
            raise Refusal(
                f"a part of the boundary cannot depend on `{moving[0]}`", "the domain is the same for all its values"
            )
        if coordinate not in frame.space or algebra.symbols_in(value):
            help = "for a slanted or curved part, name its shape with `let`, or select it with `where`"
            raise Refusal("a plane is a coordinate equal to a constant, such as `x = 0`", help)
        return Plane(frame.space.index(coordinate), algebra.as_float(value))

    def _is_on_boundary(self, part: Part) -> bool:
        return self._exists(OnBoundary(Selection((part,))))

    def _exists(self, place: OnBoundary) -> bool:
        return len(self._evaluator.calculus.probes.on(place, 1).points) > 0

    def _on_boundary(self, statement: Node) -> OnBoundary:
        if statement not in self._selections:
            raise AlreadyReported
        selection = self._selections[statement]
        place = OnBoundary(selection, tuple(self._claimed_from(statement)) if _rest(statement) else None)
        if (selection.test != sympy.true or not selection.parts) and not self._exists(place):
            raise self._nowhere(statement, place)
        return place

    def _claimed_from(self, statement: Node) -> Iterator[Selection]:
        """What the other conditions take away from this one's `rest`. One with no `on` or `where` takes nothing."""
        for other, selection in self._selections.items():
            narrowed = selection.test != sympy.true
            if _rest(other) and narrowed and not statement.child("where"):
                yield Selection((), selection.test)
            elif other is not statement and (selection.parts or (narrowed and not _rest(other))):
                yield selection

    def _nowhere(self, statement: Node, place: OnBoundary) -> Refusal:
        where, rest = statement.child("where"), _rest(statement)
        if where and self._exists(replace(place, selection=Selection(place.selection.parts))):
            return Refusal("no part of the boundary passes this test", span=where.children[0].span)
        if rest:
            return Refusal("`rest` is empty: the other conditions cover the whole boundary", span=rest.span)
        return Refusal("there is no boundary left: every face is periodic", "remove this condition", _word(statement))

    def _at_point(self, statement: Node) -> AtPoint:
        at, shape = statement.child("at"), self._shape(statement)
        if at is None:
            example = ", ".join(f"{value:g}" for value in shape.bounds[0][:3]) + ", ..." * (shape.dimension > 3)
            raise Refusal(
                "a constraint needs a point", spelling.write(statement.span, f"{statement.text} at ({example})")
            )
        with self._evaluator.report.at(at.children[0].span):
            point = shapes.floats(self._evaluator.value(at.children[0], {}))
            if len(point) != shape.dimension:
                raise Refusal(f"this point has {counted(len(point), 'coordinate')}, but space has {shape.dimension}")
            if not shape.contains(np.array([point]))[0]:
                raise Refusal("this point is outside the domain")
        return AtPoint(point)


def _rest(statement: Node) -> Node | None:
    parts = statement.child("parts")
    return parts.child("rest") if parts else None


def _word(statement: Node) -> Span:
    return statement.span.part(0, len(statement.kind))

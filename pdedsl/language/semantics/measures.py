"""Reads the `measure` statements: a norm, and the grid that it is taken on."""

import numpy as np

from pdedsl.language.semantics import shapes
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.symbolic.text import point_text
from pdedsl.language.syntax import limits, spelling
from pdedsl.language.syntax.diagnostics import Refusal, counted, independently, nearest
from pdedsl.language.syntax.tree import Node, Script
from pdedsl.problem import Measure, Problem
from pdedsl.problem.geometry import Box
from pdedsl.problem.geometry.shape import ROUNDING, Tolerance
from pdedsl.problem.grids import Grid
from pdedsl.problem.regions import in_domain, input_bounds

NORMS = ("mse", "relative_l2")
_BATCHES = 61


def expressions_of(statement: Node) -> tuple[Node, ...]:
    """The counts and the box. The statement's other words are not names of the model."""
    _, _, grid, *box = statement.children
    return (*grid.children[1:], *box)


def read_measures(script: Script, evaluator: Evaluator) -> tuple[Measure, ...]:
    report = evaluator.report
    lines: dict[Measure, int] = {}
    for statement in script.all("measure"):
        word, norm, grid, *box = statement.children
        if not script.all("exact") and not script.has_broken("exact"):
            report.error(word.span, "this needs the exact solution, and there is none", "add `exact`, or remove this")
        with report.attempt(norm.span):
            _check_norm(norm)
        with report.attempt(statement.span):
            limits.check_measures(len(lines) + 1)
            measure = Measure(norm.text, _grid(evaluator, grid, box[0] if box else None))
            if measure in lines:
                raise Refusal("this measure is stated twice", f"the other is on line {lines[measure]}")
            lines[measure] = statement.span.line
            if not _meets_domain(evaluator.calculus.frame, measure.grid):
                raise Refusal("no node of this grid lies in the domain", "name a box inside the domain with `in`")
    return tuple(lines)


def _meets_domain(frame: Problem, grid: Grid) -> bool:
    """In batches that each span the box, since testing every node against an intricate shape takes seconds."""
    nodes = grid.nodes()
    return any(in_domain(frame, nodes[first::_BATCHES]).any() for first in range(min(_BATCHES, len(nodes))))


def _check_norm(norm: Node) -> None:
    if norm.text not in NORMS:
        close = nearest(norm.text, NORMS, cutoff=0.7) if norm.text.lower() != "rmse" else None
        help = spelling.write(norm.span, close) if close else "write `mse` (mean squared error) or `relative_l2`"
        raise Refusal(f"there is no measure `{norm.text}`", help)


def _grid(evaluator: Evaluator, grid: Node, box_node: Node | None) -> Grid:
    word, *count_nodes = grid.children
    inputs = evaluator.calculus.frame.inputs
    box = _box(evaluator, box_node) if box_node else Box(*input_bounds(evaluator.calculus.frame))
    if word.text != "grid":
        raise Refusal(f"expected `grid`, found `{word.text}`", spelling.write(word.span, "grid"), word.span)
    counts = tuple(independently(lambda node: _count(evaluator, node), count_nodes))
    if len(counts) not in (1, len(inputs)):
        message = f"this grid has {len(counts)} axes, but the model has {counted(len(inputs), 'coordinate')}"
        order = "space, then time, then parameters" if evaluator.calculus.frame.parameters else "with time last"
        raise Refusal(message, f"give one number for all the axes, or one for each, {order}", grid.span)
    return Grid(box, counts * (len(inputs) // len(counts)))


def _count(evaluator: Evaluator, node: Node) -> int:
    with evaluator.report.at(node.span):
        count = evaluator.integer(node, {})
        if count < 2:
            raise Refusal(f"a grid includes both ends, so it needs at least 2 nodes on an axis, not {count}")
        if count > limits.AXIS_NODES:
            raise Refusal(f"a grid of more than {limits.AXIS_NODES:,} nodes on an axis is past the limit")
        return count


def _box(evaluator: Evaluator, node: Node) -> Box:
    frame = evaluator.calculus.frame
    low, high = input_bounds(frame)
    with evaluator.report.at(node.span):
        box = shapes.shape_of(evaluator, node, {})
        if not isinstance(box, Box):
            raise Refusal("a grid lies in a box", "write `[0, 1]^2`, `[0, 1]*[0, 2]` or `box(low, high)`")
        if box.dimension not in (len(frame.space), len(frame.inputs) - len(frame.parameters), len(frame.inputs)):
            dimension = len(frame.space) or 1
            raise Refusal(f"this box has {counted(box.dimension, 'dimension')}, but the domain has {dimension}")
        box = Box(box.low + low[box.dimension :], box.high + high[box.dimension :])
        excess = np.maximum(np.subtract(low, box.low), np.subtract(box.high, high))
        for axis in np.flatnonzero(excess > Tolerance(ROUNDING).by_axis((low, high))):
            span = point_text((low[axis], high[axis]))
            raise Refusal("this box reaches outside the domain", f"`{frame.inputs[axis]}` stays in `{span}`")
        return box

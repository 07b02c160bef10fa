"""Reads expressions where a shape is expected, which is the only place that `[a, b]` is an interval."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from pdedsl.language.symbolic import algebra, tensors
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import Refusal, independently
from pdedsl.language.syntax.tree import Node
from pdedsl.problem.geometry import Ball, Box, Difference, Intersection, Polygon, Product, Shape, ShapeError, Union

if TYPE_CHECKING:
    from pdedsl.language.semantics.evaluator import Evaluator, Locals, Value

_FURTHEST = 1e100  # so that areas and squared distances stay in range


def shape_of(evaluator: Evaluator, node: Node, local: Locals) -> Shape:
    node = node.ungrouped()
    with evaluator.report.at(node.span):
        evaluator.budget.spend(2)
        if declaration := evaluator.let_behind(node, local):
            with evaluator.expanding(declaration) as body:
                return shape_of(evaluator, body, {})
        if node.kind in ("sum", "product"):
            return _chain(evaluator, node, local)
        if node.kind == "power":
            return _power(shape_of(evaluator, node.children[0], local), evaluator.exponent(node.children[1], local))
        value = evaluator.value(node, local)
        return value if isinstance(value, Shape) else _interval(value, node)


def product(first: Shape, second: Shape) -> Shape:
    limits.check_dimension(first.dimension + second.dimension)
    if isinstance(first, Box) and isinstance(second, Box):
        return Box(first.low + second.low, first.high + second.high)
    return Product(first, second)


def union(pieces: Sequence[Shape]) -> Shape:
    return reduce(lambda a, b: _built(Union, a, b), pieces)


def floats(value: Value) -> tuple[float, ...]:
    """A point: a scalar or vector of constants."""
    if not isinstance(value, sympy.Expr | np.ndarray) or len(tensors.shape(value)) > 1:
        raise Refusal("expected a point, such as `[0, 1]`")
    limits.check_dimension(len(tensors.entries(value)))
    for entry in tensors.entries(value):
        if varying := sorted(map(str, algebra.symbols_in(entry))):
            raise Refusal(f"a position must be constant, but this depends on `{varying[0]}`")
    point = tuple(map(algebra.as_float, tensors.entries(value)))
    if max(map(abs, point)) > _FURTHEST:
        raise Refusal(f"a position beyond {_FURTHEST:g} is past the limit")
    return point


def _built(constructor: Callable[..., Shape], *arguments: Any) -> Shape:
    try:
        shape = constructor(*arguments)
    except ShapeError as error:
        raise Refusal(str(error)) from None
    if getattr(shape, "piece_count", 1) > limits.SHAPES:
        raise Refusal(f"a shape of more than {limits.SHAPES:,} pieces is past the limit")
    narrowest = min(high - low for low, high in zip(*shape.bounds, strict=True))
    if narrowest < 1 / _FURTHEST:
        raise Refusal(f"a size below {1 / _FURTHEST:g} is past the limit" if narrowest > 0 else "this shape is empty")
    return shape


def _interval(value: Value, node: Node) -> Shape:
    if tensors.shape(value) != (2,):
        raise Refusal("expected a shape", "write an interval `[0, 1]`, or `box`, `ball` or `polygon`")
    low, high = floats(value)
    if low > high:
        ends = [end.text for end in node.children[::-1]] if len(node.children) == 2 else [f"{high:g}", f"{low:g}"]
        raise Refusal(f"this interval is reversed: it runs from {low:g} to {high:g}", f"write `[{', '.join(ends)}]`")
    if low == high:
        raise Refusal(f"this interval is empty: both ends are {low:g}")
    return _built(Box, [low], [high])


def _chain(evaluator: Evaluator, node: Node, local: Locals) -> Shape:
    combiners: dict[str, Callable[..., Shape]] = {"+": Union, "-": Difference, "*": product, "×": product}
    shape, *operands = independently(lambda operand: shape_of(evaluator, operand, local), node.children[::2])
    for operator, operand in zip(node.children[1::2], operands, strict=True):
        if operator.text not in combiners:
            raise Refusal(f"shapes combine with `+`, `-` and `*`, not `{operator.text}`", span=operator.span)
        shape = _built(combiners[operator.text], shape, operand)
    return shape


def _power(base: Shape, exponent: sympy.Expr) -> Shape:
    if not (exponent.is_Integer and exponent >= 1):
        raise Refusal(f"the power of a shape must be a whole number from 1, not {exponent}")
    count = int(exponent)
    limits.check_dimension(base.dimension * count)
    if isinstance(base, Box):
        return Box(base.low * count, base.high * count)
    if count > limits.NESTING:
        raise limits.too_deep()
    return reduce(product, [base] * count)


def _points(evaluator: Evaluator, arguments: Sequence[Node], local: Locals) -> list[tuple[float, ...]]:
    return [floats(item) for item in evaluator.items(arguments, local)]


def _box(evaluator: Evaluator, arguments: Sequence[Node], local: Locals) -> Shape:
    return _built(Box, *_points(evaluator, arguments, local))


def _ball(evaluator: Evaluator, arguments: Sequence[Node], local: Locals) -> Shape:
    centre, radius = _points(evaluator, arguments, local)
    if len(radius) > 1:
        raise Refusal("a radius is one number", "write `ball(centre, radius)`", arguments[1].span)
    return _built(Ball, centre, radius[0])


def _polygon(evaluator: Evaluator, arguments: Sequence[Node], local: Locals) -> Shape:
    items = evaluator.items(arguments, local)
    vertices = list(items[0]) if len(items) == 1 and isinstance(items[0], np.ndarray) and items[0].ndim == 2 else items
    if len(vertices) > limits.SHAPES:
        raise Refusal(f"a polygon of more than {limits.SHAPES:,} vertices is past the limit")
    return _built(Polygon, tuple(map(floats, vertices)))


def _intersection(evaluator: Evaluator, arguments: Sequence[Node], local: Locals) -> Shape:
    operands = independently(lambda argument: shape_of(evaluator, argument, local), arguments)
    return reduce(lambda a, b: _built(Intersection, a, b), operands)


CONSTRUCTORS = {"box": _box, "ball": _ball, "polygon": _polygon, "intersection": _intersection}

"""The independent evaluation: a walk over SymPy's tree, and nested autograd. It shares nothing with the lowering.

Every value comes with a running bound on its rounding error. That bound is the tolerance, so it follows the units,
the height of a peak and any cancellation, and is still tight enough to show a small term that went missing.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import sympy
import torch
from torch import Tensor

from pdedsl.problem import Partial

EPSILON = torch.finfo(torch.float64).eps
# Beyond this and its reciprocal, the order of a product decides whether it overflows or underflows.
RANGE = 1e150

_OPERATIONS: dict[type, Callable[..., Tensor]] = {
    **{getattr(sympy, name): getattr(torch, name) for name in ("exp", "log", "sin", "cos", "tan", "asin", "acos")},
    **{getattr(sympy, name): getattr(torch, name) for name in ("atan", "atan2", "sinh", "cosh", "tanh", "sign")},
    **{getattr(sympy, name): getattr(torch, name) for name in ("asinh", "acosh", "atanh", "erf", "erfc")},
    sympy.sech: lambda s: 2 / (s.exp() + (-s).exp()),
    sympy.csch: lambda s: 1 / s.sinh(),
    sympy.coth: lambda s: 1 / s.tanh(),
    sympy.sec: lambda s: 1 / s.cos(),
    sympy.csc: lambda s: 1 / s.sin(),
    sympy.cot: lambda s: 1 / s.tan(),
    sympy.Abs: torch.abs,
    sympy.Pow: lambda base, exponent: base ** (exponent if exponent.ndim else exponent.item()),
    # A test is 0 or 1, so that its error says whether rounding could turn it.
    sympy.Lt: lambda a, b: (a < b).double(),
    sympy.Le: lambda a, b: (a <= b).double(),
    sympy.Gt: lambda a, b: (a > b).double(),
    sympy.Ge: lambda a, b: (a >= b).double(),
    sympy.Eq: lambda a, b: (a == b).double(),
    sympy.Ne: lambda a, b: (a != b).double(),
    sympy.Not: lambda test: 1 - test,
    sympy.ITE: lambda test, a, b: torch.where(test > 0.5, a, b),
}
_FOLDS: dict[type, Callable[[Tensor, Tensor], Tensor]] = {
    sympy.Add: torch.add,
    sympy.Mul: torch.mul,
    sympy.Max: lambda a, b: torch.where(a >= b, a, b),
    sympy.Min: lambda a, b: torch.where(a <= b, a, b),
    sympy.And: torch.minimum,
    sympy.Or: torch.maximum,
}


class Bounded(NamedTuple):
    """The error is infinite where the value cannot be trusted: outside a function's domain, or at a switch."""

    value: Tensor
    error: Tensor


class Reference:
    """Expressions at given values of their symbols. A symbol without an entry in `errors` is exact."""

    def __init__(
        self, values: Mapping[sympy.Symbol, Tensor], errors: Mapping[sympy.Symbol, Tensor] | None = None
    ) -> None:
        self._zero = torch.zeros_like(next(iter(values.values())))
        self._values: dict[sympy.Basic, Tensor] = dict(values)
        self._errors: dict[sympy.Basic, Tensor] = dict.fromkeys(values, self._zero) | dict(errors or {})

    def values(self, expressions: Sequence[sympy.Basic]) -> Tensor:
        """(point, expression), differentiable by the values of the symbols."""
        return torch.stack([self._value(each).expand_as(self._zero) for each in expressions], -1)

    def bounded(self, expressions: Sequence[sympy.Basic]) -> Bounded:
        errors = torch.stack([self._error(each).expand_as(self._zero) for each in expressions], -1)
        return Bounded(self.values(expressions), errors)

    def _value(self, node: sympy.Basic) -> Tensor:
        if node not in self._values:
            if not node.args:
                value = self._zero.new_tensor(_number(node))
            elif isinstance(node, sympy.Piecewise):
                value = self._zero.new_tensor(math.nan)
                for branch, test in reversed(node.args):
                    value = torch.where(self._value(test) > 0.5, self._value(branch), value)
            elif node.func in _FOLDS:
                value = reduce(_FOLDS[node.func], map(self._value, node.args))
            else:
                value = _OPERATIONS[node.func](*map(self._value, node.args))
            self._values[node] = value
        return self._values[node]

    def _error(self, node: sympy.Basic) -> Tensor:
        if node not in self._errors:
            size = self._value(node).abs()
            is_exact = node.is_Number and size.item() < RANGE and sympy.Rational(size.item()) == abs(node)
            error = torch.zeros_like(size) if is_exact else EPSILON * size + self._inherited(node)
            self._errors[node] = torch.where((size < RANGE) & (error < RANGE), error, math.inf)
        return self._errors[node]

    def _inherited(self, node: sympy.Basic) -> Tensor | float:
        """How far the errors of the arguments can move the value."""
        if not node.args:
            return 0.0
        if isinstance(node, sympy.Piecewise):
            error = self._zero
            for branch, test in reversed(node.args):
                error = torch.where(self._value(test) > 0.5, self._error(branch), error)
                error = torch.where(self._error(test) < 0.5, error, math.inf)
            return error
        values, errors = list(map(self._value, node.args)), list(map(self._error, node.args))
        if node.is_Mul:
            return reduce(_product, map(Bounded, values, errors)).error
        total = reduce(torch.add, errors)
        if node.is_Add:
            return total + EPSILON * reduce(torch.add, map(torch.abs, values))
        if node.func in _FOLDS or node.func in (sympy.sin, sympy.cos):  # none is steeper than one
            return total
        operation, moved = _OPERATIONS[node.func], 0 * total  # NaN, and so no bound, if an argument has none
        for index, error in enumerate(errors):
            ends = [operation(*values[:index], values[index] + step, *values[index + 1 :]) for step in (-error, error)]
            moved = moved + torch.maximum(*((end - self._value(node)).abs() for end in ends))
        return moved


def _product(a: Bounded, b: Bounded) -> Bounded:
    return Bounded(a.value * b.value, a.value.abs() * b.error + a.error * (b.value.abs() + b.error))


def _number(atom: sympy.Basic) -> float:
    if not isinstance(atom, sympy.Expr):
        return float(bool(atom))
    return float(atom) if atom.is_extended_real else math.nan


def nested_partials(function: Callable[[Tensor], Tensor], points: Tensor, partials: Sequence[Partial]) -> Tensor:
    """(point, partial) for a function from (point, input) to (point, unknown).

    Each partial gets its own copy of the points, so that one chain of backward passes serves them all.
    """
    copies = points.repeat_interleave(len(partials), 0).requires_grad_()

    def column(entries: list[int]) -> Tensor:
        return torch.tensor(entries).repeat(len(points))[:, None]

    orders = [len(partial.axes) for partial in partials]
    with torch.enable_grad():
        current = function(copies).gather(1, column([partial.unknown for partial in partials]))
        found = current.detach()
        for order in range(1, max(orders) + 1):
            gradient = torch.zeros_like(copies)
            if current.requires_grad:  # a polynomial runs out of derivatives
                more = order < max(orders)
                (gradient,) = torch.autograd.grad(
                    current, copies, torch.ones_like(current), create_graph=more, materialize_grads=True
                )
            current = gradient.gather(1, column([axes[order - 1] if len(axes) >= order else 0 for _, axes in partials]))
            found = torch.where(column(orders) == order, current.detach(), found)
    return found.view(len(points), len(partials))

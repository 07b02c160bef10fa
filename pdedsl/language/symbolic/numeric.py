"""Evaluates expressions on NumPy columns, for the checks that run before any training."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy

from pdedsl.problem import Problem
from pdedsl.problem.regions import Compiled, Compiler

Columns = Mapping[sympy.Symbol, np.ndarray]

_JITTER = 1e-13


def _folded(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: reduce(combine, operands)


_OPERATIONS: dict[type, Callable[..., Any]] = {
    **{getattr(sympy, name): getattr(np, name) for name in ("exp", "log", "sin", "cos", "tan", "asin", "acos")},
    **{getattr(sympy, name): getattr(np, name) for name in ("atan", "atan2", "sinh", "cosh", "tanh", "sign")},
    sympy.sech: lambda value: 1 / np.cosh(value),
    sympy.erf: np.vectorize(math.erf, otypes=[float]),  # SciPy takes longer to import than a model takes to read
    sympy.erfc: np.vectorize(math.erfc, otypes=[float]),
    sympy.Abs: np.abs,
    sympy.Pow: np.power,
    sympy.Add: _folded(operator.add),
    sympy.Mul: _folded(operator.mul),
    sympy.Min: _folded(np.minimum),
    sympy.Max: _folded(np.maximum),
    sympy.And: _folded(np.logical_and),
    sympy.Or: _folded(np.logical_or),
    sympy.Not: np.logical_not,
    sympy.Lt: np.less,
    sympy.Le: np.less_equal,
    sympy.Gt: np.greater,
    sympy.Ge: np.greater_equal,
}


class Values:
    """Expressions at one set of points. With `jitter`, every step is disturbed by a few hundred roundings."""

    def __init__(self, columns: Columns, jitter: np.random.Generator | None = None) -> None:
        self.columns = columns
        self._count = len(next(iter(columns.values())))
        self._jitter = jitter
        self._known: dict[sympy.Basic, Any] = {}

    def __call__(self, expression: sympy.Basic) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._value(expression), self._count)

    def noise(self, expression: sympy.Expr) -> np.ndarray:
        """Far more than rounding can account for, whatever the units and however much cancels."""
        rng = np.random.default_rng(0)
        with np.errstate(all="ignore"):
            shifts = [abs(Values(self.columns, rng)(expression) - self(expression)) for _ in range(3)]
            return 10 * np.max(shifts, axis=0)

    def _value(self, part: sympy.Basic) -> Any:
        if part not in self._known:
            value = self._computed(part)
            if self._jitter is not None and isinstance(part, sympy.Expr) and not part.is_Rational:
                value = value * (1 + _JITTER * self._jitter.uniform(-1, 1, self._count))
            self._known[part] = value
        return self._known[part]

    def _computed(self, part: sympy.Basic) -> Any:
        if part.is_Symbol:
            return self.columns[part]
        if part in (sympy.I, sympy.zoo):  # SymPy takes the sign out of a root when it can prove it
            return np.float64(np.nan)
        if not part.args:
            return np.float64(float(part)) if isinstance(part, sympy.Expr) else np.bool_(bool(part))
        if isinstance(part, sympy.Piecewise):
            return np.select([self(test) for _, test in part.args], [self(value) for value, _ in part.args], np.nan)
        return _OPERATIONS[part.func](*[self._value(argument) for argument in part.args])


def columns_of(
    problem: Problem, points: np.ndarray, normals: np.ndarray | None = None
) -> dict[sympy.Symbol, np.ndarray]:
    columns = dict(zip(problem.inputs, points.T, strict=True))
    return columns if normals is None else columns | dict(zip(problem.normal, normals.T, strict=False))


def compiler(problem: Problem) -> Compiler:
    def compile(expressions: Sequence[sympy.Basic]) -> Compiled:
        return lambda points, normals: list(map(Values(columns_of(problem, points, normals)), expressions))

    return compile


def largest_finite(values: np.ndarray) -> float:
    return float(np.max(abs(values), where=np.isfinite(values), initial=0.0))


def spread(values: np.ndarray) -> float:
    """A scale that an offset, as of kelvin against Celsius, does not change."""
    finite = values[np.isfinite(values)]
    return float(finite.max()) - float(finite.min()) if len(finite) else 0.0

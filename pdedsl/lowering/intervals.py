"""Interval arithmetic: bounds on a formula over each of many boxes (Moore, Interval Analysis, 1966).

Every node of the formula maps its arguments' intervals to one that holds all its values, so the bounds can be too wide
and never too narrow, rounding aside. A test is a number: [1, 1] where it surely holds, and [0, 1] where it may.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import sympy
from scipy import special

Interval = tuple[np.ndarray, np.ndarray]
_Rule = Callable[..., Interval]


def bounding(expression: sympy.Basic, inputs: Sequence[sympy.Symbol]) -> Callable[[np.ndarray, np.ndarray], Interval]:
    """From the corners of boxes, (box, input), to the bounds on each. Further columns are ignored."""
    slots: dict[sympy.Basic, int] = {symbol: axis for axis, symbol in enumerate(inputs)}
    steps: list[tuple[_Rule, list[int]]] = []

    def slot_of(node: sympy.Basic) -> int:
        if node not in slots:
            rule, operands = _rule_for(node)
            steps.append((rule, [slot_of(operand) for operand in operands]))
            slots[node] = len(slots)
        return slots[node]

    result = slot_of(expression)

    def bounds(low: np.ndarray, high: np.ndarray) -> Interval:
        values = list(zip(*(np.ascontiguousarray(end.T[: len(inputs)]) for end in (low, high)), strict=True))
        with np.errstate(all="ignore"):
            for rule, operands in steps:
                values.append(rule(*(values[operand] for operand in operands)))
        least, most = values[result]
        return np.broadcast_to(least, len(low)), np.broadcast_to(most, len(low))

    return bounds


def _rule_for(node: sympy.Basic) -> tuple[_Rule, Sequence[sympy.Basic]]:
    if node in (sympy.true, sympy.false) or (isinstance(node, sympy.Expr) and node.is_number):
        value = complex(node) if isinstance(node, sympy.Expr) else complex(bool(node))
        number = np.array(math.nan if value.imag else value.real)
        return lambda: (number, number), ()
    if isinstance(node, sympy.Pow) and node.exp.is_number:
        return lambda base, exponent=float(node.exp): _power(base, exponent), [node.base]
    if isinstance(node, sympy.Piecewise):
        return _cases, [part for case in node.args for part in case.args]
    if hasattr(node, "lts"):
        return _less, [node.lts, node.gts]
    return _RULES[type(node)], node.args[:1] if isinstance(node, sympy.Heaviside) else node.args


def _hull(*values: np.ndarray) -> Interval:
    """Passes over a NaN, such as zero times infinity."""
    return reduce(np.fmin, values), reduce(np.fmax, values)


def _monotone(function: Callable[[np.ndarray], np.ndarray], least: float = -np.inf, most: float = np.inf) -> _Rule:
    if (least, most) == (-np.inf, np.inf):
        return lambda a: _hull(function(a[0]), function(a[1]))
    return lambda a: _hull(function(a[0].clip(least, most)), function(a[1].clip(least, most)))


def _endwise(join: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> _Rule:
    """For a function that rises with each argument."""
    return lambda *parts: (reduce(join, (a[0] for a in parts)), reduce(join, (a[1] for a in parts)))


def _times(a: Interval, b: Interval) -> Interval:
    if b[0] is b[1] or a[0] is a[1]:
        return _hull(a[0] * b[0], a[1] * b[1])
    return _hull(a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])


def _magnitude(a: Interval) -> Interval:
    return np.maximum(np.maximum(a[0], -a[1]), 0), np.maximum(-a[0], a[1])


def _reciprocal(a: Interval) -> Interval:
    across = (a[0] < 0) & (a[1] > 0)
    return np.where(across | (a[1] == 0), -np.inf, 1 / a[1]), np.where(across | (a[0] == 0), np.inf, 1 / a[0])


def _power(a: Interval, exponent: float) -> Interval:
    if exponent % 2 == 1:
        return (a[0] ** exponent, a[1] ** exponent) if exponent > 0 else _reciprocal(_power(a, -exponent))
    low, high = _magnitude(a) if exponent % 2 == 0 else (np.maximum(a[0], 0), np.maximum(a[1], 0))
    return (low**exponent, high**exponent) if exponent > 0 else (high**exponent, low**exponent)


def _holds_phase(a: Interval, phase: float, period: float) -> np.ndarray:
    return np.floor((a[1] - phase) / period) >= np.ceil((a[0] - phase) / period)


def _wave(function: Callable[[np.ndarray], np.ndarray], crest: float) -> _Rule:
    def rule(a: Interval) -> Interval:
        low, high = _hull(function(a[0]), function(a[1]))
        trough, top = _holds_phase(a, crest + math.pi, math.tau), _holds_phase(a, crest, math.tau)
        return np.where(trough, -1.0, low), np.where(top, 1.0, high)

    return rule


def _tangent(a: Interval) -> Interval:
    pole = _holds_phase(a, math.pi / 2, math.pi)
    return np.where(pole, -np.inf, np.tan(a[0])), np.where(pole, np.inf, np.tan(a[1]))


def _angle(y: Interval, x: Interval) -> Interval:
    low, high = _hull(*(np.arctan2(b, a) for b in y for a in x))
    cut = (x[0] <= 0) & (y[0] <= 0) & (y[1] >= 0)
    return np.where(cut & (y[0] < 0), -math.pi, low), np.where(cut, math.pi, high)


def _less(a: Interval, b: Interval) -> Interval:
    return 1.0 * (a[1] < b[0]), 1.0 * (a[0] < b[1])


def _cases(*parts: Interval) -> Interval:
    """Values and tests alternate."""
    low = high = np.array(math.nan)
    reached = np.array(True)
    for value, test in zip(parts[::2], parts[1::2], strict=True):
        taken = reached & (test[1] > 0)
        low, high = np.where(taken, np.fmin(low, value[0]), low), np.where(taken, np.fmax(high, value[1]), high)
        reached = reached & (test[0] == 0)
    return low, high


def _then(first: _Rule, second: _Rule) -> _Rule:
    return lambda a: second(first(a))


_RULES: dict[type, _Rule] = {
    sympy.Add: _endwise(np.add),
    sympy.Mul: lambda *parts: reduce(_times, parts),
    sympy.Pow: lambda base, exponent: _RULES[sympy.exp](_times(exponent, _RULES[sympy.log](base))),
    **dict.fromkeys([sympy.Min, sympy.And], _endwise(np.minimum)),
    **dict.fromkeys([sympy.Max, sympy.Or], _endwise(np.maximum)),
    sympy.Not: lambda a: (1 - a[1], 1 - a[0]),
    sympy.ITE: lambda test, a, b: _cases(a, test, b, (np.array(1.0), np.array(1.0))),
    sympy.Eq: lambda a, b: (1.0 * ((a[0] == b[1]) & (a[1] == b[0])), 1.0 * ((a[0] <= b[1]) & (b[0] <= a[1]))),
    sympy.Ne: lambda a, b: _RULES[sympy.Not](_RULES[sympy.Eq](a, b)),
    sympy.Abs: _magnitude,
    sympy.sign: _monotone(np.sign),
    sympy.Heaviside: _monotone(lambda a: np.heaviside(a, 0.5)),
    sympy.exp: _monotone(np.exp),
    sympy.log: _monotone(np.log, 0),
    sympy.sin: _wave(np.sin, math.pi / 2),
    sympy.cos: _wave(np.cos, 0),
    sympy.tan: _tangent,
    sympy.asin: _monotone(np.arcsin, -1, 1),
    sympy.acos: _monotone(np.arccos, -1, 1),
    sympy.atan: _monotone(np.arctan),
    sympy.atan2: _angle,
    sympy.sinh: _monotone(np.sinh),
    sympy.cosh: _then(_magnitude, _monotone(np.cosh)),
    sympy.tanh: _monotone(np.tanh),
    sympy.asinh: _monotone(np.arcsinh),
    sympy.acosh: _monotone(np.arccosh, 1),
    sympy.atanh: _monotone(np.arctanh, -1, 1),
    sympy.erf: _monotone(special.erf),
    sympy.erfc: _monotone(special.erfc),
}
_RULES |= {
    getattr(sympy, name): _then(_RULES[getattr(sympy, base)], _reciprocal)
    for name, base in {"sech": "cosh", "csch": "sinh", "coth": "tanh", "sec": "cos", "csc": "sin", "cot": "tan"}.items()
}

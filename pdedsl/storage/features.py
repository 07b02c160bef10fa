"""A network's features as JSON, and back. An expression is a tree of lists, `["sin", ["input", 0]]`.

Only the functions named here can be built from one, and no stored text is parsed or run. The names belong to the run
format: more may be added, and none may change its meaning.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from pdedsl.errors import InputError
from pdedsl.lowering.features import Features
from pdedsl.problem import Problem

_ELEMENTARY = (
    *("exp", "log", "sign", "erf", "erfc", "sin", "cos", "tan", "sec", "csc", "cot", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "sech", "csch", "coth", "asinh", "acosh", "atanh"),
)
_FUNCTIONS = {
    **{name: getattr(sympy, name) for name in _ELEMENTARY},
    **{"+": sympy.Add, "*": sympy.Mul, "^": sympy.Pow, "abs": sympy.Abs, "max": sympy.Max, "min": sympy.Min},
    **{"step": sympy.Heaviside, "cases": sympy.Piecewise, "case": ExprCondPair},
    **{"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "==": sympy.Eq, "!=": sympy.Ne},
    **{"and": sympy.And, "or": sympy.Or, "not": sympy.Not, "if": sympy.ITE},
}
_NAMES = {function: name for name, function in _FUNCTIONS.items()}
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "true": sympy.true, "false": sympy.false}
_CONSTANTS |= {"infinity": sympy.oo, "-infinity": -sympy.oo, "nan": sympy.nan}
_CONSTANT_NAMES = {constant: name for name, constant in _CONSTANTS.items()}


def as_data(features: Features, problem: Problem) -> dict[str, Any]:
    axes = {symbol: axis for axis, symbol in enumerate(problem.inputs)}
    return {
        "inputs": [symbol.name for symbol in problem.inputs],
        "axes": list(features.axes),
        "extra": [_tree(feature, axes) for feature in features.extra],
    }


def from_data(data: Mapping[str, Any], problem: Problem) -> Features:
    if data["inputs"] != [symbol.name for symbol in problem.inputs]:
        raise ValueError("the features are of other inputs than the model's")
    axes = tuple(_axis(axis, problem.inputs) for axis in data["axes"])
    extra = tuple(_expression(tree, problem.inputs) for tree in data["extra"])
    if not all(isinstance(feature, sympy.Expr) for feature in extra):
        raise ValueError("a feature is not a number")
    return Features(axes, extra)


def _tree(node: sympy.Basic, axes: Mapping[sympy.Symbol, int]) -> Any:
    if node in axes:
        return ["input", axes[node]]
    if node in _CONSTANT_NAMES:
        return _CONSTANT_NAMES[node]
    if node.is_Rational:
        return node.p if node.is_Integer else ["ratio", node.p, node.q]
    if type(node) in _NAMES:
        return [_NAMES[type(node)], *(_tree(argument, axes) for argument in node.args)]
    if node.is_number:
        value = complex(node)
        return "nan" if value.imag else value.real
    raise InputError(f"`{node.func.__name__}` arose in a surface of this model, and cannot be stored")


def _expression(tree: Any, inputs: Sequence[sympy.Symbol]) -> sympy.Basic:
    match tree:
        case int() if not isinstance(tree, bool):
            return sympy.Integer(tree)
        case float():
            return sympy.Float(tree)
        case str() if tree in _CONSTANTS:
            return _CONSTANTS[tree]
        case ["input", axis]:
            return inputs[_axis(axis, inputs)]
        case ["ratio", int(above), int(below)] if below > 0:
            return sympy.Rational(above, below)
        case ["case", value, test]:
            return ExprCondPair(_expression(value, inputs), _expression(test, inputs))
        case [str(name), *arguments] if name in _FUNCTIONS:
            # As it stands, so that the same code is generated and rounds the same way.
            return _FUNCTIONS[name](*(_expression(argument, inputs) for argument in arguments), evaluate=False)
    raise ValueError(f"{tree!r:.40} is no part of a feature")


def _axis(axis: object, inputs: Sequence[sympy.Symbol]) -> int:
    if not isinstance(axis, int) or not 0 <= axis < len(inputs):
        raise ValueError(f"{axis!r:.40} is not one of the inputs")
    return axis

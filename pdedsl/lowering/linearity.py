"""Whether a formula is linear in the fields, from how it is written."""

import math
from collections.abc import Set

import sympy

from pdedsl.problem import Formula


def is_linear(formula: Formula, fields: float = math.inf) -> bool:
    """In so many of the first fields."""
    symbols = {symbol for symbol, partial in formula.partials.items() if partial.unknown < fields}
    return all(_is_affine(component, symbols) for component in formula.components)


def _is_affine(node: sympy.Basic, symbols: Set[sympy.Symbol]) -> bool:
    reading = [operand for operand in node.args if not symbols.isdisjoint(operand.free_symbols)]
    adds = node.is_Add or isinstance(node, sympy.Piecewise | sympy.functions.elementary.piecewise.ExprCondPair)
    return (adds or len(reading) <= node.is_Mul) and all(_is_affine(operand, symbols) for operand in reading)

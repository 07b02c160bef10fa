"""The parts of a formula that could make a narrow feature: all that is not a polynomial of low degree in the inputs.

Each is bounded by itself, so that neither a background nor a small factor can hide it.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
import sympy

from pdedsl.engine import Bounding, Subformula
from pdedsl.lowering.intervals import Interval, bounding

_MOST_PLAIN_POWER = 8


def subformulas(expressions: Sequence[sympy.Basic], inputs: Sequence[sympy.Symbol]) -> list[Subformula]:
    """Each comes after those inside it."""
    axes = {symbol: axis for axis, symbol in enumerate(inputs)}
    found: dict[sympy.Basic, Subformula] = {}

    @cache
    def symbols_in(node: sympy.Basic) -> frozenset[sympy.Basic]:
        return frozenset([node]) if node.is_Symbol else frozenset().union(*map(symbols_in, node.args))

    def add(node: sympy.Basic, argument: sympy.Basic | None, factors: Sequence[frozenset] = ()) -> frozenset:
        if not symbols_in(node) or not symbols_in(node) <= axes.keys():
            return frozenset()
        if node not in found:
            read = sorted(axes[symbol] for symbol in symbols_in(node))
            found[node] = Subformula(
                tuple(read),
                bounding(node, inputs[: read[-1] + 1]),
                None if argument is None else bounding(argument, inputs[: read[-1] + 1]),
                [[found[part] for part in factor] for factor in factors],
            )
        return frozenset([node])

    @cache
    def within(node: sympy.Basic) -> frozenset:
        if isinstance(node, sympy.And):
            return add(node, None) or frozenset().union(*map(within, node.args))
        inner = frozenset().union(*map(within, node.args))
        if hasattr(node, "lts"):
            return inner | add(node, node.lts - node.gts)
        if isinstance(node, sympy.Abs | sympy.Min | sympy.Max):
            # A kink is not narrow, but a sum of kinks that lie close together may be.
            for index, operand in enumerate(node.args[:-1] or node.args):
                rival = node.func(*node.args[index + 1 :], evaluate=False) if node.args[1:] else sympy.S.Zero
                inner |= add(sympy.Lt(operand, rival, evaluate=False), None)
        if isinstance(node, sympy.Mul):
            factors = [factor for factor in node.args if within(factor) and symbols_in(factor) <= axes.keys()]
            if len(factors) > 1 and len({part.args[0] for part in inner}) > 1:
                return inner | add(sympy.Mul(*factors, evaluate=False), None, [within(factor) for factor in factors])
        elif isinstance(node, sympy.Pow):
            if not (node.exp.is_Integer and 0 < node.exp <= _MOST_PLAIN_POWER):
                return inner | add(node, node.exp if node.base.is_number else node.base)
        elif isinstance(node, sympy.Function | sympy.Min | sympy.Max) and not isinstance(node, sympy.Piecewise):
            return inner | add(node, node.args[0] if len(node.args) == 1 else None)
        return inner

    for expression in expressions:
        within(expression)
    return list(found.values())


def data_bounds(expressions: Sequence[sympy.Basic], inputs: Sequence[sympy.Symbol]) -> list[Bounding]:
    """For each source and coefficient, taken whole. They are seldom needed, so nothing is compiled until then."""
    known = set(inputs)

    def data_in(node: sympy.Basic) -> Iterator[sympy.Basic]:
        free = node.free_symbols
        if free and free <= known and isinstance(node, sympy.Expr):
            yield node
        elif free & known:
            reading, others = sympy.sift(node.args, lambda operand: not operand.free_symbols <= known, binary=True)
            for operand in [*reading, node.func(*others)] if node.is_Add or node.is_Mul else node.args:
                yield from data_in(operand)

    def bounds(datum: sympy.Basic, low: np.ndarray, high: np.ndarray) -> Interval:
        return bounding(datum, inputs)(low, high)

    return [partial(bounds, datum) for expression in expressions for datum in data_in(expression)]

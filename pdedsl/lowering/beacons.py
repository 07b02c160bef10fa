"""Finds the small features of a formula, as log-heights that can be climbed from anywhere.

The formula itself is no guide: far from a narrow peak it underflows, and outside a small region it is just zero.
"""

from collections.abc import Iterator, Sequence

import sympy
from sympy.logic.boolalg import Boolean

_MOST_OF_A_KIND = 12


def log_heights(expressions: Sequence[sympy.Expr], inputs: Sequence[sympy.Symbol]) -> list[sympy.Expr]:
    def of_inputs(found: Iterator[sympy.Basic]) -> list[sympy.Basic]:
        fixed = {each for each in found if each.free_symbols and each.free_symbols <= set(inputs)}
        return sorted(fixed, key=sympy.default_sort_key)

    # Powers of one peak are the same peak, and the lowest of them is the widest.
    widest: dict[sympy.Expr, sympy.Expr] = {}
    for exponent in of_inputs(_exponents(expressions)):
        size, shape = exponent.as_content_primitive()
        widest[shape] = min(size, widest.get(shape, size))
    peaks = [2 * size * shape for shape, size in widest.items()]
    regions = [-1e6 * _distance(test.to_nnf(simplify=False)) for test in of_inputs(_tests(expressions))]
    return peaks[:_MOST_OF_A_KIND] + regions[:_MOST_OF_A_KIND]


def _exponents(expressions: Sequence[sympy.Expr]) -> Iterator[sympy.Expr]:
    for expression in expressions:
        yield from (atom.args[0] for atom in expression.atoms(sympy.exp))
        yield from (-sympy.Abs(atom.args[0], evaluate=False) for atom in expression.atoms(sympy.sech, sympy.cosh))


def _tests(expressions: Sequence[sympy.Expr]) -> Iterator[Boolean]:
    """Where each case of a formula applies, and where it does not."""
    for expression in expressions:
        tests = [test for cases in expression.atoms(sympy.Piecewise) for _, test in cases.args]
        tests += [atom.args[0] < atom.args[1] for atom in expression.atoms(sympy.Min, sympy.Max)]
        for test in tests:
            yield from (test, ~test)


def _distance(test: Boolean) -> sympy.Expr:
    """Zero where the test holds, and rising away from there."""
    if isinstance(test, sympy.And | sympy.Or):
        return (sympy.Max if isinstance(test, sympy.And) else sympy.Min)(*map(_distance, test.args), evaluate=False)
    if not hasattr(test, "lts"):
        return sympy.S.Zero
    level = test.lts - test.gts
    size, _ = level.as_independent(*level.free_symbols, as_Add=True)
    return sympy.Max(level / (abs(size) or 1), 0, evaluate=False)

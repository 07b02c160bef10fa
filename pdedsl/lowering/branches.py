"""Balances the branches of min(A, B) = 0, as in an obstacle problem, which positive factors leave as it is.

On a small cell the rounding of a second derivative would otherwise outweigh any gap to the obstacle, and decide which
branch holds. So each is divided by what a change of the fields at given `rates` does to it.
"""

from collections.abc import Sequence

import sympy

from pdedsl.problem import Formula


def with_balanced_branches(formula: Formula, rates: Sequence[sympy.Symbol]) -> Formula:
    """With rates of zero it is as it was written."""

    def balanced(branch: sympy.Expr) -> sympy.Expr:
        ones = dict.fromkeys(formula.partials, sympy.S.One)
        response = sum(
            abs(branch.diff(symbol).xreplace(ones)) * sympy.prod(rates[axis] for axis in axes)
            for symbol, (_, axes) in formula.partials.items()
            if branch.has(symbol)
        )
        return branch * sympy.Piecewise((1 / response, response * rates[0] > 0), (1, True)) if response else branch

    def component(whole: sympy.Expr) -> sympy.Expr:
        factor, choice = whole.as_coeff_Mul()
        if not isinstance(choice, sympy.Min | sympy.Max):
            return whole
        return factor * choice.func(*map(balanced, choice.args), evaluate=False)

    return Formula(tuple(map(component, formula.components)), formula.partials)

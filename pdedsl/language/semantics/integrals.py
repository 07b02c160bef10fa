"""A constraint on integrals over space, rewritten as one mean over space."""

from collections.abc import Set

import sympy

from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.algebra import symbols_in
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.syntax.diagnostics import Refusal
from pdedsl.problem import VOLUME


def require_linear(side: sympy.Expr, calculus: Calculus) -> None:
    """Only then can everything around the integrals move inside them."""
    outside = [*calculus.unknowns_in(side), *calculus.jumps_in(side)]
    if outside or not symbols_in(side).isdisjoint(calculus.frame.space):
        found = calculus.unknowns_in(calculus.piece_by_piece(side))
        name = next(iter(found or [each for each in calculus.frame.space if each in symbols_in(side)]), None)
        raise Refusal(
            f"{f'`{name}`' if name else 'a derivative'} varies over space, and stands outside the integral",
            "move it inside; only numbers, time, parameters and inferred constants may stand outside",
        )
    if not _is_linear(side, calculus.integrals_in(side).keys()):
        raise Refusal(
            "a constraint must be linear in its integrals",
            "multiply out a quotient, as in `integral(x*p) = 2*integral(p)`, or solve for the integral",
        )


def as_integrand(side: sympy.Expr, calculus: Calculus) -> sympy.Expr:
    """What has this side as its mean over space."""
    integrals = calculus.integrals_in(side).items()
    return algebra.substitute(side, {symbol: each.body * (1 if each.is_mean else VOLUME) for symbol, each in integrals})


def with_integral_signs(side: sympy.Expr, calculus: Calculus) -> sympy.Expr:
    """In a form that only the printers understand."""
    integrals = calculus.integrals_in(side).items()
    return algebra.substitute(side, {symbol: each.printable for symbol, each in integrals})


def _is_linear(part: sympy.Basic, integrals: Set[sympy.Symbol]) -> bool:
    holding = [operand for operand in part.args if not integrals.isdisjoint(symbols_in(operand))]
    if not holding:
        return True
    if isinstance(part, sympy.Piecewise):
        return all(_is_linear(value, integrals) and integrals.isdisjoint(symbols_in(test)) for value, test in holding)
    return (part.is_Add or (part.is_Mul and len(holding) == 1)) and all(_is_linear(each, integrals) for each in holding)

"""Finds the surfaces on which an expression changes from one formula to another."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.algebra import symbols_in
from pdedsl.problem import AtTime, OnBoundary, Problem

_MOST_INPUTS = 4


class Switch(NamedTuple):
    level: sympy.Expr  # zero on the surface
    continuous: bool  # true of abs, min and max, whose value cannot jump


@lru_cache(maxsize=1 << 17)
def switches(expression: sympy.Basic) -> tuple[Switch, ...]:
    if not expression.args:
        return ()
    own: list[Switch] = []
    operands = expression.args
    if isinstance(expression, sympy.Piecewise):
        # An `abs` inside a test bends the surface, not the value, so only the branches are searched further.
        own = [Switch(level, False) for _, test in operands for level in _levels_of(test)]
        operands = [value for value, _ in operands]
    elif isinstance(expression, sympy.sign):
        own, operands = [Switch(operands[0], False)], []
    elif isinstance(expression, sympy.Abs):
        own = [Switch(operands[0], True)]
    elif isinstance(expression, sympy.Min | sympy.Max):
        own = [Switch(each - rivals(expression, index), True) for index, each in enumerate(operands[:-1])]
    inner = [switch for operand in operands for switch in switches(operand)]
    jumps_inside = not all(switch.continuous for switch in inner)
    own = [each for each in own if symbols_in(each.level) and not (each.continuous and jumps_inside)]
    return tuple(dict.fromkeys([*(each._replace(level=_canonical(each.level)) for each in own), *inner]))


def switch_levels(problem: Problem) -> tuple[sympy.Expr, ...]:
    """Of all its formulas and selections. With too many inputs for a mesh, only those that vary in time are read."""
    formulas = [sympy.sympify(side) for term in problem.terms for side in term.left + term.right]
    tests = (term.place.selection.test for term in problem.terms if isinstance(term.place, OnBoundary))
    formulas += (sympy.Piecewise((1, test), (0, True)) for test in tests)
    if len(problem.inputs) > _MOST_INPUTS:
        formulas = [formula for formula in formulas if problem.time in symbols_in(formula)]
    return tuple(dict.fromkeys(switch.level for formula in formulas for switch in switches(formula)))


def start_levels(problem: Problem) -> tuple[sympy.Expr, ...]:
    return tuple(
        dict.fromkeys(
            switch.level.xreplace({problem.time: term.place.time})
            for term in problem.terms
            if isinstance(term.place, AtTime) and len(problem.inputs) <= _MOST_INPUTS
            for side in term.left + term.right
            for switch in switches(sympy.sympify(side))
        )
    )


def jump_levels(expression: sympy.Basic) -> list[sympy.Expr]:
    return [switch.level for switch in switches(expression) if not switch.continuous]


def rivals(extremum: sympy.Expr, index: int) -> sympy.Expr:
    """The `min` or `max` of all the other arguments."""
    return algebra.apply(extremum.func, *extremum.args[:index], *extremum.args[index + 1 :])


def shortfall(test: Boolean, wanted: bool) -> sympy.Expr:
    """An expression to descend in order to reach where the test has the wanted outcome."""
    if isinstance(test, Relational):
        return test.lts - test.gts if wanted else test.gts - test.lts
    if isinstance(test, sympy.Not):
        return shortfall(test.args[0], not wanted)
    parts = [shortfall(operand, wanted) for operand in test.args]
    if isinstance(test, sympy.And) == wanted:  # squares, because a descent stalls on the ridges of a plain maximum
        return sympy.Add(*(algebra.apply(sympy.Max, part, sympy.S.Zero) ** 2 for part in parts))
    return algebra.apply(sympy.Min, *parts)


def _levels_of(test: Boolean) -> Iterator[sympy.Expr]:
    if isinstance(test, Relational):
        yield test.lhs - test.rhs
    else:
        for operand in test.args:
            yield from _levels_of(operand)


def _canonical(level: sympy.Expr) -> sympy.Expr:
    """Makes `y < 0.5`, `1 < 2*y` and `sign(0.5 - y)` one surface, and likewise `|x| < 2` and `|x|^2 < 4`."""
    level = sympy.Mul(*filter(symbols_in, sympy.Mul.make_args(level)))
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(level) if symbols_in(term)]
    scale, leading = min(terms, key=lambda term: sympy.default_sort_key(term[1]))
    if len(terms) == 1 and leading.is_Pow and leading.exp == sympy.S.Half and (leading - level / scale).is_positive:
        return _canonical(leading.base - (leading - level / scale) ** 2)
    return level / scale

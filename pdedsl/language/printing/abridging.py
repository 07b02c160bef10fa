"""Makes expanded expressions short enough to read: sums over the coordinates are folded, and the rest is cut."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import islice

import sympy

from pdedsl.language.printing.names import name_latex
from pdedsl.problem import Partial, Problem

DOTS = sympy.Symbol(r"{\cdots}")

_FEWEST_FOLDED = 4
_MOST_PARTS_TO_FOLD = 5000
_MOST_PARTS_SHOWN = 70
_INDEX = sympy.Symbol("i")


def folded(problem: Problem, partials: Mapping[sympy.Symbol, Partial], expression: sympy.Expr) -> sympy.Expr:
    """With a summation sign for each run of terms that differ only in their coordinate, one for each."""
    count, stem = len(problem.space), problem.space[0].name.removesuffix("1") if problem.space else ""
    is_vector = [symbol.name for symbol in problem.space] == [f"{stem}{axis + 1}" for axis in range(count)]
    if count < _FEWEST_FOLDED or not is_vector or _has_too_many_distinct_parts(expression):
        return expression
    coordinate = f"{{{name_latex(stem)}}}_{{i}}"
    indexed = {symbol: (axis, coordinate) for axis, symbol in enumerate(problem.space)}
    indexed |= {symbol: (axis, "n_{i}") for axis, symbol in enumerate(problem.normal)}
    for symbol, (unknown, axes) in partials.items():
        if len(set(axes)) == 1 and axes[0] < count:
            field = name_latex(problem.fields[unknown])
            indexed[symbol] = axes[0], f"{{{field}}}_{{{' '.join([coordinate] * len(axes))}}}"
    generic = {symbol: sympy.Symbol(name) for symbol, (_, name) in indexed.items()}
    generic_symbols = set(generic.values())

    @cache
    def axes_of(part: sympy.Basic) -> frozenset[int]:
        return frozenset([indexed[part][0]]) if part in indexed else frozenset().union(*map(axes_of, part.args))

    @cache
    def fold(part: sympy.Basic) -> sympy.Basic:
        if len(axes_of(part)) < count or not isinstance(part, sympy.Add | sympy.Mul | sympy.Pow | sympy.Function):
            return part
        arguments = [fold(argument) for argument in part.args]
        if not part.is_Add:
            return part.func(*arguments)
        terms = [term for term in arguments if len(axes_of(term)) != 1]
        alike = defaultdict(list)
        for term in arguments:
            if len(axes_of(term)) == 1:
                alike[term.xreplace(generic)].append(term)
        for pattern, group in alike.items():
            if len(group) == count == len(set(map(axes_of, group))):
                factor, summand = pattern.as_independent(*generic_symbols, as_Add=False)
                group = [factor * sympy.Sum(summand, (_INDEX, 1, count))]
            terms += group
        return sympy.Add(*terms)

    return fold(expression)


def is_short(expression: sympy.Basic) -> bool:
    return _size(expression) <= _MOST_PARTS_SHOWN


def shortened(expression: sympy.Expr, room: int = _MOST_PARTS_SHOWN) -> sympy.Expr:
    """For printing only: unevaluated, in reading order, and with dots for what there is no room for."""
    if expression.is_Rational and max(abs(expression.p), expression.q) >= 10**6:
        decimal = sympy.Float(expression, 6)
        return decimal if sympy.Rational(str(decimal)) == expression else expression
    fits = _size(expression) <= room
    if not isinstance(expression, sympy.Add | sympy.Mul | sympy.Pow | sympy.Function) or expression.is_Piecewise:
        return expression if fits or expression.is_Atom else DOTS
    if not fits and room < 6:
        return DOTS
    kept, dots = list(expression.args), []
    if not fits and (expression.is_Add or expression.is_Mul) and len(kept) > 4:
        kept, dots = kept[:3], [DOTS]
    if fits and expression.is_Add:
        kept = expression.as_ordered_terms()
    elif fits and expression.is_Mul:
        kept = sorted(kept, key=lambda factor: (not factor.is_Number, factor.sort_key()))
    share = room if fits else (room - 1) // max(1, sum(not argument.is_Atom for argument in kept))
    return expression.func(*(shortened(argument, share) for argument in kept), *dots, evaluate=False)


def _size(expression: sympy.Basic) -> int:
    """Counted only as far as matters."""
    return sum(1 for _ in islice(sympy.preorder_traversal(expression), _MOST_PARTS_SHOWN + 1))


def _has_too_many_distinct_parts(expression: sympy.Basic) -> bool:
    seen: set[sympy.Basic] = set()
    waiting = [expression]
    while waiting and len(seen) <= _MOST_PARTS_TO_FOLD:
        if (part := waiting.pop()) not in seen:
            seen.add(part)
            waiting += part.args
    return len(seen) > _MOST_PARTS_TO_FOLD

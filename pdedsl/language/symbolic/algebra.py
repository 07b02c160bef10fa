"""The only place that builds powers, functions and tests.

Left to itself SymPy brings in `re`, `im` and `cot`, returns `zoo` without a word, and can spend hours on an exact
root. These constructors keep to the language's own functions and to real numbers of a sane size.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

import sympy
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from pdedsl.language.syntax.diagnostics import PastLimit, Refusal
from pdedsl.language.syntax.limits import written_size
from pdedsl.language.syntax.spelling import COMPLEX_FIELDS

FUNCTIONS = {
    **{name: getattr(sympy, name) for name in ("exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: getattr(sympy, name) for name in ("sinh", "cosh", "tanh", "sech", "erf", "erfc", "sign")},
    **{"abs": sympy.Abs, "min": sympy.Min, "max": sympy.Max},
}
_COMPARISONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge}
_EXACT_BITS = 3_000  # a longer fraction is rounded, to far more digits than a float has
_ROUNDED_DIGITS = 30
_EXACT_ROOT = 12
_EXACT_DEPTH = 8  # SymPy's time to evaluate a constant doubles with each level
_FLOAT_BITS = 1_023
_MOST_CASES = 64
_BATCH = 64


def _out_of_range() -> Refusal:
    return Refusal("this number is past the limit of floating point, 1e-308 to 1e308", "choose other units")


def number(literal: str) -> sympy.Expr:
    digits, _, exponent = literal.lower().partition("e")
    if len(digits) > 1_000 or len(exponent) > 6 or abs(int(exponent or 0)) > 2_000:
        raise _out_of_range()
    return sized(sympy.Rational(*Fraction(literal).as_integer_ratio()))


def from_float(value: float) -> sympy.Expr:
    return number(repr(float(value)))


def sized(expression: sympy.Expr) -> sympy.Expr:
    """The expression, with its coefficient checked for range; a constant that has grown too long is rounded."""
    if written_size(expression).depth > _EXACT_DEPTH and not symbols_in(expression):
        return _rounded(expression)
    coefficient, rest = expression.as_coeff_Mul()
    if not coefficient.is_Rational:
        return expression
    top, bottom = coefficient.p.bit_length(), coefficient.q.bit_length()
    if abs(top - bottom) > _FLOAT_BITS:
        raise _out_of_range()
    return _rounded(coefficient) * rest if bottom > _EXACT_BITS else expression


def _rounded(constant: sympy.Expr) -> sympy.Expr:
    value = constant.evalf(_ROUNDED_DIGITS)
    if not value.is_Number or (value != 0 and not 1e-308 < abs(value) < 1e308):
        raise _out_of_range()
    return sympy.Rational(*Fraction(str(value)).as_integer_ratio())


def as_float(constant: sympy.Expr) -> float:
    try:
        value = float(constant)
    except TypeError:
        raise Refusal("this value is complex", COMPLEX_FIELDS) from None
    if not math.isfinite(value):
        raise _out_of_range()
    return value


def add(terms: Sequence[sympy.Expr]) -> sympy.Expr:
    return _in_batches(sympy.Add, terms)


def multiply(factors: Sequence[sympy.Expr]) -> sympy.Expr:
    return _in_batches(sympy.Mul, factors)


def _in_batches(combine: type, operands: Sequence[sympy.Expr]) -> sympy.Expr:
    """Numbers are combined a few at a time, so that a long series is rounded before its fraction explodes."""
    numbers = [operand for operand in operands if operand.is_Rational]
    while len(numbers) > _BATCH:
        numbers = [sized(combine(*numbers[start : start + _BATCH])) for start in range(0, len(numbers), _BATCH)]
    return sized(combine(*numbers, *(operand for operand in operands if not operand.is_Rational)))


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if symbols_in(exponent):
        if not symbols_in(base) and base.is_negative:
            raise Refusal("a negative number to a varying power is complex", COMPLEX_FIELDS)
        return sympy.Pow(base, exponent)
    size = as_float(exponent)
    if isinstance(base, sympy.Piecewise):  # SymPy would raise each branch itself
        return cases([(power(value, exponent), test) for value, test in base.args])
    if not symbols_in(base):
        return sized(_constant_power(base, exponent, size))
    if base.is_Mul:  # SymPy would raise the constant factor itself, with no guard
        constant = sympy.Mul(*(factor for factor in base.args if not symbols_in(factor)))
        constant = -constant if constant.is_negative else constant
        if constant != 1:
            return sized(_constant_power(constant, exponent, size) * sympy.Pow(base / constant, exponent))
    if abs(size) > 1e6:
        raise Refusal("an exponent beyond 1e6 is past the limit")
    return sympy.Pow(base, exponent)


def _constant_power(base: sympy.Expr, exponent: sympy.Expr, size: float) -> sympy.Expr:
    if base.is_zero:
        if size < 0:
            raise Refusal("division by zero")
        return sympy.Pow(base, exponent)
    if base.is_negative and not exponent.is_Integer:
        raise Refusal("this value is complex: a negative number has no real fractional power", COMPLEX_FIELDS)
    if base.is_Rational and abs(size * (math.log2(abs(base.p)) - math.log2(base.q))) > _FLOAT_BITS:
        raise _out_of_range()
    bits = sum(max(part.p.bit_length(), part.q.bit_length()) for part in base.atoms(sympy.Rational))
    root = exponent.q if exponent.is_Rational else 1
    if abs(base) != 1 and (max(bits, 1) * abs(size) > _EXACT_BITS or (root > 1 and (root > _EXACT_ROOT or bits > 200))):
        return _rounded(sympy.Pow(base.evalf(2 * _ROUNDED_DIGITS), exponent))
    return sympy.Pow(base, exponent)


def apply(function: type, *arguments: sympy.Expr) -> sympy.Expr:
    if function is sympy.exp:
        return sized(_exponential(*arguments))
    if function is sympy.sign and _choices(*arguments):
        return _sign_by_cases(*arguments)
    if any(map(symbols_in, arguments)):
        distinct = list(dict.fromkeys(arguments)) if function in (sympy.Min, sympy.Max) else arguments
        return function(*distinct, evaluate=False)
    values = [as_float(argument) for argument in arguments]
    if function in (sympy.Min, sympy.Max):
        return arguments[values.index(min(values) if function is sympy.Min else max(values))]
    if (function is sympy.log and values[0] < 0) or (function in (sympy.asin, sympy.acos) and abs(values[0]) > 1):
        raise Refusal(f"this value is complex: `{function.__name__}` is not real at {values[0]:g}", COMPLEX_FIELDS)
    value = function(*arguments)
    if value.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
        raise Refusal(f"`{function.__name__}` has no value at {', '.join(f'{each:g}' for each in values)}")
    known = all(part.func in FUNCTIONS.values() for part in value.atoms(sympy.Function))
    return sized(value if known else function(*arguments, evaluate=False))


def _exponential(argument: sympy.Expr) -> sympy.Expr:
    constants = [term for term in sympy.Add.make_args(argument) if not symbols_in(term)]
    for term in constants:
        as_float(term)
    # SymPy turns exp(c*log(b)) into b^c, which needs the guards of `power`.
    logarithms = [term for term in sympy.Add.make_args(argument) if isinstance(term.as_coeff_Mul()[1], sympy.log)]
    powers = [power(term.as_coeff_Mul()[1].args[0], term.as_coeff_Mul()[0]) for term in logarithms]
    return sympy.Mul(*powers, sympy.exp(argument - sympy.Add(*logarithms) if logarithms else argument))


def compare(left: sympy.Expr, operator: str, right: sympy.Expr) -> Boolean:
    if not symbols_in(left - right):
        return _COMPARISONS[operator](sympy.Float(as_float(left - right)), 0)
    # A test is split on each choice inside it, so that the two sides of every comparison are continuous.
    inner = _choices(left, right)
    if not inner:
        return _COMPARISONS[operator](left, right, evaluate=False)
    if math.prod(max(2, len(part.args)) for part in inner) > _MOST_CASES:
        raise PastLimit(f"the `if` and `sign` inside this test make more than {_MOST_CASES} cases, which is the limit")
    if isinstance(inner[0], sympy.sign):
        spelled_out = {inner[0]: _sign_by_cases(*inner[0].args)}
        return compare(substitute(left, spelled_out), operator, substitute(right, spelled_out))
    alternatives, earlier = [], sympy.false
    for value, test in inner[0].args:
        chosen = {inner[0]: value}
        alternatives.append(test & ~earlier & compare(substitute(left, chosen), operator, substitute(right, chosen)))
        earlier |= test
    return sympy.Or(*alternatives)


def _choices(*expressions: sympy.Expr) -> list[sympy.Expr]:
    return [part for part in parts_of(*expressions) if isinstance(part, sympy.Piecewise | sympy.sign)]


def _sign_by_cases(argument: sympy.Expr) -> sympy.Expr:
    one, zero = sympy.S.One, sympy.S.Zero
    return cases([(one, compare(argument, ">", zero)), (-one, compare(argument, "<", zero)), (zero, sympy.true)])


def cases(branches: Sequence[tuple[sympy.Expr, Boolean]]) -> sympy.Expr:
    """The value of the first branch whose test holds; the last test is true."""
    live = [(value, test) for value, test in branches if test != sympy.false]
    live = live[: 1 + [test for _, test in live].index(sympy.true)]
    if len({value for value, _ in live}) == 1:
        return live[0][0]
    return sympy.Piecewise(*live, evaluate=False)


@lru_cache(maxsize=1 << 17)
def symbols_in(expression: sympy.Basic) -> frozenset[sympy.Symbol]:
    """Like `free_symbols`, but a shared part is visited once."""
    if expression.is_Symbol:
        return frozenset((expression,))
    parts = sorted(map(symbols_in, expression.args), key=len, reverse=True)
    if not parts:
        return frozenset()
    return parts[0] if all(part <= parts[0] for part in parts[1:]) else parts[0].union(*parts[1:])


def parts_of(*expressions: sympy.Basic) -> Iterator[sympy.Basic]:
    """Every distinct subexpression, outer ones first."""
    seen, pending = set(), list(expressions[::-1])
    while pending:
        part = pending.pop()
        if part not in seen:
            seen.add(part)
            yield part
            pending.extend(part.args)


def substitute(expression: sympy.Basic, replacements: Mapping[sympy.Basic, sympy.Expr]) -> sympy.Basic:
    done = dict(replacements)
    affected = frozenset().union(*map(symbols_in, replacements))

    def rebuilt(part: sympy.Basic) -> sympy.Basic:
        if part not in done:
            untouched = not part.args or affected.isdisjoint(symbols_in(part))
            done[part] = part if untouched else _rebuild(part, rebuilt)
        return done[part]

    return rebuilt(expression)


def _rebuild(part: sympy.Basic, rebuilt: Callable[[sympy.Basic], sympy.Basic]) -> sympy.Basic:
    if isinstance(part, sympy.Piecewise):
        tests = [rebuilt(test) for _, test in part.args]
        reached = part.args[: 1 + tests.index(sympy.true)]
        return cases(
            [(rebuilt(value), test) for (value, _), test in zip(reached, tests, strict=False) if test != sympy.false]
        )
    arguments = [rebuilt(argument) for argument in part.args]
    if isinstance(part, Relational):
        return compare(arguments[0], part.rel_op, arguments[1])
    if part.is_Pow:
        return power(*arguments)
    if part.is_Add or part.is_Mul:
        return add(arguments) if part.is_Add else multiply(arguments)
    return apply(part.func, *arguments) if part.func in FUNCTIONS.values() else part.func(*arguments)

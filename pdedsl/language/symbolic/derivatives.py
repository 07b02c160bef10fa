"""The chain rule, away from any surface where a formula switches."""

from collections.abc import Callable, Collection, Set

import sympy
from sympy import S

from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.algebra import apply, symbols_in
from pdedsl.language.symbolic.switches import rivals
from pdedsl.language.syntax.limits import Budget

_SLOPES: dict[type, Callable[[sympy.Expr, sympy.Expr], sympy.Expr]] = {
    sympy.exp: lambda value, _: value,
    sympy.log: lambda _, s: algebra.power(s, S.NegativeOne),
    sympy.sin: lambda _, s: apply(sympy.cos, s),
    sympy.cos: lambda _, s: -apply(sympy.sin, s),
    sympy.tan: lambda value, _: 1 + value**2,
    sympy.asin: lambda _, s: (1 - s**2) ** -S.Half,
    sympy.acos: lambda _, s: -((1 - s**2) ** -S.Half),
    sympy.atan: lambda _, s: 1 / (1 + s**2),
    sympy.sinh: lambda _, s: apply(sympy.cosh, s),
    sympy.cosh: lambda _, s: apply(sympy.sinh, s),
    sympy.tanh: lambda value, _: 1 - value**2,
    sympy.sech: lambda value, s: -value * apply(sympy.tanh, s),
    sympy.erf: lambda _, s: 2 / sympy.sqrt(sympy.pi) * sympy.exp(-(s**2)),
    sympy.erfc: lambda _, s: -2 / sympy.sqrt(sympy.pi) * sympy.exp(-(s**2)),
    sympy.Abs: lambda _, s: apply(sympy.sign, s),
    sympy.sign: lambda *_: S.Zero,
}


class Derivation:
    """Differentiates expressions, given the rate of each symbol in `varying`; the others are held fixed."""

    def __init__(self, varying: Set[sympy.Symbol], rate: Callable[[sympy.Symbol], sympy.Expr], budget: Budget) -> None:
        self.varying = set(varying)
        self._rate = rate
        self._budget = budget
        self._done: dict[sympy.Expr, sympy.Expr] = {}

    def __call__(self, expression: sympy.Expr) -> sympy.Expr:
        if self.varying.isdisjoint(symbols_in(expression)):
            return S.Zero
        if expression not in self._done:
            self._done[expression] = self._derived(expression)
        return self._done[expression]

    def _derived(self, part: sympy.Expr) -> sympy.Expr:
        if part.is_Symbol:
            return self._rate(part)
        if part.is_Add:
            return sympy.Add(*[self(term) for term in part.args if not self.varying.isdisjoint(symbols_in(term))])
        if part.is_Mul:
            return self._product_rule(part.args)
        if isinstance(part, sympy.Piecewise):
            return algebra.cases([(self(value), test) for value, test in part.args])
        self._budget.spend(1)
        if part.is_Pow:
            base, exponent = part.args
            through_base = exponent * self(base) * sympy.Pow(base, exponent - 1)
            return (
                through_base + part * apply(sympy.log, base) * self(exponent) if self(exponent) != 0 else through_base
            )
        if isinstance(part, sympy.Min | sympy.Max):
            self._budget.spend(len(part.args) ** 2)
            order = ">=" if isinstance(part, sympy.Max) else "<="
            tests = [algebra.compare(each, order, rivals(part, index)) for index, each in enumerate(part.args[:-1])]
            return algebra.cases(list(zip(map(self, part.args), [*tests, sympy.true], strict=True)))
        if isinstance(part, sympy.atan2):
            rise, run = part.args
            return (run * self(rise) - rise * self(run)) / (run**2 + rise**2)
        return _SLOPES[part.func](part, part.args[0]) * self(part.args[0])

    def _product_rule(self, factors: tuple[sympy.Expr, ...]) -> sympy.Expr:
        rates = {index: rate for index, factor in enumerate(factors) if (rate := self(factor)) != 0}
        self._budget.spend(len(rates) * max(1, len(factors) / 2))
        return sympy.Add(*[sympy.Mul(*factors[:index], rate, *factors[index + 1 :]) for index, rate in rates.items()])


def coefficients_of(symbols: Collection[sympy.Symbol], expression: sympy.Expr) -> list[sympy.Expr]:
    """The partial derivative by each symbol."""
    holding: dict[sympy.Symbol, list[sympy.Expr]] = {symbol: [] for symbol in symbols}
    for term in sympy.Add.make_args(expression):
        for symbol in holding.keys() & symbols_in(term):
            holding[symbol].append(term)
    budget = Budget()
    return [sympy.Add(*map(Derivation({symbol}, lambda _: S.One, budget), terms)) for symbol, terms in holding.items()]

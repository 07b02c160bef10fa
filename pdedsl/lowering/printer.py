"""Prints SymPy expressions as torch code. Numbers become Python floats, so they take each tensor's dtype."""

from collections.abc import Mapping

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from pdedsl.errors import InputError

_FUNCTIONS = {
    sympy.Abs: "abs",
    **{getattr(sympy, name): name for name in ("exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{getattr(sympy, name): name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{getattr(sympy, name): name for name in ("erf", "erfc", "sign")},
}
_RECIPROCALS = {
    sympy.sech: "cosh",
    sympy.csch: "sinh",
    sympy.coth: "tanh",
    sympy.sec: "cos",
    sympy.csc: "sin",
    sympy.cot: "tan",
}
# Python's compiler recurses once for each operator of a flat sum or product.
_LONGEST_CHAIN = 100


class Gated(sympy.Expr):
    """`Gated(test, field)` is the field, but passes no gradient back where the test fails."""

    is_commutative = is_real = True


class TorchPrinter(StrPrinter):
    """`like` names a tensor in scope that has one entry a point."""

    def __init__(self, names: Mapping[sympy.Symbol, str], like: str) -> None:
        super().__init__({"order": "none"})
        self._names, self._like = names, like

    def tensor(self, node: sympy.Basic) -> str:
        """Code that gives a tensor even for a constant."""
        code = self._print(node)
        if node.free_symbols:
            return code
        dtype = "" if isinstance(node, sympy.Expr) else ", dtype=torch.bool"
        return f"torch.full_like({self._like}, {code}{dtype})"

    def _print(self, expr: object, **settings: object) -> str:
        if isinstance(expr, sympy.Expr) and expr.is_number:
            return repr(int(expr)) if expr.is_Integer and abs(expr) < 2**31 else _float_literal(expr)
        if type(expr) in _FUNCTIONS:
            return self._call(_FUNCTIONS[type(expr)], expr)
        if type(expr) in _RECIPROCALS:
            return f"{self._call(_RECIPROCALS[type(expr)], expr)}.reciprocal()"
        return super()._print(expr, **settings)

    def _call(self, name: str, node: sympy.Basic) -> str:
        return f"torch.{name}({', '.join(map(self.tensor, node.args))})"

    def _chain(self, operator: str, operands: list[str]) -> str:
        while len(operands) > _LONGEST_CHAIN:
            starts = range(0, len(operands), _LONGEST_CHAIN)
            operands = [f"({operator.join(operands[start : start + _LONGEST_CHAIN])})" for start in starts]
        return operator.join(operands)

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return self._names[symbol]

    _print_Dummy = _print_Symbol

    def _print_Add(self, node: sympy.Add) -> str:
        return self._chain(" + ", [self._print(part) for part in node.args]).replace(" + -", " - ")

    def _print_Mul(self, node: sympy.Mul) -> str:
        numbers, factors = sympy.sift(node.args, lambda part: bool(part.is_number), binary=True)
        number = sympy.Mul(*numbers)
        code = self._chain("*", [self.parenthesize(factor, PRECEDENCE["Add"]) for factor in factors])
        return {1: "", -1: "-"}.get(number, f"{self._print(number)}*") + code

    def _print_Pow(self, node: sympy.Pow) -> str:
        if node.exp == sympy.S.Half:
            return f"torch.sqrt({self._print(node.base)})"
        base = f"({self._print(node.base)})" if not node.base.is_Symbol else self._print(node.base)
        plain = node.exp.is_Symbol or node.exp.is_number
        return f"{base}**{self._print(node.exp)}" if plain else f"{base}**({self._print(node.exp)})"

    def _fold(self, function: str, node: sympy.Basic) -> str:
        return f"reduce(torch.{function}, [{', '.join(map(self.tensor, node.args))}])"

    def _print_Max(self, node: sympy.Max) -> str:
        return self._fold("maximum", node)

    def _print_Min(self, node: sympy.Min) -> str:
        return self._fold("minimum", node)

    def _print_Heaviside(self, node: sympy.Heaviside) -> str:
        return f"((1 + torch.sign({self._print(node.args[0])}))/2)"

    def _print_Piecewise(self, node: sympy.Piecewise) -> str:
        cases = list(node.args)
        code = self.tensor(cases.pop().expr if cases[-1].cond == sympy.true else sympy.nan)
        for value, test in reversed(cases):
            code = f"torch.where({self._print(test)}, {self._print(value)}, {code})"
        return code

    def _print_Gated(self, node: Gated) -> str:
        test, field = map(self._print, node.args)
        return f"torch.where({test}, {field}, {field}.detach())"

    def _print_Relational(self, node: sympy.core.relational.Relational) -> str:
        return f"({self._print(node.lhs)} {node.rel_op} {self._print(node.rhs)})"

    def _print_And(self, node: sympy.And) -> str:
        return f"({self._chain(' & ', [self._print(part) for part in node.args])})"

    def _print_Or(self, node: sympy.Or) -> str:
        return f"({self._chain(' | ', [self._print(part) for part in node.args])})"

    def _print_Not(self, node: sympy.Not) -> str:
        return f"(~{self._print(node.args[0])})"

    def _print_ITE(self, node: sympy.ITE) -> str:
        return self._call("where", node)

    def _print_Function(self, node: sympy.Function) -> str:
        raise InputError(f"the function `{node.func.__name__}` arose in this model and cannot be computed")

    # Inherited printing would give text that fails only when it is run.
    _print_Derivative = _print_Subs = _print_Function


def _float_literal(number: sympy.Expr) -> str:
    value = complex(number)
    text = repr(value.real if value.imag == 0 else float("nan"))
    return f'float("{text}")' if text in ("nan", "inf", "-inf") else text

"""Writes expressions and shapes in the language's own syntax."""

import re
from fractions import Fraction

import numpy as np
import sympy
from sympy.core.relational import Relational

from pdedsl.language.symbolic.algebra import FUNCTIONS
from pdedsl.problem.geometry import Ball, Box, Difference, Intersection, Polygon, Product, Shape, Union

_ANY, _ALL, _NOT, _COMPARISON, _SUM, _PRODUCT, _POWER, _ATOM = range(8)
_FUNCTION_NAMES = {function: name for name, function in FUNCTIONS.items()}
_BRIEF_PARTS = 120


class IntegralSign(sympy.Function):
    """Over space; for printing only."""


class MeanSign(sympy.Function):
    """Over space; for printing only."""


def expression_text(expression: sympy.Basic) -> str:
    return _Printer().text(expression)


def brief_text(expression: sympy.Basic) -> str:
    """For a message: a long expression is not written out."""
    for count, _ in enumerate(sympy.preorder_traversal(expression)):
        if count > _BRIEF_PARTS:
            return "..."
    return expression_text(expression)


class _Printer:
    def __init__(self) -> None:
        self._printed: dict[sympy.Basic, tuple[str, int]] = {}

    def text(self, part: sympy.Basic, least: int = _ANY) -> str:
        """In parentheses if it binds less tightly than `least`."""
        if part not in self._printed:
            self._printed[part] = self._with_precedence(part)
        text, precedence = self._printed[part]
        return text if precedence >= least else f"({text})"

    def _with_precedence(self, part: sympy.Basic) -> tuple[str, int]:
        if part.is_Rational:
            text = _rational_text(part)
            return text, _SUM if part.p < 0 else _PRODUCT if "/" in text else _ATOM
        if part.is_Add:
            return self._sum(part), _SUM
        if part.is_Mul or (part.is_Pow and part.exp.is_Rational and part.exp.p < 0):
            text = self._product(part)
            return text, _SUM if text.startswith("-") else _PRODUCT
        if part.is_Pow:
            if part.exp == sympy.S.Half:
                return f"sqrt({self.text(part.base)})", _ATOM
            return f"{self.text(part.base, _ATOM)}^{self.text(part.exp, _ATOM)}", _POWER
        if isinstance(part, sympy.Piecewise):
            opened = "".join(f"if({self.text(test)}, {self.text(value)}, " for value, test in part.args[:-1])
            return opened + self.text(part.args[-1][0]) + ")" * (len(part.args) - 1), _ATOM
        if isinstance(part, Relational):
            return f"{self.text(part.lhs, _SUM)} {part.rel_op} {self.text(part.rhs, _SUM)}", _COMPARISON
        if isinstance(part, sympy.And | sympy.Or):
            word, precedence = (" and ", _ALL) if isinstance(part, sympy.And) else (" or ", _ANY)
            return word.join(self.text(operand, precedence + 1) for operand in part.args), precedence
        if isinstance(part, sympy.Not):
            return f"not {self.text(part.args[0], _NOT)}", _NOT
        if isinstance(part, sympy.Derivative):
            return f"diff({', '.join(map(self.text, (part.expr, *part.variables)))})", _ATOM
        if isinstance(part, IntegralSign | MeanSign):
            return f"{'mean' if isinstance(part, MeanSign) else 'integral'}({self.text(part.args[0])})", _ATOM
        if isinstance(part, sympy.Heaviside):
            return f"((1 + sign({self.text(part.args[0])}))/2)", _ATOM
        if part.func in _FUNCTION_NAMES:
            return f"{_FUNCTION_NAMES[part.func]}({', '.join(map(self.text, part.args))})", _ATOM
        special = {sympy.E: "exp(1)", sympy.true: "(0 < 1)", sympy.false: "(1 < 0)"}
        return special.get(part) or str(part), _SUM if part.is_Float and part < 0 else _ATOM

    def _sum(self, part: sympy.Expr) -> str:
        terms = sorted(map(self.text, part.args), key=_reading_order)
        if len(terms) == 2 and terms[0].startswith("-") and not terms[1].startswith("-"):
            terms.reverse()
        return terms[0] + "".join(f" - {term[1:]}" if term.startswith("-") else f" + {term}" for term in terms[1:])

    def _product(self, part: sympy.Expr) -> str:
        coefficient, factors = part.as_coeff_mul()
        above, below = [], []
        for factor in sorted(factors, key=lambda factor: (not factor.is_Atom or factor.is_Symbol, factor.is_Function)):
            if factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0:
                inverse = factor.base if factor.exp == -1 else sympy.Pow(factor.base, -factor.exp, evaluate=False)
                below.append(self.text(inverse, _POWER))
            else:
                above.append(self.text(factor, _POWER))
        top, _, bottom = _rational_text(abs(coefficient)).partition("/")
        numerator = "*".join([top] * (top != "1" or not above) + above)
        return "-" * (coefficient.p < 0) + "/".join([numerator, *[bottom] * bool(bottom), *below])


def _reading_order(term: str) -> tuple[bool, list[tuple[int, str]]]:
    """By name with x2 before x10, and numbers last."""
    body = re.sub(r"^([-\d.*/]|(?<=\d)e)+", "", term[:80])
    return not body, [(len(run), run) if run.isdigit() else (0, run) for run in re.findall(r"\d+|\D+", body[:40])]


def _rational_text(number: sympy.Rational) -> str:
    """The decimal if it is exact and the fraction is not a familiar one."""
    if abs(number.p) < 10**6 and number.q in (1, 2, 4):
        return str(number)
    if abs(number.p.bit_length() - number.q.bit_length()) < 1000 and Fraction(
        text := number_text(float(number))
    ) == Fraction(number.p, number.q):
        return text
    return str(number)


def number_text(value: float) -> str:
    """The shortest text that reads back as this float."""
    plain = repr(float(value) + 0.0).removesuffix(".0")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    return scientific if "e" in plain or len(scientific) + 2 < len(plain) else plain


def point_text(point: tuple[float, ...]) -> str:
    return f"[{', '.join(map(number_text, point))}]"


def shape_text(shape: Shape) -> str:
    # A loop down the left operands, since a plate with hundreds of holes is a deep tree.
    steps = []
    while isinstance(shape, Union | Difference):
        steps.append(f" {'+' if isinstance(shape, Union) else '-'} {_operand_text(shape.b)}")
        shape = shape.a
    return _operand_text(shape) + "".join(reversed(steps))


def _operand_text(shape: Shape) -> str:
    match shape:
        case Box() if shape.dimension == 1:
            return point_text(shape.low + shape.high)
        case Box():
            return f"box({point_text(shape.low)}, {point_text(shape.high)})"
        case Ball():
            return f"ball({point_text(shape.centre)}, {number_text(shape.radius)})"
        case Polygon():
            return f"polygon({', '.join(map(point_text, shape.vertices))})"
        case Intersection():
            return f"intersection({shape_text(shape.a)}, {shape_text(shape.b)})"
        case Product():
            return f"({_operand_text(shape.a)}*{_operand_text(shape.b)})"
    return f"({shape_text(shape)})"
